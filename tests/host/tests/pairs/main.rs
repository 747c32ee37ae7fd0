//! Features used two at a time: under load, on a worker, and while the pool ends.

mod support;

mod deadlines;
mod ending;
mod frugality;
mod items;
mod key_limits;
mod lane_controls;
mod logging;
mod portable;
mod room;
mod seeds;
mod waiting_workers;
mod whoever_runs_it;
