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

#ifdef ESP_PLATFORM
#error "ebbpool-rtos does not support ESP-IDF's own kernel: use the ebbpool crate, which runs on its std"
#endif

#include "FreeRTOS.h"
#include "task.h"
#if configUSE_MUTEXES
#include "semphr.h"
#endif

#define EXPANDED(macro) QUOTED(macro)
#define QUOTED(...) #__VA_ARGS__

_Static_assert(tskKERNEL_VERSION_MAJOR >= 10,
               "ebbpool needs FreeRTOS 10.0 or later, and this is " tskKERNEL_VERSION_NUMBER);

#if defined(configNUMBER_OF_CORES) && configNUMBER_OF_CORES > 1
#define IS_MULTI_CORE 1
#elif defined(configNUM_CORES) && configNUM_CORES > 1
#error "ebbpool does not support the multi-core kernel that uses configNUM_CORES: use FreeRTOS 11, and set configNUMBER_OF_CORES"
#else
#define IS_MULTI_CORE 0
#endif

#if portUSING_MPU_WRAPPERS
#error "ebbpool is untested with an MPU: set configENABLE_MPU to 0, or use a port without one"
#endif
#if !INCLUDE_xTaskGetCurrentTaskHandle && !configUSE_MUTEXES && !IS_MULTI_CORE
#error "ebbpool must know which task waits: set INCLUDE_xTaskGetCurrentTaskHandle to 1"
#endif

/* A port whose interrupts cannot nest leaves this macro as 0. */
#define PORT_CAN_MASK (sizeof EXPANDED(portSET_INTERRUPT_MASK_FROM_ISR()) > sizeof "0")
#ifdef __riscv
#define INTERRUPTS_ENABLED 8 /* in mstatus */
#else
_Static_assert(PORT_CAN_MASK, "ebbpool's lock needs a port with portSET_INTERRUPT_MASK_FROM_ISR");
#endif

#define NANOS_PER_SECOND 1000000000ull
_Static_assert(configTICK_RATE_HZ >= 2 && configTICK_RATE_HZ <= NANOS_PER_SECOND,
               "ebbpool counts nanoseconds: set configTICK_RATE_HZ between 2 and 1000000000");

#define SMALLER(a, b) ((a) < (b) ? (a) : (b))
#define CONTROL_BLOCK_BYTES ((sizeof(StaticTask_t) + 7) & ~(size_t)7)

/* The lock: the kernel's own, in the form that is legal in tasks and interrupts alike. It nests. */

static inline uintptr_t lock(void) {
#if IS_MULTI_CORE
    /* The kernel asks which core this is before it masks, and a task could move in between. */
    uintptr_t before = portSET_INTERRUPT_MASK();
    (void)taskENTER_CRITICAL_FROM_ISR();
    return before;
#else
#ifdef __riscv
    if (!PORT_CAN_MASK) {
        uintptr_t status;
        __asm volatile("csrrci %0, mstatus, %1" : "=r"(status) : "i"(INTERRUPTS_ENABLED) : "memory");
        return status & INTERRUPTS_ENABLED;
    }
#endif
    return taskENTER_CRITICAL_FROM_ISR();
#endif
}

static inline void unlock(uintptr_t before) {
#if IS_MULTI_CORE
    /* This restores the mask that `lock` entered with, which is the one in force. */
    taskEXIT_CRITICAL_FROM_ISR(portSET_INTERRUPT_MASK_FROM_ISR());
    portCLEAR_INTERRUPT_MASK(before);
#else
#ifdef __riscv
    if (!PORT_CAN_MASK) {
        __asm volatile("csrs mstatus, %0" : : "r"(before) : "memory");
        return;
    }
#endif
    taskEXIT_CRITICAL_FROM_ISR(before);
#endif
}

uintptr_t ebbpool_lock(void) { return lock(); }

void ebbpool_unlock(uintptr_t before) { unlock(before); }

/* Time */

const struct {
    uint32_t nanos;
    uint32_t whole_nanos;
    uint32_t fraction;
    uint32_t longest_wait;
    uint32_t per_high_word;
} ebbpool_tick = {
    (NANOS_PER_SECOND + configTICK_RATE_HZ - 1) / configTICK_RATE_HZ,
    NANOS_PER_SECOND / configTICK_RATE_HZ,
    ((NANOS_PER_SECOND % configTICK_RATE_HZ) << 32) / configTICK_RATE_HZ,
    SMALLER((uint64_t)portMAX_DELAY, UINT32_MAX) - 1,
    SMALLER(((uint64_t)configTICK_RATE_HZ << 32) / NANOS_PER_SECOND, UINT32_MAX),
};

/* Unlike vTaskSetTimeOutState, this is legal in an interrupt. */
uint64_t ebbpool_ticks(void) {
    TimeOut_t now;
    uintptr_t before = lock();
    vTaskInternalSetTimeOutState(&now);
    unlock(before);
    return (uint32_t)now.xOverflowCount * ((uint64_t)portMAX_DELAY + 1) + now.xTimeOnEntering;
}

uint32_t ebbpool_tick_count(void) {
    return (uint32_t)(sizeof(TickType_t) < 4 ? ebbpool_ticks() : xTaskGetTickCountFromISR());
}

/* These follow the kernel's own states, so that one call gives the answer. */
enum { STOPPED, NOT_STARTED, TICKING, UNKNOWN };
_Static_assert(STOPPED == taskSCHEDULER_SUSPENDED && NOT_STARTED == taskSCHEDULER_NOT_STARTED &&
                   TICKING == taskSCHEDULER_RUNNING,
               "this kernel numbers its scheduler's states in a new way");

#ifndef configIDLE_TASK_NAME
#define configIDLE_TASK_NAME "IDLE"
#endif

/* Whether this may be an interrupt that ends one. Every kernel can give the running task's name. */
static inline bool is_in_tickless_sleep(void) {
    if (!configUSE_TICKLESS_IDLE || !xTaskGetCurrentTaskHandle()) {
        return false;
    }
    const char *name = pcTaskGetName(NULL), *idle = configIDLE_TASK_NAME;
    size_t length = 0;
    while (name[length] && name[length] == idle[length]) {
        length++;
    }
    return !idle[length] || length == configMAX_TASK_NAME_LEN - 1;
}

/* The count stands still while the scheduler is suspended, as it also is in a tickless sleep. */
uint32_t ebbpool_tick_state(void) {
#if !INCLUDE_xTaskGetSchedulerState && !configUSE_TIMERS
    return is_in_tickless_sleep() ? STOPPED : UNKNOWN;
#elif !IS_MULTI_CORE
    return (uint32_t)xTaskGetSchedulerState();
#elif defined(portCHECK_IF_IN_ISR)
    /* Only a task may ask this kernel. Under the lock, it need not wait for the scheduler. */
    uintptr_t before = lock();
    uint32_t state = is_in_tickless_sleep() ? STOPPED : UNKNOWN;
    if (!portCHECK_IF_IN_ISR()) {
        state = (uint32_t)xTaskGetSchedulerState();
    }
    unlock(before);
    return state;
#else
    return is_in_tickless_sleep() ? STOPPED : UNKNOWN;
#endif
}

/* Sleeping and waking.
 *
 * A task sleeps on an event list on its own stack, through the two calls that the kernel's queues
 * use. That takes no notification, no setting and no memory in the task.
 *
 * So there is nowhere to leave a wake-up for a task that is about to sleep. Such wake-ups are only
 * counted. A task notes the count before it checks what it waits for, and stays awake if the count
 * has moved. At worst the wake-up was another's, and it checks once more. */

struct sleeper {
    struct sleeper *next;
    void *task;
    List_t event;
};

/* Each pool has one. */
struct sleepers {
    struct sleeper *first;
    uint32_t missed_wakeups;
};

void *ebbpool_current_task(void) { return xTaskGetCurrentTaskHandle(); }

/* False in an interrupt and with interrupts disabled, on the cores that can tell. */
bool ebbpool_can_switch_tasks(void) {
#if defined(__riscv)
    uintptr_t status;
    __asm volatile("csrr %0, mstatus" : "=r"(status));
    return status & INTERRUPTS_ENABLED;
#elif defined(__ARM_ARCH_PROFILE) && __ARM_ARCH_PROFILE == 'M'
    uint32_t exception, mask;
    __asm volatile("mrs %0, ipsr\n mrs %1, primask" : "=r"(exception), "=r"(mask));
    return !exception && !mask;
#else
    return true;
#endif
}

uint32_t ebbpool_missed_wakeups(struct sleepers *sleepers) {
    uintptr_t before = lock();
    uint32_t count = sleepers->missed_wakeups;
    unlock(before);
    return count;
}

/* The lock, for a task that will block. On several cores that also takes the scheduler's. */
static inline uintptr_t lock_to_block(void) {
#if IS_MULTI_CORE
    taskENTER_CRITICAL();
    return 0;
#else
    return lock();
#endif
}

static inline void unlock_to_block(uintptr_t before) {
#if IS_MULTI_CORE
    (void)before;
    taskEXIT_CRITICAL();
#else
    unlock(before);
#endif
}

/* The caller holds the lock. Takes the task off the list, if it is there. */
static inline struct sleeper *unlist(struct sleepers *sleepers, void *task) {
    struct sleeper **link = &sleepers->first, *sleeper;
    while ((sleeper = *link) && sleeper->task != task) {
        link = &sleeper->next;
    }
    if (sleeper) {
        *link = sleeper->next;
        sleeper->task = NULL;
    }
    return sleeper;
}

/* Sleeps for at most `ticks`, unless the count is no longer `seen`. Returns the count. */
uint32_t ebbpool_sleep(struct sleepers *sleepers, void *task, uint32_t seen, uint32_t ticks) {
    struct sleeper me;
    me.task = task;
    vListInitialise(&me.event);

    uintptr_t before = lock_to_block();
    uint32_t count = sleepers->missed_wakeups;
    if (count != seen) {
        unlock_to_block(before);
        return count;
    }
    me.next = sleepers->first;
    sleepers->first = &me;
    vTaskPlaceOnEventList(&me.event, ticks == UINT32_MAX ? portMAX_DELAY : (TickType_t)ticks);
    unlock_to_block(before);
    taskYIELD();

    /* After a time-out it is still listed. A waker on another core may still be using it. */
    if (IS_MULTI_CORE || *(void *volatile *)&me.task) {
        before = lock();
        (void)unlist(sleepers, task);
        unlock(before);
    }
    return count;
}

/* The caller holds the lock. Never switches tasks, but says whether the caller should. */
intptr_t ebbpool_wake(struct sleepers *sleepers, void *task) {
    struct sleeper *sleeper = unlist(sleepers, task);
    if (!sleeper) {
        sleepers->missed_wakeups++;
        return pdFALSE;
    }
    return listLIST_IS_EMPTY(&sleeper->event) ? pdFALSE : xTaskRemoveFromEventList(&sleeper->event);
}

/* It is among no pool's sleepers, so the task can be deleted. */
void ebbpool_sleep_for_good(void) {
    struct sleepers nobody = {NULL, 0};
    for (;;) {
        (void)ebbpool_sleep(&nobody, xTaskGetCurrentTaskHandle(), 0, UINT32_MAX);
    }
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
    if (status & INTERRUPTS_ENABLED) {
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
void ebbpool_delete_task_needs_INCLUDE_vTaskDelete(void *task) {
#if configUSE_MUTEXES
    /* A mutex that a job never gave back still points at the task, which therefore has to stay.
     * This field mirrors uxMutexesHeld, for which the kernel has no call. */
    if (((StaticTask_t *)task)->uxDummy12[1] > 0) {
        return;
    }
#endif
    vTaskDelete(task);
}
#endif

#if INCLUDE_vTaskPrioritySet
void ebbpool_sink_to_idle_needs_INCLUDE_vTaskPrioritySet(void) {
    vTaskPrioritySet(NULL, tskIDLE_PRIORITY);
    /* Without preemption, the kernel would let the caller run on. */
    taskYIELD();
}
#endif

#if INCLUDE_uxTaskGetStackHighWaterMark
size_t ebbpool_headroom_needs_INCLUDE_uxTaskGetStackHighWaterMark(void *task) {
    return uxTaskGetStackHighWaterMark(task) * sizeof(StackType_t);
}
#endif

void ebbpool_suspend_scheduler(void) { vTaskSuspendAll(); }

void ebbpool_resume_scheduler(void) { (void)xTaskResumeAll(); }

/* The mutex. src/mutex.rs is the Rust side of these. */

#if INCLUDE_xTaskGetSchedulerState || configUSE_TIMERS
bool ebbpool_scheduler_has_started_needs_INCLUDE_xTaskGetSchedulerState(void) {
    return xTaskGetSchedulerState() != taskSCHEDULER_NOT_STARTED;
}
#endif

#if configUSE_MUTEXES && configSUPPORT_STATIC_ALLOCATION
/* The kernel's handle is the address of the memory. */
bool ebbpool_create_mutex_needs_configUSE_MUTEXES_and_configSUPPORT_STATIC_ALLOCATION(void *memory,
                                                                                      size_t bytes) {
    return bytes >= sizeof(StaticSemaphore_t) && xSemaphoreCreateMutexStatic(memory) == memory;
}
#endif

#if configUSE_MUTEXES
bool ebbpool_take_mutex_needs_configUSE_MUTEXES(void *mutex, bool may_wait) {
    /* Even the longest wait can end: without INCLUDE_vTaskSuspend, or by xTaskAbortDelay. */
    while (!xSemaphoreTake(mutex, may_wait ? portMAX_DELAY : 0)) {
        if (!may_wait) {
            return false;
        }
    }
    return true;
}

void ebbpool_give_mutex_needs_configUSE_MUTEXES(void *mutex) { (void)xSemaphoreGive(mutex); }
#endif
