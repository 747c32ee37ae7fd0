/* The parts of the board that depend on the kernel's settings. */

#include <stdbool.h>

#include "FreeRTOS.h"
#include "task.h"

_Static_assert(sizeof(StaticTask_t) <= 112, "raise CONTROL_BLOCK_BYTES in src/task.rs");

#if BOARD_CHECKS
#ifndef configNUMBER_OF_CORES
#define configNUMBER_OF_CORES 1
#endif

#ifndef BOARD_HAS_SWITCH_HOOK
#define BOARD_HAS_SWITCH_HOOK 0
#endif

const struct {
    uint32_t tick_rate_hz, priorities, cores, control_block_bytes, longest_name;
    bool preempts, has_switch_hook;
} board_kernel = {
    configTICK_RATE_HZ,   configMAX_PRIORITIES,        configNUMBER_OF_CORES,
    sizeof(StaticTask_t), configMAX_TASK_NAME_LEN - 1, configUSE_PREEMPTION,
    BOARD_HAS_SWITCH_HOOK,
};

volatile bool board_skips_idle_time;
volatile bool board_sleeps_until_interrupt;
volatile bool board_may_sleep_deeply;
volatile int board_has_switched;

/* The tickless sleep. It lets the idle task go once round its loop first, and free the tasks that
 * deleted themselves. */
#if configUSE_TICKLESS_IDLE
void board_on_idle(unsigned long ticks) {
    taskENTER_CRITICAL();
    eSleepModeStatus status = eTaskConfirmSleepModeStatus();
    taskEXIT_CRITICAL();
    if (status == eAbortSleep) {
        return;
    }
    board_may_sleep_deeply = status == eNoTasksWaitingTimeout;
    while (board_sleeps_until_interrupt) {
    }
    if (board_skips_idle_time && !board_has_switched) {
        /* Before 10.5, a step over the whole time wakes the next task a tick late. */
        bool is_old = tskKERNEL_VERSION_MAJOR == 10 && tskKERNEL_VERSION_MINOR < 5;
        vTaskStepTick(ticks - is_old);
    }
    board_has_switched = false;
}
#endif

/* The kernel has these only as macros. */

void board_yield(void) { taskYIELD(); }

void board_enter_critical(void) { taskENTER_CRITICAL(); }

void board_exit_critical(void) { taskEXIT_CRITICAL(); }

void board_notify(TaskHandle_t task, uint32_t bits) { xTaskNotify(task, bits, eSetBits); }

void board_notify_from_interrupt(TaskHandle_t task) {
    BaseType_t must_switch = pdFALSE;
    vTaskNotifyGiveFromISR(task, &must_switch);
    portYIELD_FROM_ISR(must_switch);
}

bool board_wait_for_notification(uint32_t ticks, uint32_t *bits) {
    return xTaskNotifyWait(0, UINT32_MAX, bits, ticks);
}
#endif
