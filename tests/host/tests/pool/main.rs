//! What a user of `ebbpool` sees, with a folder for each feature. A file whose name ends in `_on_threads`
//! uses OS threads, and the others the manual clock.

mod support;

mod admission;
mod asynchronous;
mod batches;
mod deadlines;
mod ending;
mod firmware;
mod handles;
mod items;
mod lanes;
mod settings;
mod testing_backend;
mod timers;
mod watching;
