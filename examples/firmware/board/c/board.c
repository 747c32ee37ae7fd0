/* The parts of the board that depend on the kernel's settings. */

#include <stdbool.h>

#include "FreeRTOS.h"
#include "task.h"

_Static_assert(sizeof(StaticTask_t) <= 96, "raise CONTROL_BLOCK_BYTES in src/task.rs");

#if BOARD_CHECKS
const uint32_t board_tick_rate_hz = configTICK_RATE_HZ;

volatile bool board_skips_idle_time;

void board_on_idle(unsigned long ticks) {
    if (board_skips_idle_time) {
        vTaskStepTick(ticks);
    }
}
#endif
