/* The kernel's settings for all four boards. build.rs supplies configCPU_CLOCK_HZ, and a
 * BOARD_ macro for each Cargo feature. */
#pragma once

/* Every pool needs these. */
#define configTASK_NOTIFICATION_ARRAY_ENTRIES 2
#define INCLUDE_vTaskSuspend 1

/* Workers on static stacks. */
#define configSUPPORT_STATIC_ALLOCATION 1
#define configKERNEL_PROVIDED_STATIC_MEMORY 1

/* Workers on the kernel's heap. */
#define configSUPPORT_DYNAMIC_ALLOCATION BOARD_HEAP
#define configTOTAL_HEAP_SIZE 6656
#define INCLUDE_vTaskDelete (BOARD_HEAP || BOARD_CHECKS)
#define INCLUDE_vTaskPrioritySet 1

/* The stack headroom in the stats. */
#define INCLUDE_uxTaskGetStackHighWaterMark 1

#define INCLUDE_vTaskDelay 1
#define configUSE_PREEMPTION 1
#define configTICK_TYPE_WIDTH_IN_BITS TICK_TYPE_WIDTH_32_BITS
#define configMAX_PRIORITIES 8
#define configMINIMAL_STACK_SIZE 96
#define configMAX_TASK_NAME_LEN 12
#define configUSE_IDLE_HOOK 0
#define configUSE_TICK_HOOK 0

#if BOARD_CHECKS
/* One tick is no whole number of nanoseconds, and the other is longer than a millisecond. */
#define configTICK_RATE_HZ (BOARD_HEAP ? 100 : 1024)
#define configINITIAL_TICK_COUNT (-10)
#define INCLUDE_xTaskGetHandle 1
#define configUSE_TICKLESS_IDLE 2
void board_on_idle(unsigned long ticks);
extern volatile int board_has_switched;
#define traceTASK_SWITCHED_IN() (board_has_switched = 1)
#define portSUPPRESS_TICKS_AND_SLEEP board_on_idle
#else
#define configTICK_RATE_HZ 1000
#endif

#if !BOARD_NO_ASSERTIONS
#define configCHECK_FOR_STACK_OVERFLOW 2
void board_assertion_failed(const char *file, unsigned line);
#define configASSERT(holds) ((holds) ? (void)0 : board_assertion_failed(__FILE_NAME__, __LINE__))
#endif

#ifdef __riscv
#define configMTIME_BASE_ADDRESS 0x0200BFF8
#define configMTIMECMP_BASE_ADDRESS 0x02004000
#define configISR_STACK_SIZE_WORDS 512
#else
#define configMAX_SYSCALL_INTERRUPT_PRIORITY 0x40
#define configENABLE_MPU 0
/* The names that cortex-m-rt gives the handlers. */
#define vPortSVCHandler SVCall
#define xPortPendSVHandler PendSV
#define xPortSysTickHandler SysTick
#define SVC_Handler SVCall
#define PendSV_Handler PendSV
#define SysTick_Handler SysTick
#endif
