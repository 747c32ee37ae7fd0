//! The pool against awkward types, misbehaving closures and a failing platform.

mod coroutines;
mod critical_section;
mod factory;
mod false_forks;
mod forgetting;
mod layout;
mod limits;
mod other_pools;
mod payloads;
mod ports;
mod subscribers;
mod support;
mod user_code;
