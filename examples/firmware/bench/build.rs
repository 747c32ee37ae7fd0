//! Links newlib, so that the kernel's queue copies with the `memcpy` that a C project would have.

use std::path::Path;
use std::process::Command;

fn main() {
    let output = Command::new("arm-none-eabi-gcc")
        .args(["-mcpu=cortex-m3", "-mthumb", "-print-file-name=libc.a"])
        .output()
        .expect("install gcc-arm-none-eabi and libnewlib-arm-none-eabi");
    let libc = String::from_utf8(output.stdout).unwrap();
    println!("cargo::rustc-link-arg-bin=speed=--undefined=memcpy");
    println!("cargo::rustc-link-arg-bin=speed={}", Path::new(libc.trim()).display());
    println!("cargo::rerun-if-changed=build.rs");
}
