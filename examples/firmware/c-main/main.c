/* A C application that runs its functions on a Rust pool, from a task and from an interrupt. */

#include <stdbool.h>
#include <string.h>
#include <unistd.h>

#include "FreeRTOS.h"
#include "ebbpool.h"
#include "task.h"

/* From src/lib.rs. */
bool work_start(uint32_t priority);
EBBPOOL_DECLARE(work)

#define REQUESTS 20

/* The interrupt controller's registers for IRQ 0. */
#define IRQ_ENABLE (*(volatile uint32_t *)0xE000E100)
#define IRQ_RAISE (*(volatile uint32_t *)0xE000E200)
#define IRQ_PRIORITY (*(volatile uint8_t *)0xE000E400)

static TaskHandle_t application;
static char packet[] = "Wikipedia";

static void say(const char *line) {
    write(STDOUT_FILENO, line, strlen(line));
    write(STDOUT_FILENO, "\n", 1);
}

_Noreturn void fail(const char *why) {
    say(why);
    _exit(1);
}

void vApplicationStackOverflowHook(TaskHandle_t task, char *name) {
    (void)task;
    say(name);
    fail("its stack overflowed");
}

/* Runs on a worker. It checks the Adler-32 sum of a packet. */
static void verify(void *bytes, uint32_t length) {
    uint32_t low = 1, high = 0;
    for (uint32_t i = 0; i < length; i++) {
        low = (low + ((uint8_t *)bytes)[i]) % 65521;
        high = (high + low) % 65521;
    }
    if ((high << 16 | low) != 0x11E60398) {
        fail("wrong checksum");
    }
    xTaskNotifyGive(application);
}

static void await_checksums(int count) {
    for (int i = 0; i < count; i++) {
        if (!ulTaskNotifyTake(pdFALSE, pdMS_TO_TICKS(1000))) {
            fail("a checksum never came");
        }
    }
}

void on_packet_interrupt(void) {
    BaseType_t woken = pdFALSE;
    if (work_pend_from_isr(verify, packet, strlen(packet), &woken) != pdPASS) {
        fail("the pool refused the interrupt's packet");
    }
    portYIELD_FROM_ISR(woken);
}

static void run_application(void *unused) {
    (void)unused;

    /* More than the queue holds: this task outranks the workers, and sleeps until there is room. */
    for (int i = 0; i < REQUESTS; i++) {
        if (work_pend(verify, packet, strlen(packet), portMAX_DELAY) != pdPASS) {
            fail("the pool refused a packet");
        }
    }
    await_checksums(REQUESTS);

    /* Software raises the interrupt here, as a radio would. */
    IRQ_PRIORITY = configMAX_SYSCALL_INTERRUPT_PRIORITY;
    IRQ_ENABLE = 1;
    IRQ_RAISE = 1;
    await_checksums(1);

    say("the pool computed every checksum");
    _exit(0);
}

int main(void) {
    static StaticTask_t control_block;
    static StackType_t stack[256];

    if (!work_start(1)) {
        fail("the pool did not start");
    }
    application = xTaskCreateStatic(run_application, "application", sizeof stack / sizeof *stack,
                                    NULL, 2, stack, &control_block);
    vTaskStartScheduler();
    fail("the scheduler did not start");
}
