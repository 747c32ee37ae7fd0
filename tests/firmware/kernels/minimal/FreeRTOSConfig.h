/* Only what the kernel's own headers demand, for ports whose shim is compiled and not run. */
#pragma once

#define configTICK_RATE_HZ 1000
#define configTICK_TYPE_WIDTH_IN_BITS TICK_TYPE_WIDTH_32_BITS
#define configUSE_PREEMPTION 1
#define configMAX_PRIORITIES 4
#define configMINIMAL_STACK_SIZE 128
#define configMAX_SYSCALL_INTERRUPT_PRIORITY 0x40
#define configUSE_IDLE_HOOK 0
#define configUSE_TICK_HOOK 0

/* Armv8-M */
#define configENABLE_FPU 0
#define configENABLE_MPU 0
#define configENABLE_TRUSTZONE 0

/* Cortex-A and Cortex-R */
#define configUNIQUE_INTERRUPT_PRIORITIES 32
