//! The tuner on simulated workloads. No test here has a thread or a clock.

mod behaviour;
mod figures;
mod workloads;
mod world;
