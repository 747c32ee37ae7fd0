# shellcheck shell=bash
# Sourced by the firmware scripts: gets their tools, and moves into the firmware's workspace.

source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

boards=(thumbv7m-none-eabi thumbv7em-none-eabihf thumbv6m-none-eabi riscv32imac-unknown-none-elf)

need_packages make:make jq:jq \
  qemu-system-arm:qemu-system-arm qemu-system-riscv32:qemu-system-misc \
  arm-none-eabi-gcc:gcc-arm-none-eabi riscv64-unknown-elf-gcc:gcc-riscv64-unknown-elf \
  'arm-none-eabi-gcc libc.a':libnewlib-arm-none-eabi \
  'riscv64-unknown-elf-gcc picolibc.specs':picolibc-riscv64-unknown-elf
need_targets "${boards[@]}"

cd "$ebbpool_root/examples/firmware"
# Flags meant for the host would replace those that name the linker script.
unset RUSTFLAGS
target_dir=$(cargo metadata --no-deps --format-version=1 | jq -r .target_directory)
