/* The board's settings, on two cores. */
#pragma once

#include_next "FreeRTOSConfig.h"

#define configNUMBER_OF_CORES 2
#define configRUN_MULTIPLE_PRIORITIES 1
#define configUSE_PASSIVE_IDLE_HOOK 1

/* One core's idle task cannot know that the other has nothing to do. */
#undef configUSE_TICKLESS_IDLE
/* Idle tasks run the port's locks, and a retired worker's stack may wait for them. */
#undef configMINIMAL_STACK_SIZE
#define configMINIMAL_STACK_SIZE 128
#undef configTOTAL_HEAP_SIZE
#define configTOTAL_HEAP_SIZE 16384
