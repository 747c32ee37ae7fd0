# A C project with its own kernel build, which links a Rust static library. `make run` boots it.

# The folder of a package that Cargo knows.
package = $(shell cargo metadata --format-version=1 | \
  jq -r '.packages[] | select(.name == "$(1)") | .manifest_path | rtrimstr("/Cargo.toml")')

ifndef FREERTOS_KERNEL
FREERTOS_KERNEL := $(call package,freertos-next)/FreeRTOS-Kernel
endif
EBBPOOL := $(call package,ebbpool-rtos)
PORT := $(FREERTOS_KERNEL)/portable/GCC/ARM_CM3

CARGO_TARGET_DIR ?= ../../../boards/target
BUILD := $(CARGO_TARGET_DIR)/c-main
LIBRARY := $(CARGO_TARGET_DIR)/thumbv7m-none-eabi/release/libchecksums.a
CONFIG_DIR := .

CC := arm-none-eabi-gcc
CFLAGS := -mcpu=cortex-m3 -mthumb -Os -Wall -Wextra -Werror -ffunction-sections -fdata-sections \
  -I$(CONFIG_DIR) -I$(FREERTOS_KERNEL)/include -I$(PORT) -I$(EBBPOOL)/c
LDFLAGS := --specs=nano.specs --specs=rdimon.specs -nostartfiles -Tmps2.ld -Wl,--gc-sections,-z,noexecstack

# ebbpool adds one C file to the project, one header and one library.
VPATH := $(FREERTOS_KERNEL) $(PORT) $(EBBPOOL)/c
OBJECTS := $(addprefix $(BUILD)/,main.o startup.o tasks.o list.o port.o ebbpool_shim.o)

$(BUILD)/firmware.elf: $(OBJECTS) $(LIBRARY) mps2.ld
	$(CC) $(CFLAGS) $(LDFLAGS) $(OBJECTS) $(LIBRARY) -o $@

$(BUILD)/%.o: %.c $(CONFIG_DIR)/FreeRTOSConfig.h
	@mkdir -p $(BUILD)
	$(CC) $(CFLAGS) -c $< -o $@

$(LIBRARY): always
	cargo build --quiet --release --target thumbv7m-none-eabi

run: $(BUILD)/firmware.elf
	../../../boards/qemu mps2-an385 $<

.PHONY: always run
