//! Tells the firmware's build script where the C shim is, as `DEP_EBBPOOL_RTOS_SHIM`.

use std::path::Path;

fn main() {
    let shim = Path::new(&std::env::var_os("CARGO_MANIFEST_DIR").expect("Cargo sets it"))
        .join("c/ebbpool_shim.c");
    println!("cargo::metadata=shim={}", shim.display());
    println!("cargo::rerun-if-changed=build.rs");
}
