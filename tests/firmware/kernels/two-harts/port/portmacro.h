/* A multi-core FreeRTOS port for QEMU's RV32 `virt`, for tests. The kernel has none that QEMU runs. */
#pragma once

#include <stdint.h>

typedef uint32_t StackType_t;
typedef int32_t BaseType_t;
typedef uint32_t UBaseType_t;
typedef uint32_t TickType_t;

#define portMAX_DELAY UINT32_MAX
#define portTICK_TYPE_IS_ATOMIC 1
#define portSTACK_GROWTH (-1)
#define portBYTE_ALIGNMENT 16
#define portCRITICAL_NESTING_IN_TCB 1
#define portMEMORY_BARRIER() __asm volatile("fence" ::: "memory")
#define portTASK_FUNCTION_PROTO(name, argument) void name(void *argument)
#define portTASK_FUNCTION(name, argument) void name(void *argument)

static inline BaseType_t port_hart(void) {
    BaseType_t hart;
    __asm volatile("csrr %0, mhartid" : "=r"(hart));
    return hart;
}
#define portGET_CORE_ID() port_hart()

/* Interrupts */

static inline UBaseType_t port_mask(void) {
    UBaseType_t status;
    __asm volatile("csrrci %0, mstatus, 8" : "=r"(status) : : "memory");
    return status & 8;
}

static inline void port_unmask(UBaseType_t enabled) {
    __asm volatile("csrs mstatus, %0" : : "r"(enabled) : "memory");
}

BaseType_t port_is_in_trap(void);

#define portDISABLE_INTERRUPTS() ((void)port_mask())
#define portENABLE_INTERRUPTS() port_unmask(8)
#define portSET_INTERRUPT_MASK() port_mask()
#define portCLEAR_INTERRUPT_MASK(enabled) port_unmask(enabled)
#define portSET_INTERRUPT_MASK_FROM_ISR() port_mask()
#define portCLEAR_INTERRUPT_MASK_FROM_ISR(enabled) port_unmask(enabled)
#define portCHECK_IF_IN_ISR() port_is_in_trap()
#define portASSERT_IF_IN_ISR() configASSERT(!port_is_in_trap())

/* Switching. A hart switches on `ecall`, and on its software interrupt. */

void port_interrupt_hart(BaseType_t hart);

#define portYIELD() __asm volatile("ecall" ::: "memory")
#define portYIELD_CORE(hart) port_interrupt_hart(hart)
#define portYIELD_FROM_ISR(must_switch) ((must_switch) ? port_interrupt_hart(port_hart()) : (void)0)

/* The kernel's two locks. Their holder may take them again. */

struct port_lock {
    /* The holder's number plus one, or zero. */
    BaseType_t holder;
    UBaseType_t depth;
};

extern struct port_lock port_task_lock, port_isr_lock;

void port_take(struct port_lock *lock, BaseType_t hart);
void port_release(struct port_lock *lock, BaseType_t hart);

#define portGET_TASK_LOCK(hart) port_take(&port_task_lock, hart)
#define portRELEASE_TASK_LOCK(hart) port_release(&port_task_lock, hart)
#define portGET_ISR_LOCK(hart) port_take(&port_isr_lock, hart)
#define portRELEASE_ISR_LOCK(hart) port_release(&port_isr_lock, hart)

#define portENTER_CRITICAL() vTaskEnterCritical()
#define portEXIT_CRITICAL() vTaskExitCritical()
#define portENTER_CRITICAL_FROM_ISR() vTaskEnterCriticalFromISR()
#define portEXIT_CRITICAL_FROM_ISR(enabled) vTaskExitCriticalFromISR(enabled)
