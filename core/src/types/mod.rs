//! The vocabulary: plain types that know nothing of how a pool works.

pub(crate) mod call;
pub(crate) mod config;
pub(crate) mod context;
pub(crate) mod error;
pub(crate) mod event;
pub(crate) mod hooks;
pub(crate) mod limits;
pub(crate) mod name;
pub(crate) mod outcomes;
pub(crate) mod stats;
pub(crate) mod time;
