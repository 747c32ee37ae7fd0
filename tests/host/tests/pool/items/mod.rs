//! Work items. The cases run in growing storage, and again in fixed storage with no optional capacity.
#![allow(clippy::duplicate_mod, reason = "the same cases, with other types")]

mod busy_pools;
mod posting_on_threads;
mod rig;
mod special;

#[path = "."]
mod growing {
    type Rig = super::rig::Rig<ebbpool::testing::Growing, ebbpool::testing::OnDemand>;

    mod ending;
    mod posting;
    mod waiting;
}

#[path = "."]
mod fixed {
    use ebbpool::testing::{Resident, capacities};

    type Bare = capacities!(workers: 3, queue: 2, closure_bytes: 64, stack_bytes: 0);
    type Rig = super::rig::Rig<Bare, Resident>;

    mod ending;
    mod posting;
    mod waiting;
}
