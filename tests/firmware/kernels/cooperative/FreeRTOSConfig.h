/* The board's settings, without preemption. */
#pragma once

#include_next "FreeRTOSConfig.h"

#undef configUSE_PREEMPTION
#define configUSE_PREEMPTION 0
