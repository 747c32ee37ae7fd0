//! Scopes, `map`, `invoke_` and completions.

mod completions_on_threads;
mod deques;
mod frugality;
mod invoke;
mod invoke_on_threads;
mod map_on_threads;
mod scopes_on_threads;
