//! Turns a pool's capacities into the arrays that this backend needs.

use ebbpool_core::{Capacities, Storage};

/// The types that [`capacities!`](crate::capacities) names.
pub trait FixedCapacities: Storage {
    /// An array with one `T` for each worker.
    type PerWorker<T: Vacant>: AsRef<[T]> + AsMut<[T]> + Vacant;

    /// An array of `stack_bytes`.
    #[doc(hidden)]
    type Stack: Send + Sync;
}

/// A value that a `static` can start with. It has no byte but zero, so that it takes no flash.
pub trait Vacant: Send + Sync {
    const VACANT: Self;
}

impl<T: Vacant, const N: usize> Vacant for [T; N] {
    const VACANT: Self = [const { T::VACANT }; N];
}

impl<T: Send + Sync> Vacant for Option<T> {
    const VACANT: Self = None;
}

impl<
    const W: usize,
    const Q: usize,
    const B: usize,
    const S: usize,
    const R: usize,
    const P: usize,
    const O: usize,
> FixedCapacities for Capacities<W, Q, B, S, R, P, O>
{
    type PerWorker<T: Vacant> = [T; W];
    type Stack = [u8; S];
}
