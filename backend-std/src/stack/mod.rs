//! Stack for the tasks that a thread runs in place, which can nest without limit.

// The targets that have `stacker` in the manifest.
#[cfg_attr(any(target_os = "linux", target_os = "macos", windows), path = "growing.rs")]
mod nested;

pub(crate) use nested::{measure, run_nested};
