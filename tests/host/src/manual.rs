//! The pages of the manual whose examples run as doc tests.

#[doc = include_str!("../../../README.md")]
struct Readme;

#[doc = include_str!("../../../docs/adaptive.md")]
struct Adaptive;

#[doc = include_str!("../../../docs/batches.md")]
struct Batches;

#[doc = include_str!("../../../docs/from-java.md")]
struct FromJava;

#[doc = include_str!("../../../docs/lanes.md")]
struct Lanes;

#[doc = include_str!("../../../docs/services.md")]
struct Services;

#[doc = include_str!("../../../docs/shutdown.md")]
struct Shutdown;

#[doc = include_str!("../../../docs/sizing.md")]
struct Sizing;

#[doc = include_str!("../../../docs/testing.md")]
struct Testing;

#[doc = include_str!("../../../docs/timers.md")]
struct Timers;
