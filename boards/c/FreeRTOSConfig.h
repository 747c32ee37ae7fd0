/* The kernel's settings for all four boards. build.rs supplies configCPU_CLOCK_HZ, and a
 * BOARD_ macro for each Cargo feature. */
#pragma once

/* Lets the pool see that the tick count has stopped. The checks also run without it. */
#define INCLUDE_xTaskGetSchedulerState !(BOARD_CHECKS && BOARD_HEAP)

/* Lets a delay that is set in a tickless sleep begin as the sleep ends. It adds to every task switch,
 * the plain queue's too, so the benchmarks leave it out. */
#if !BOARD_NO_ASSERTIONS
void ebbpool_clock_is_right(void);
#define traceTASK_SWITCHED_OUT() ebbpool_clock_is_right()
#define BOARD_HAS_SWITCH_HOOK 1
#endif

/* Workers on static stacks. */
#define configSUPPORT_STATIC_ALLOCATION 1
#define configKERNEL_PROVIDED_STATIC_MEMORY 1
#define configTIMER_TASK_STACK_DEPTH 96 /* 11.0 and 11.1 want it even with no timer task */

/* Workers on the kernel's heap. */
#define configSUPPORT_DYNAMIC_ALLOCATION BOARD_HEAP
#ifdef __ARM_ARCH_6M__
#define configTOTAL_HEAP_SIZE 6144
#else
#define configTOTAL_HEAP_SIZE 6656
#endif
#define INCLUDE_vTaskDelete (BOARD_HEAP || BOARD_CHECKS)
#define INCLUDE_vTaskPrioritySet 1

/* The mutex, which needs the scheduler's state too. */
#define configUSE_MUTEXES 1

/* The stack headroom in the stats. */
#define INCLUDE_uxTaskGetStackHighWaterMark 1

#define INCLUDE_vTaskDelay 1
#define INCLUDE_vTaskSuspend 1
#define configUSE_PREEMPTION 1
#define configTICK_TYPE_WIDTH_IN_BITS TICK_TYPE_WIDTH_32_BITS
#define configMAX_PRIORITIES 8
#define configMINIMAL_STACK_SIZE 96
#define configMAX_TASK_NAME_LEN 12
#define configUSE_IDLE_HOOK 0
#define configUSE_TICK_HOOK BOARD_CHECKS

#if BOARD_CHECKS
/* One tick is no whole number of nanoseconds, and the other is longer than a millisecond. */
#define configTICK_RATE_HZ (BOARD_HEAP ? 100 : 1024)
#else
#define configTICK_RATE_HZ 1000
#endif

#ifndef __riscv
#define configMAX_SYSCALL_INTERRUPT_PRIORITY 0x40
#define configENABLE_MPU 0
#endif

#include "board.h"
