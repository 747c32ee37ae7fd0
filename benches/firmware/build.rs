//! Finds newlib, for the plain queue.

use std::path::Path;
use std::process::Command;

fn main() {
    let output = Command::new("arm-none-eabi-gcc")
        .args(["-mcpu=cortex-m3", "-mthumb", "-print-file-name=libc.a"])
        .output()
        .expect("install gcc-arm-none-eabi and libnewlib-arm-none-eabi");
    let libc = String::from_utf8(output.stdout).unwrap();
    println!("cargo::rustc-link-search={}", Path::new(libc.trim()).parent().unwrap().display());
    println!("cargo::rerun-if-changed=build.rs");
}
