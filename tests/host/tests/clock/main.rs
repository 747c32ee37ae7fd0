//! Everything that needs time to pass, an interrupt or fixed storage, on the testing backend.

mod support;

mod backend;
mod blocking;
mod buffers;
mod changing;
mod deadlines;
mod extremes;
mod fixed_storage;
mod futures;
mod interrupts;
mod invoke;
mod items;
mod keep_alive;
mod keyed;
mod lanes;
mod messages;
mod mutex;
mod periodic;
mod random;
mod repeatable;
mod service;
mod shared;
mod shared_clock;
mod sleep;
mod ticks;
mod timer_workers;
mod timers;
mod timing;
mod waits;
mod watching;
