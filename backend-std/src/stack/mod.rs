//! Stack for the tasks that a thread runs in place, which can nest without limit.

// The targets that have `corosensei` in the manifest.
#[cfg_attr(
    all(
        not(miri),
        any(target_os = "linux", target_os = "macos", all(windows, target_arch = "x86_64")),
        any(
            target_arch = "x86_64",
            target_arch = "x86",
            target_arch = "aarch64",
            target_arch = "arm",
            target_arch = "riscv64",
            target_arch = "loongarch64",
        ),
    ),
    path = "segments.rs"
)]
mod nested;

pub(crate) use nested::run_nested;
