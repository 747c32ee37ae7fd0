/* Hart 0 takes the board's interrupts and the last hart takes the tick, so both run handlers. */

#include <stdbool.h>

#include "FreeRTOS.h"
#include "task.h"

#define HARTS configNUMBER_OF_CORES
#define TICK_HART (HARTS - 1)

#define SOFTWARE_INTERRUPTS ((volatile uint32_t *)0x02000000)
#define ALARMS ((volatile uint64_t *)configMTIMECMP_BASE_ADDRESS)
#define CLOCK ((volatile uint32_t *)configMTIME_BASE_ADDRESS)

/* Bits of mie, and with INTERRUPT the values of mcause. */
enum { SOFTWARE = 3, TIMER = 7, EXTERNAL = 11 };
#define INTERRUPT 0x80000000u
#define ECALL 11

/* What trap.S saves. Register xN is word N, and these take the places of x0 and sp. */
enum { PC = 0, STATUS = 2, A0 = 10, FRAME_WORDS = 32 };
#define MACHINE_MODE_WITH_INTERRUPTS 0x1880

_Noreturn void port_resume(StackType_t *frame);
void freertos_risc_v_trap_handler(void);
void freertos_risc_v_application_interrupt_handler(void);
void freertos_risc_v_application_exception_handler(void);

/* A control block begins with its task's saved stack pointer. */
extern StackType_t **volatile pxCurrentTCBs[HARTS];

struct port_lock port_task_lock, port_isr_lock;

static _Alignas(16) StackType_t trap_stacks[HARTS][configISR_STACK_SIZE_WORDS];
static bool is_in_trap[HARTS];

void port_take(struct port_lock *lock, BaseType_t hart) {
    configASSERT(hart == port_hart());
    for (;;) {
        BaseType_t holder = __atomic_load_n(&lock->holder, __ATOMIC_RELAXED);
        if (holder == hart + 1 ||
            (holder == 0 && __atomic_compare_exchange_n(&lock->holder, &holder, hart + 1, false,
                                                        __ATOMIC_SEQ_CST, __ATOMIC_RELAXED))) {
            break;
        }
    }
    lock->depth++;
}

void port_release(struct port_lock *lock, BaseType_t hart) {
    configASSERT(lock->holder == hart + 1);
    if (--lock->depth == 0) {
        __atomic_store_n(&lock->holder, 0, __ATOMIC_SEQ_CST);
    }
}

BaseType_t port_is_in_trap(void) {
    UBaseType_t enabled = port_mask();
    bool answer = is_in_trap[port_hart()];
    port_unmask(enabled);
    return answer;
}

void port_interrupt_hart(BaseType_t hart) {
    portMEMORY_BARRIER();
    SOFTWARE_INTERRUPTS[hart] = 1;
}

/* From now, so that a hart which the host kept waiting gets no burst of ticks. */
static void arm_tick(void) {
    uint32_t high, low;
    do {
        high = CLOCK[1];
        low = CLOCK[0];
    } while (high != CLOCK[1]);
    ALARMS[TICK_HART] = ((uint64_t)high << 32 | low) + configCPU_CLOCK_HZ / configTICK_RATE_HZ;
}

/* Handles a trap, and says whether the hart should switch tasks. */
static bool handle(uint32_t cause, StackType_t *frame) {
    switch (cause) {
    case ECALL:
        frame[PC] += 4;
        return true;
    case INTERRUPT | SOFTWARE:
        SOFTWARE_INTERRUPTS[port_hart()] = 0;
        portMEMORY_BARRIER();
        return true;
    case INTERRUPT | TIMER: {
        arm_tick();
        UBaseType_t enabled = taskENTER_CRITICAL_FROM_ISR();
        bool must_switch = xTaskIncrementTick();
        taskEXIT_CRITICAL_FROM_ISR(enabled);
        return must_switch;
    }
    case INTERRUPT | EXTERNAL:
        freertos_risc_v_application_interrupt_handler();
        return false;
    default:
        freertos_risc_v_application_exception_handler();
        return false;
    }
}

/* Runs on the hart's trap stack, and returns the frame to resume. */
StackType_t *port_trap(StackType_t *frame, uint32_t cause) {
    BaseType_t hart = port_hart();
    *pxCurrentTCBs[hart] = frame;
    is_in_trap[hart] = true;
    if (handle(cause, frame)) {
        vTaskSwitchContext(hart);
    }
    is_in_trap[hart] = false;
    return *pxCurrentTCBs[hart];
}

StackType_t *pxPortInitialiseStack(StackType_t *top, TaskFunction_t entry, void *argument) {
    StackType_t *frame = top - FRAME_WORDS;
    frame[PC] = (StackType_t)entry;
    frame[STATUS] = MACHINE_MODE_WITH_INTERRUPTS;
    frame[A0] = (StackType_t)argument;
    return frame;
}

_Noreturn void port_start_hart(void) {
    BaseType_t hart = port_hart();
    uint32_t interrupts = 1 << SOFTWARE | 1 << EXTERNAL;
    if (hart == TICK_HART) {
        arm_tick();
        interrupts |= 1 << TIMER;
    }
    __asm volatile("csrw mscratch, %0" : : "r"(trap_stacks[hart] + configISR_STACK_SIZE_WORDS));
    __asm volatile("csrw mtvec, %0" : : "r"(freertos_risc_v_trap_handler));
    __asm volatile("csrw mie, %0" : : "r"(interrupts));
    port_resume(*pxCurrentTCBs[hart]);
}

/* Each hart begins with an idle task, and its first interrupt has it choose a better one. */
BaseType_t xPortStartScheduler(void) {
    for (BaseType_t hart = 0; hart < HARTS; hart++) {
        port_interrupt_hart(hart);
    }
    port_start_hart();
}

void vApplicationPassiveIdleHook(void) { __asm volatile("wfi"); }
