//! What the tests share.

pub mod clock;
pub mod pairs;
pub mod service;
pub mod threads;
