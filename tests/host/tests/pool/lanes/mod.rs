//! Lanes and keys.

mod controls;
mod key_limits;
mod keyed;
mod limits;
