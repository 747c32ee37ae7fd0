//! Core's types, which are for OS threads unless another port is named.
//!
//! Rustdoc lists no methods on an alias of another crate's type, so `lib.rs` shows it the types themselves.
//! Keep the two lists alike, and name the port wherever one of these types is in a signature of this crate.
#![expect(missing_docs, reason = "rustdoc never sees this module")]

use crate::OsThreads;

pub type PoolHandle<P = OsThreads> = ebbpool_core::PoolHandle<P>;
pub type TaskHandle<T, P = OsThreads> = ebbpool_core::TaskHandle<T, P>;
pub type Job<P = OsThreads> = ebbpool_core::Job<P>;
pub type Overflow<'a, P = OsThreads> = ebbpool_core::Overflow<'a, P>;
pub type Scope<'scope, 'env, P = OsThreads> = ebbpool_core::Scope<'scope, 'env, P>;
pub type ScopedHandle<'scope, T, P = OsThreads> = ebbpool_core::ScopedHandle<'scope, T, P>;
pub type Map<'a, I, T, P = OsThreads> = ebbpool_core::Map<'a, I, T, P>;
pub type Values<'a, I, T, P = OsThreads> = ebbpool_core::Values<'a, I, T, P>;
pub type Completions<'a, T, P = OsThreads> = ebbpool_core::Completions<'a, T, P>;
pub type Keyed<K, P = OsThreads> = ebbpool_core::Keyed<K, P>;
pub type Lane<P = OsThreads> = ebbpool_core::Lane<P>;
pub type Delay<P = OsThreads> = ebbpool_core::Delay<P>;
pub type ShutdownReport<P = OsThreads> = ebbpool_core::ShutdownReport<P>;
