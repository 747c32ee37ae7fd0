//! What a user of `ebbpool` sees, on OS threads. Behaviour that needs time to pass is in `clock`.

mod support;

mod admission;
mod awaiting;
mod blocking;
mod cancel;
mod completions;
mod construction;
mod failed_starts;
mod handles;
mod hooks;
mod invoke;
mod items;
mod map;
mod messages;
mod on_a_worker;
mod policies;
mod priorities;
mod real_clock;
mod scopes;
mod service;
mod settings;
mod shutdown;
