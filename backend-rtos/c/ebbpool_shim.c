/* The FreeRTOS calls of ebbpool-rtos, as plain functions with fixed types.
 *
 * Compile this file with the kernel, using the same FreeRTOSConfig.h and flags. Much of the
 * kernel's API is macros, and its types depend on that configuration. src/kernel.rs is the Rust
 * side of every declaration here.
 *
 * A setting that every pool needs is checked below. One that only some pools need is part of a
 * function's name, so that the linker names it if the function is both used and left out. */

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "FreeRTOS.h"
#include "task.h"

#if configNUMBER_OF_CORES > 1
#error "ebbpool is untested on multi-core FreeRTOS: set configNUMBER_OF_CORES to 1"
#endif
#if portUSING_MPU_WRAPPERS
#error "ebbpool is untested with an MPU: set configENABLE_MPU to 0, or use a port without one"
#endif
#if !configUSE_TASK_NOTIFICATIONS
#error "ebbpool sleeps on task notifications: set configUSE_TASK_NOTIFICATIONS to 1"
#endif
#if configTASK_NOTIFICATION_ARRAY_ENTRIES < 2
#error "ebbpool needs a notification of its own: set configTASK_NOTIFICATION_ARRAY_ENTRIES to 2 or more"
#endif
#if !INCLUDE_vTaskSuspend
#error "ebbpool's idle workers sleep with no time limit: set INCLUDE_vTaskSuspend to 1"
#endif
#if !INCLUDE_xTaskGetCurrentTaskHandle
#error "ebbpool must know which task waits: set INCLUDE_xTaskGetCurrentTaskHandle to 1"
#endif

#ifndef configEBBPOOL_NOTIFICATION_INDEX
#define configEBBPOOL_NOTIFICATION_INDEX (configTASK_NOTIFICATION_ARRAY_ENTRIES - 1)
#endif
#if configEBBPOOL_NOTIFICATION_INDEX < 1 || \
    configEBBPOOL_NOTIFICATION_INDEX >= configTASK_NOTIFICATION_ARRAY_ENTRIES
#error "set configEBBPOOL_NOTIFICATION_INDEX above 0 and below configTASK_NOTIFICATION_ARRAY_ENTRIES"
#endif

#define NANOS_PER_SECOND 1000000000ull
_Static_assert(configTICK_RATE_HZ >= 2 && configTICK_RATE_HZ <= NANOS_PER_SECOND,
               "ebbpool counts nanoseconds: set configTICK_RATE_HZ between 2 and 1000000000");

#define SMALLER(a, b) ((a) < (b) ? (a) : (b))
#define CONTROL_BLOCK_BYTES ((sizeof(StaticTask_t) + 7) & ~(size_t)7)

/* Time */

const struct {
    uint32_t nanos;
    uint32_t whole_nanos;
    uint32_t fraction;
    uint32_t longest_wait;
} ebbpool_tick = {
    (NANOS_PER_SECOND + configTICK_RATE_HZ - 1) / configTICK_RATE_HZ,
    NANOS_PER_SECOND / configTICK_RATE_HZ,
    ((NANOS_PER_SECOND % configTICK_RATE_HZ) << 32) / configTICK_RATE_HZ,
    SMALLER((uint64_t)portMAX_DELAY, UINT32_MAX) - 1,
};

/* The caller masks interrupts. Unlike vTaskSetTimeOutState, this is legal in an interrupt. */
uint64_t ebbpool_ticks(void) {
    TimeOut_t now;
    vTaskInternalSetTimeOutState(&now);
    return (uint32_t)now.xOverflowCount * ((uint64_t)portMAX_DELAY + 1) + now.xTimeOnEntering;
}

/* Sleeping and waking */

void *ebbpool_current_task(void) { return xTaskGetCurrentTaskHandle(); }

void ebbpool_wait(void) {
    (void)ulTaskNotifyTakeIndexed(configEBBPOOL_NOTIFICATION_INDEX, pdTRUE, portMAX_DELAY);
}

void ebbpool_wait_for(uint32_t ticks) {
    (void)ulTaskNotifyTakeIndexed(configEBBPOOL_NOTIFICATION_INDEX, pdTRUE, (TickType_t)ticks);
}

/* The caller masks interrupts, which makes the FromISR form legal in a task too. That form never
 * switches tasks and leaves the mask as it found it. */
bool ebbpool_notify(void *task) {
    BaseType_t outranks_caller = pdFALSE;
    vTaskNotifyGiveIndexedFromISR(task, configEBBPOOL_NOTIFICATION_INDEX, &outranks_caller);
    return outranks_caller != pdFALSE;
}

void ebbpool_preempt(void) {
#if configUSE_PREEMPTION
    taskYIELD();
#endif
}

void ebbpool_preempt_from_interrupt(void) {
#if configUSE_PREEMPTION
#ifdef __riscv
    /* This port switches on the spot, which would wreck a task that used the interrupt handle.
     * Only a task runs with interrupts enabled. */
    uintptr_t status;
    __asm volatile("csrr %0, mstatus" : "=r"(status));
    if (status & 8) {
        taskYIELD();
        return;
    }
#endif
    portYIELD_FROM_ISR(pdTRUE);
#endif
}

/* Tasks. `bytes` is all that a task occupies: its stack and its control block. */

const struct {
    uint32_t priorities;
    size_t control_block_bytes;
    size_t largest_stack_bytes;
} ebbpool_task_limits = {
    configMAX_PRIORITIES,
    CONTROL_BLOCK_BYTES,
    SMALLER((configSTACK_DEPTH_TYPE)-1, SIZE_MAX / sizeof(StackType_t)) * sizeof(StackType_t),
};

/* configMINIMAL_STACK_SIZE need not be a constant expression. */
size_t ebbpool_smallest_stack_bytes(void) { return configMINIMAL_STACK_SIZE * sizeof(StackType_t); }

struct ebbpool_new_task {
    void (*entry)(void *);
    void *argument;
    const char *pool_name;
    size_t pool_name_length;
    size_t number;
    uint32_t priority;
    size_t bytes;
};

/* Writes "pool-1" backwards from `end`, and returns its start. The number is the last to be cut. */
static inline const char *name_of(const struct ebbpool_new_task *task, char *room, char *end) {
    *end = 0;
    for (size_t rest = task->number; rest > 0 && end > room; rest /= 10) {
        *--end = (char)('0' + rest % 10);
    }
    if (end > room) {
        *--end = '-';
    }
    for (size_t kept = SMALLER(task->pool_name_length, (size_t)(end - room)); kept > 0;) {
        *--end = task->pool_name[--kept];
    }
    return end;
}

#define NAME_OF(task, room) name_of(task, room, room + sizeof room - 1)

#if configSUPPORT_STATIC_ALLOCATION
void *ebbpool_create_task_needs_configSUPPORT_STATIC_ALLOCATION(const struct ebbpool_new_task *task,
                                                                uint8_t *memory) {
    char name[configMAX_TASK_NAME_LEN];
    /* The control block lies above the stack, which grows away from it. */
    size_t stack_bytes = (task->bytes - CONTROL_BLOCK_BYTES) & ~(size_t)7;
    return xTaskCreateStatic(task->entry, NAME_OF(task, name), stack_bytes / sizeof(StackType_t),
                             task->argument, task->priority, (void *)memory,
                             (void *)(memory + stack_bytes));
}
#endif

#if configSUPPORT_DYNAMIC_ALLOCATION
void *ebbpool_create_task_needs_configSUPPORT_DYNAMIC_ALLOCATION(const struct ebbpool_new_task *task) {
    char name[configMAX_TASK_NAME_LEN];
    size_t stack_bytes = task->bytes - CONTROL_BLOCK_BYTES;
    TaskHandle_t created = NULL;
    (void)xTaskCreate(task->entry, NAME_OF(task, name), stack_bytes / sizeof(StackType_t),
                      task->argument, task->priority, &created);
    return created;
}
#endif

#if INCLUDE_vTaskDelete
void ebbpool_delete_task_needs_INCLUDE_vTaskDelete(void *task) { vTaskDelete(task); }
#endif

#if INCLUDE_vTaskPrioritySet
void ebbpool_sink_to_idle_needs_INCLUDE_vTaskPrioritySet(void) {
    vTaskPrioritySet(NULL, tskIDLE_PRIORITY);
}
#endif

#if INCLUDE_uxTaskGetStackHighWaterMark
size_t ebbpool_headroom_needs_INCLUDE_uxTaskGetStackHighWaterMark(void *task) {
    return uxTaskGetStackHighWaterMark(task) * sizeof(StackType_t);
}
#endif

void ebbpool_suspend_scheduler(void) { vTaskSuspendAll(); }

void ebbpool_resume_scheduler(void) { (void)xTaskResumeAll(); }
