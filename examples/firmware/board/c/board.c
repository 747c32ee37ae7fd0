/* The parts of the board that depend on the kernel's settings. */

#include <stdbool.h>

#include "FreeRTOS.h"
#include "task.h"

_Static_assert(sizeof(StaticTask_t) <= 96, "raise CONTROL_BLOCK_BYTES in src/task.rs");

#if BOARD_CHECKS
const uint32_t board_tick_rate_hz = configTICK_RATE_HZ;

volatile bool board_skips_idle_time;
volatile int board_has_switched;

/* Lets the idle task go once round its loop first, and free the tasks that deleted themselves. */
void board_on_idle(unsigned long ticks) {
    if (board_skips_idle_time && !board_has_switched) {
        vTaskStepTick(ticks);
    }
    board_has_switched = false;
}
#endif
