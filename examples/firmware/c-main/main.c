/* A C application that hands work to a Rust pool, and hears back through a callback. */

#include <stdbool.h>
#include <string.h>
#include <unistd.h>

#include "FreeRTOS.h"
#include "task.h"

/* From src/lib.rs. */
bool checksums_start(uint32_t priority);
bool checksums_request(const uint8_t *bytes, size_t length, void (*done)(uint32_t checksum));

#define REQUESTS 20

static TaskHandle_t application;

static void say(const char *line) {
    write(STDOUT_FILENO, line, strlen(line));
    write(STDOUT_FILENO, "\n", 1);
}

_Noreturn void fail(const char *why) {
    say(why);
    _exit(1);
}

/* Runs on a worker. The pool leaves notification 0 to the application. */
static void on_checksum(uint32_t checksum) {
    if (checksum != 0x11E60398) {
        fail("wrong checksum");
    }
    xTaskNotifyGive(application);
}

static void run_application(void *unused) {
    (void)unused;
    static const uint8_t text[] = "Wikipedia";

    /* More than the queue holds: this task outranks the workers, and sleeps until there is room. */
    for (int i = 0; i < REQUESTS; i++) {
        if (!checksums_request(text, sizeof text - 1, on_checksum)) {
            fail("the pool refused a request");
        }
    }
    for (int i = 0; i < REQUESTS; i++) {
        if (!ulTaskNotifyTake(pdFALSE, pdMS_TO_TICKS(1000))) {
            fail("a checksum never came");
        }
    }
    say("the pool computed every checksum");
    _exit(0);
}

int main(void) {
    static StaticTask_t control_block;
    static StackType_t stack[256];

    if (!checksums_start(1)) {
        fail("the pool did not start");
    }
    application = xTaskCreateStatic(run_application, "application", sizeof stack / sizeof *stack,
                                    NULL, 2, stack, &control_block);
    vTaskStartScheduler();
    fail("the scheduler did not start");
}
