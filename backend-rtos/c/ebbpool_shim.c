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
/* A simulator's interrupt mask does nothing in a task, so the pool would have no lock. */
#if defined(__unix__) || defined(__APPLE__) || defined(_WIN32)
#error "ebbpool-rtos does not support the POSIX and Windows simulators: test with ebbpool::testing, or on QEMU"
#endif

#include "FreeRTOS.h"
#include "task.h"
#if configUSE_MUTEXES
#include "semphr.h"
#endif

#define EXPANDED(macro) QUOTED(macro)
#define QUOTED(...) #__VA_ARGS__

/* 10.0.0 calls itself V9.0.0, and is known by its stream buffers. */
#ifndef traceSTREAM_BUFFER_CREATE
#error "ebbpool needs FreeRTOS 10.0 or later"
#endif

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

#define CAN_ASK_SCHEDULER (INCLUDE_xTaskGetSchedulerState || configUSE_TIMERS)

#define SMALLER(a, b) ((a) < (b) ? (a) : (b))
#define CONTROL_BLOCK_BYTES ((sizeof(StaticTask_t) + 7) & ~(size_t)7)

/* The processor */

#if defined(__ARM_ARCH_PROFILE) && __ARM_ARCH_PROFILE == 'M'
#define IS_CORTEX_M 1
#define IS_MAINLINE (__ARM_ARCH_ISA_THUMB >= 2) /* not an M0 or an M23 */
#define READ(name, into) __asm volatile("mrs %0, " #name : "=r"(into))
#else
#define IS_CORTEX_M 0
#define READ(name, into) __asm volatile("csrr %0, " #name : "=r"(into))
#endif

#define REGISTER(address) (*(volatile uint32_t *)(address))

/* False on a core that cannot tell. */
static inline bool is_in_interrupt(void) {
#if IS_CORTEX_M
    uint32_t exception;
    READ(IPSR, exception);
    return exception != 0;
#elif defined(portCHECK_IF_IN_ISR)
    return portCHECK_IF_IN_ISR();
#else
    return false;
#endif
}

/* False on a core that cannot tell. */
static inline bool are_interrupts_masked(void) {
#if IS_CORTEX_M
    uint32_t all, by_priority = 0;
    READ(PRIMASK, all);
#if IS_MAINLINE
    READ(BASEPRI, by_priority);
#endif
    return all || by_priority;
#elif defined(__riscv)
    uintptr_t status;
    READ(mstatus, status);
    return !(status & INTERRUPTS_ENABLED);
#else
    return false;
#endif
}

/* The lock: the kernel's own, in the form that is legal in tasks and interrupts alike. It nests.
 *
 * On IAR's ports a macro that masks is two statements, so each is used only in an assignment. */

static inline uintptr_t lock(void) {
    uintptr_t before;
#if IS_MULTI_CORE
    /* The kernel asks which core this is before it masks, and a task could move in between. */
    before = portSET_INTERRUPT_MASK();
    (void)taskENTER_CRITICAL_FROM_ISR();
#else
#ifdef __riscv
    if (!PORT_CAN_MASK) {
        __asm volatile("csrrci %0, mstatus, %1" : "=r"(before) : "i"(INTERRUPTS_ENABLED) : "memory");
        return before & INTERRUPTS_ENABLED;
    }
#endif
    before = taskENTER_CRITICAL_FROM_ISR();
#endif
    return before;
}

static inline void unlock(uintptr_t before) {
#if IS_MULTI_CORE
    /* The kernel restores the mask that it was entered with, which is the one in force. */
    uintptr_t in_force;
    in_force = portSET_INTERRUPT_MASK_FROM_ISR();
    taskEXIT_CRITICAL_FROM_ISR(in_force);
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

/* The lock cannot keep out an interrupt that is too urgent for the kernel, so the port asserts that
 * this is none. A Cortex-M's port also checks the priority grouping there, against a limit that it
 * works out only as the scheduler starts, so `main` must not ask. */
uintptr_t ebbpool_lock(void) {
#if configASSERT_DEFINED
    if (!IS_CORTEX_M || is_in_interrupt()) {
        portASSERT_IF_INTERRUPT_PRIORITY_INVALID();
    }
#endif
    return lock();
}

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
    SMALLER((uint64_t)portMAX_DELAY - 1, 1u << 30),
    SMALLER(((uint64_t)configTICK_RATE_HZ << 32) / NANOS_PER_SECOND, UINT32_MAX),
};

/* The caller holds the lock. Unlike vTaskSetTimeOutState, this is legal in an interrupt. */
static inline uint64_t ticks(void) {
    TimeOut_t now;
    vTaskInternalSetTimeOutState(&now);
    return (uint32_t)now.xOverflowCount * ((uint64_t)portMAX_DELAY + 1) + now.xTimeOnEntering;
}

uint64_t ebbpool_ticks(void) {
    uintptr_t before = lock();
    uint64_t now = ticks();
    unlock(before);
    return now;
}

/* Where the count is atomic, xTaskGetTickCount only reads it, and so is legal anywhere. */
uint32_t ebbpool_tick_count(void) {
    bool is_enough = portTICK_TYPE_IS_ATOMIC && sizeof(TickType_t) >= 4;
    return is_enough ? (uint32_t)xTaskGetTickCount() : (uint32_t)ebbpool_ticks();
}

/* How many ticks may have come due that the kernel has not counted, because the caller keeps its
 * interrupt waiting. It may be one too many. The caller holds the lock. */
static inline uint32_t ticks_held_off(void) {
#if IS_MULTI_CORE
    /* Another core may be the one that keeps it waiting. */
    return 1;
#elif IS_CORTEX_M
    /* The tick need not be SysTick, so any interrupt that is pending or pre-empted could be it. An
     * M0 does not say whether one is pre-empted, but PendSV pre-empts nothing. */
    enum { NONE_PRE_EMPTED = 1 << 11, EXTERNAL_PENDING = 1 << 22, SYSTICK_PENDING = 1 << 26, PENDSV = 14 };
    uint32_t exception, state = REGISTER(0xE000ED04);
    READ(IPSR, exception);
    bool is_alone = IS_MAINLINE ? state & NONE_PRE_EMPTED : exception == PENDSV;
    return exception && (!is_alone || state & (EXTERNAL_PENDING | SYSTICK_PENDING));
#elif defined(__riscv) && configMTIME_BASE_ADDRESS && configMTIMECMP_BASE_ADDRESS
    /* This port makes up for every tick that it misses, where the others lose all but one. */
    enum { TIMER = 1 << 7 };
    uintptr_t pending, enabled, hart;
    READ(mip, pending);
    READ(mie, enabled);
    if (!(pending & enabled & TIMER)) {
        return 0;
    }
    READ(mhartid, hart);
    uint32_t overdue = REGISTER(configMTIME_BASE_ADDRESS) - REGISTER(configMTIMECMP_BASE_ADDRESS + 8 * hart);
    return 1 + overdue / (configCPU_CLOCK_HZ / configTICK_RATE_HZ);
#else
    return 1;
#endif
}

/* The first tick that has surely not begun, provided that the count is not standing still. */
uint64_t ebbpool_next_tick(void) {
    uintptr_t before = lock();
    uint64_t tick = ticks() + (1 + ticks_held_off());
    unlock(before);
    return tick;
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
#if !CAN_ASK_SCHEDULER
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

/* Stalls. A delay that is set while the count stands still begins when the count is right again.
 * Each pool has a `stall`, which is open from such a moment until somebody sees that. */

struct stall {
    /* The first tick after the last stall, or 0 while it is open. */
    uint64_t next_tick;
    struct stall *next_open;
    bool is_open;
};

static struct stall *open_stalls;

void ebbpool_open_stall(struct stall *stall) {
    uintptr_t before = lock();
    if (!stall->is_open) {
        stall->next_tick = 0;
        stall->next_open = open_stalls;
        stall->is_open = true;
        open_stalls = stall;
    }
#if !IS_MULTI_CORE
    /* The kernel now calls off a sleep that has yet to begin, and switches tasks once it has caught
     * up, which calls the hook below. On several cores it would take this one for already told to
     * switch, and not wake it for a task. */
    vTaskMissedYield();
#endif
    unlock(before);
}

/* For `traceTASK_SWITCHED_OUT`, and any other caller that knows the count to be right: the kernel
 * never switches tasks while it stands still. */
void ebbpool_clock_is_right(void) {
    if (open_stalls) {
        uintptr_t before = lock();
        for (uint64_t tick = ebbpool_next_tick(); open_stalls; open_stalls = open_stalls->next_open) {
            open_stalls->next_tick = tick;
            open_stalls->is_open = false;
        }
        unlock(before);
    }
}

/* Sleeping and waking.
 *
 * A task sleeps on an event list on its own stack, through the two calls that the kernel's queues
 * use. That takes no notification, no setting and no memory in the task. */

struct sleeper {
    /* NULL, the list that the task sleeps on, or WOKEN. */
    List_t *volatile event;
};

#define WOKEN ((List_t *)1)

void *ebbpool_current_task(void) { return xTaskGetCurrentTaskHandle(); }

enum { NO_OBSTACLE, IN_INTERRUPT, BEFORE_SCHEDULER, MASKED, SUSPENDED };

/* What keeps the caller from sleeping, as far as the core and the kernel can tell. */
uint32_t ebbpool_obstacle(void) {
    if (is_in_interrupt()) {
        return IN_INTERRUPT;
    }
#if IS_CORTEX_M
    /* Only `main` and handlers use the main stack. */
    uint32_t control;
    READ(CONTROL, control);
    bool is_main = !(control & 2);
#else
    bool is_main = !xTaskGetCurrentTaskHandle();
#endif
#if CAN_ASK_SCHEDULER
    BaseType_t state = xTaskGetSchedulerState();
#else
    BaseType_t state = UNKNOWN;
#endif
    if (is_main || state == NOT_STARTED) {
        return BEFORE_SCHEDULER;
    }
    return are_interrupts_masked() ? MASKED : state == STOPPED ? SUSPENDED : NO_OBSTACLE;
}

/* The caller holds the lock. Never switches tasks, but says whether the caller should. */
intptr_t ebbpool_wake(struct sleeper *sleeper) {
    List_t *event = sleeper->event;
    sleeper->event = WOKEN;
    /* After a time-out the list is empty. */
    if ((uintptr_t)event <= (uintptr_t)WOKEN || listLIST_IS_EMPTY(event)) {
        return pdFALSE;
    }
    return xTaskRemoveFromEventList(event);
}

/* Sleeps until `me` is woken or the count reaches `*alarm`, if there is one. A kernel that cannot be
 * asked may turn out to be suspended, and the answer is then false. */
bool ebbpool_sleep(struct sleeper *me, const uint32_t *alarm) {
    List_t event;
    vListInitialise(&event);

    /* The kernel may walk a long list here, so interrupts stay enabled. They cannot reach `event`
     * before it is in `me`. The count stands still too, so the sleep cannot end late. */
    vTaskSuspendAll();
    int32_t left = alarm ? (int32_t)(*alarm - ebbpool_tick_count()) : 1;
    bool sleeps = left > 0 && me->event != WOKEN;
    if (sleeps) {
        vTaskPlaceOnEventList(&event, alarm ? (TickType_t)left : portMAX_DELAY);
        uintptr_t before = lock();
        if (me->event == WOKEN) {
            (void)xTaskRemoveFromEventList(&event);
        } else {
            me->event = &event;
        }
        unlock(before);
    }
    if (!xTaskResumeAll() && sleeps) {
        taskYIELD();
    }

    bool has_failed = false;
#if IS_MULTI_CORE || !CAN_ASK_SCHEDULER
    /* A waker on another core may still be using `event`. */
    uintptr_t before = lock();
    has_failed = !listLIST_IS_EMPTY(&event);
    (void)ebbpool_wake(me);
    unlock(before);
#endif
    me->event = NULL;
    return !has_failed;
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
    if (!are_interrupts_masked()) {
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

#if CAN_ASK_SCHEDULER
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
