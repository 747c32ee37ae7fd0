//! What users call: the methods of [`PoolHandle`](crate::PoolHandle), a subject to a file.

pub(crate) mod submit;

pub(crate) mod ending;
pub(crate) mod future;
pub(crate) mod handle;
pub(crate) mod interrupt;
pub(crate) mod job;
pub(crate) mod scope;
pub(crate) mod settings;
pub(crate) mod timer;

#[cfg(feature = "alloc")]
pub(crate) mod completions;
#[cfg(feature = "alloc")]
pub(crate) mod invoke;
#[cfg(feature = "alloc")]
pub(crate) mod map;
