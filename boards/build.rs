//! Compiles FreeRTOS and ebbpool's shim for the target's board, and picks its memory map.
//!
//! Each of these names a folder to use in place of the board's own, by its absolute path:
//! `FREERTOS_KERNEL`, `FREERTOS_PORT`, and `FREERTOS_CONFIG`, which holds a `FreeRTOSConfig.h` and
//! the C files that go with it.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

struct Board {
    /// Names the memory map, and the `cfg` that picks the timer driver.
    family: &'static str,
    clock_hz: &'static str,
    port: &'static str,
}

impl Board {
    fn of(target: &str) -> Self {
        let (family, clock_hz, port) = match target {
            "thumbv7m-none-eabi" => ("mps2", "25000000", "ARM_CM3"),
            "thumbv7em-none-eabihf" => ("mps2", "25000000", "ARM_CM4F"),
            "thumbv6m-none-eabi" => ("microbit", "16000000", "ARM_CM0"),
            "riscv32imac-unknown-none-elf" => ("virt", "10000000", "RISC-V"),
            _ => panic!("no board for {target}: use a target from .cargo/config.toml"),
        };
        Self { family, clock_hz, port }
    }
}

fn main() {
    let out = PathBuf::from(env::var("OUT_DIR").unwrap());
    let board = Board::of(&env::var("TARGET").unwrap());

    compile_kernel(&board);

    fs::copy(format!("memory/{}.x", board.family), out.join("memory.x")).unwrap();
    println!("cargo::rustc-link-search={}", out.display());
    println!(r#"cargo::rustc-check-cfg=cfg(board, values("mps2", "microbit", "virt"))"#);
    println!(r#"cargo::rustc-cfg=board="{}""#, board.family);
    println!("cargo::rerun-if-changed=c");
    println!("cargo::rerun-if-changed=memory");
}

fn compile_kernel(board: &Board) {
    let kernel = folder("FREERTOS_KERNEL").unwrap_or_else(pinned_kernel);
    assert!(
        kernel.join("tasks.c").exists(),
        "no tasks.c in {}: set FREERTOS_KERNEL to the absolute path of a FreeRTOS-Kernel folder",
        kernel.display()
    );
    let port = folder("FREERTOS_PORT").unwrap_or(kernel.join("portable/GCC").join(board.port));
    let config = folder("FREERTOS_CONFIG");
    let shim = env::var("DEP_EBBPOOL_RTOS_SHIM").unwrap();
    println!("cargo::rerun-if-changed={shim}");

    let mut build = cc::Build::new();
    build
        .includes(&config)
        .includes([Path::new("c"), &kernel.join("include"), &port])
        .define("configCPU_CLOCK_HZ", board.clock_hz)
        .opt_level(2)
        .file(shim)
        .files(["tasks.c", "list.c", "queue.c", "timers.c"].map(|file| kernel.join(file)))
        .file("c/board.c")
        .files(config.iter().chain([&port]).flat_map(|folder| sources_in(folder)));
    for feature in ["HEAP", "CHECKS", "NO_ASSERTIONS"] {
        let enabled = env::var_os(format!("CARGO_FEATURE_{feature}")).is_some();
        build.define(&format!("BOARD_{feature}"), if enabled { "1" } else { "0" });
    }
    if cfg!(feature = "heap") {
        build.file(kernel.join("portable/MemMang/heap_4.c"));
    }
    if board.port == "RISC-V" {
        build
            .compiler("riscv64-unknown-elf-gcc")
            .flags(["--specs=picolibc.specs", "-march=rv32imac_zicsr", "-mabi=ilp32"])
            .include(port.join("chip_specific_extensions/RISCV_MTIME_CLINT_no_extensions"));
    }
    // The vector table's defaults would otherwise stand in for the kernel's handlers.
    build.link_lib_modifier("+whole-archive").compile("freertos");
}

fn folder(variable: &str) -> Option<PathBuf> {
    println!("cargo::rerun-if-env-changed={variable}");
    let folder = PathBuf::from(env::var_os(variable)?);
    println!("cargo::rerun-if-changed={}", folder.display());
    Some(folder)
}

fn sources_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(folder).unwrap_or_else(|error| panic!("{folder:?}: {error}"));
    let paths = entries.map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|kind| kind == "c" || kind == "S"))
}

fn pinned_kernel() -> PathBuf {
    let output = Command::new(env::var("CARGO").unwrap())
        .args(["metadata", "--format-version=1"])
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "cannot fetch the kernel; set FREERTOS_KERNEL to a copy of it:\n{}",
        String::from_utf8_lossy(&output.stderr)
    );
    let metadata: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    let mut packages = metadata["packages"].as_array().unwrap().iter();
    let package = packages.find(|package| package["name"] == "freertos-next").unwrap();
    Path::new(package["manifest_path"].as_str().unwrap()).with_file_name("FreeRTOS-Kernel")
}
