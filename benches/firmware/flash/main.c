/* A C project with a task that sleeps and a mutex. WITH_POOL adds the calls into pools.rs.
 * It starts with newlib's code, and QEMU loads it straight into RAM. */

#include <stdbool.h>
#include <unistd.h>

#include "FreeRTOS.h"
#include "semphr.h"
#include "task.h"

#if WITH_POOL
bool in_task(void), in_interrupt(void), has_run(void);
#else
#define in_task() true
#define in_interrupt() true
#define has_run() true
#endif

#define REGISTER(address) (*(volatile uint32_t *)(address))

void _start(void), vPortSVCHandler(void), xPortPendSVHandler(void), xPortSysTickHandler(void);

static volatile bool interrupt_has_worked;

_Noreturn void finish(bool has_worked) { _exit(!has_worked); }

static void on_interrupt(void) { interrupt_has_worked = in_interrupt(); }

static void raise_interrupt(void) {
    REGISTER(0xE000E400) = 0x80; /* its priority */
    REGISTER(0xE000E100) = 1;    /* enabled */
    REGISTER(0xE000E200) = 1;    /* pending */
}

static void run(void *mutex) {
    xSemaphoreTake(mutex, portMAX_DELAY);
    bool task_has_worked = in_task();
    raise_interrupt();
    xSemaphoreGive(mutex);
    vTaskDelay(10);
    finish(task_has_worked && interrupt_has_worked && has_run());
}

int main(void) {
    static StaticSemaphore_t mutex;
    static StaticTask_t control_block;
    static StackType_t stack[1024];
    xTaskCreateStatic(run, "main", 1024, xSemaphoreCreateMutexStatic(&mutex), 1, stack, &control_block);
    vTaskStartScheduler();
}

__attribute__((section(".vectors"))) const void *const vectors[17] = {
    [0] = (void *)0x20400000,  [1] = _start,
    [11] = vPortSVCHandler,    [14] = xPortPendSVHandler,
    [15] = xPortSysTickHandler, [16] = on_interrupt,
};
