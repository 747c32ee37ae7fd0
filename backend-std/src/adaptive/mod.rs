//! A pool that finds its own size.
//!
//! [`tuner::Tuner`] makes every decision, from readings alone: it has no clock and no thread.

#![allow(dead_code)]

mod calm;
mod meter;
mod reading;
mod search;
mod slack;
mod stall;
#[cfg(test)]
mod tests;
mod trial;
mod tuner;
