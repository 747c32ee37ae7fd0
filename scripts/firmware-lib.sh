# shellcheck shell=bash
# Sourced by the firmware scripts: gets their tools, and moves into the firmware's workspace.

source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

boards=(thumbv7m-none-eabi thumbv7em-none-eabihf thumbv6m-none-eabi riscv32imac-unknown-none-elf)
declare -A machines=([${boards[0]}]=mps2-an385 [${boards[1]}]=mps2-an386 [${boards[2]}]=microbit [${boards[3]}]=virt)

need_packages make:make jq:jq \
  qemu-system-arm:qemu-system-arm qemu-system-riscv32:qemu-system-misc \
  arm-none-eabi-gcc:gcc-arm-none-eabi riscv64-unknown-elf-gcc:gcc-riscv64-unknown-elf \
  'arm-none-eabi-gcc libc.a':libnewlib-arm-none-eabi \
  'riscv64-unknown-elf-gcc picolibc.specs':picolibc-riscv64-unknown-elf
need_targets "${boards[@]}"

traces=$(realpath -- "${TRACES:-$ebbpool_root/tests/jdk-traces/traces.txt}")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

cd "$ebbpool_root/boards"
# Flags meant for the host would replace those that name the linker script.
unset RUSTFLAGS
target_dir=$(cargo metadata --no-deps --format-version=1 | jq -r .target_directory)

fail() {
  echo "FAILED: $1" >&2
  exit 1
}

# refused WORDS COMMAND...: the command must fail, with an error that has these words.
refused() {
  local words=$1
  shift
  ! "$@" >"$scratch/refusal" 2>&1 || fail "this built, and must not: $*"
  grep -qE -- "(error|undefined).*$words" "$scratch/refusal" ||
    fail "the error does not say $words: $(cat "$scratch/refusal")"
  echo "ok: a build that cannot work says $words"
}

# Prints the folder of the kernel that the firmware is built with.
kernel_folder() {
  if [[ -n ${FREERTOS_KERNEL:-} ]]; then
    echo "$FREERTOS_KERNEL"
  else
    cargo metadata --format-version=1 | jq -r '.packages[] | select(.name == "freertos-next")
      | .manifest_path | rtrimstr("Cargo.toml") + "FreeRTOS-Kernel"'
  fi
}
