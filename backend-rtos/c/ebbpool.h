/* Lets C code run functions on a pool that Rust has exported with ebbpool_rtos::export_to_c!.
 *
 * EBBPOOL_DECLARE(work) declares these for the pool that was exported as `work`:
 *
 *   BaseType_t work_pend(ebbpool_function_t function, void *parameter1, uint32_t parameter2,
 *                        TickType_t ticks_to_wait);
 *   BaseType_t work_pend_from_isr(ebbpool_function_t function, void *parameter1,
 *                                 uint32_t parameter2, BaseType_t *higher_priority_task_woken);
 *
 * They stand in for xTimerPendFunctionCall and xTimerPendFunctionCallFromISR. After pdPASS a worker
 * calls function(parameter1, parameter2). pdFAIL means that the pool stayed full, is not running or
 * could start no worker, or that `function` is NULL. The pool's policy is not applied.
 *
 * Unlike the timer task, a pool with several workers runs several functions at once. A worker that
 * would have to wait for room calls the function itself, since it may be the only one to make any.
 *
 * The pool itself asks for a switch to a worker that outranks the interrupted task, so
 * `higher_priority_task_woken` is left as it is, and may be NULL. */
#ifndef EBBPOOL_H
#define EBBPOOL_H

#include <stdbool.h>
#include <stdint.h>

#include "FreeRTOS.h"

#ifdef __cplusplus
#define EBBPOOL_EXTERN extern "C"
#else
#define EBBPOOL_EXTERN extern
#endif

/* The same type as PendedFunction_t. */
typedef void (*ebbpool_function_t)(void *, uint32_t);

/* The kernel's types depend on FreeRTOSConfig.h, so Rust exports functions with fixed ones. */
#define EBBPOOL_DECLARE(name)                                                                      \
    EBBPOOL_EXTERN bool ebbpool_export_##name(ebbpool_function_t, void *, uint32_t, uint32_t);     \
    EBBPOOL_EXTERN bool ebbpool_isr_export_##name(ebbpool_function_t, void *, uint32_t);           \
                                                                                                   \
    static inline BaseType_t name##_pend(ebbpool_function_t function, void *parameter1,            \
                                         uint32_t parameter2, TickType_t ticks_to_wait) {          \
        uint32_t ticks = (uint32_t)ticks_to_wait;                                                  \
        if (ticks_to_wait == portMAX_DELAY || ticks != ticks_to_wait) {                            \
            ticks = UINT32_MAX; /* no limit */                                                     \
        }                                                                                          \
        return ebbpool_export_##name(function, parameter1, parameter2, ticks) ? pdPASS : pdFAIL;   \
    }                                                                                              \
                                                                                                   \
    static inline BaseType_t name##_pend_from_isr(ebbpool_function_t function, void *parameter1,   \
                                                  uint32_t parameter2,                             \
                                                  BaseType_t *higher_priority_task_woken) {        \
        (void)higher_priority_task_woken;                                                          \
        return ebbpool_isr_export_##name(function, parameter1, parameter2) ? pdPASS : pdFAIL;      \
    }

#endif
