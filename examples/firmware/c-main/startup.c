/* The vector table and reset handler of a Cortex-M3. */

#include <string.h>
#include <unistd.h>

#include "FreeRTOS.h"

extern char data_image[], data_start[], data_end[], bss_start[], bss_end[], stack_top[];

void initialise_monitor_handles(void);
void vPortSVCHandler(void);
void xPortPendSVHandler(void);
void xPortSysTickHandler(void);
void on_packet_interrupt(void);
int main(void);

void reset(void) {
    memcpy(data_start, data_image, data_end - data_start);
    memset(bss_start, 0, bss_end - bss_start);
    initialise_monitor_handles();
    _exit(main());
}

static void hard_fault(void) { fail("hard fault"); }

__attribute__((section(".vectors"), used)) static const void *const vectors[17] = {
    [0] = stack_top,
    [1] = reset,
    [3] = hard_fault,
    [11] = vPortSVCHandler,
    [14] = xPortPendSVHandler,
    [15] = xPortSysTickHandler,
    [16] = on_packet_interrupt,
};
