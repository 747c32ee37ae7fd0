/* The settings that tie any FreeRTOSConfig.h to this crate's Rust. */
#pragma once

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
/* The names that cortex-m-rt gives the handlers. */
#define vPortSVCHandler SVCall
#define xPortPendSVHandler PendSV
#define xPortSysTickHandler SysTick
#define SVC_Handler SVCall
#define PendSV_Handler PendSV
#define SysTick_Handler SysTick
#endif

#if BOARD_CHECKS
#define configINITIAL_TICK_COUNT (-10)
#define INCLUDE_xTaskGetHandle 1
#define INCLUDE_eTaskGetState 1
#define configUSE_TICKLESS_IDLE 2
void board_on_idle(unsigned long ticks);
extern volatile int board_has_switched;
#define traceTASK_SWITCHED_IN() (board_has_switched = 1)
#define portSUPPRESS_TICKS_AND_SLEEP board_on_idle
#endif
