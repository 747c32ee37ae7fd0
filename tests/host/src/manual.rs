//! The pages of the manual whose examples run as doc tests.

#[doc = include_str!("../../../README.md")]
struct Readme;

#[doc = include_str!("../../../docs/services.md")]
struct Services;

#[doc = include_str!("../../../docs/sizing.md")]
struct Sizing;

#[doc = include_str!("../../../docs/testing.md")]
struct Testing;
