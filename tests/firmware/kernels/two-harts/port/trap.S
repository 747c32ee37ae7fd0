/* Saves and restores a task's registers, in the frame that port.c describes. */

#define FRAME_BYTES 128
/* No task changes gp or tp, and sp is the frame's address. */
#define REGISTERS 1,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31

    .text
    .global freertos_risc_v_trap_handler, port_resume, _mp_hook

    .balign 4
freertos_risc_v_trap_handler:
    addi sp, sp, -FRAME_BYTES
    .irp n, REGISTERS
    sw x\n, 4*\n(sp)
    .endr
    csrr t0, mepc
    sw t0, 0(sp)
    csrr t0, mstatus
    sw t0, 8(sp)

    /* Off the task's stack, since another hart may resume the task before this one returns. */
    mv a0, sp
    csrr a1, mcause
    csrr sp, mscratch
    call port_trap

port_resume:
    mv sp, a0
    lw t0, 0(sp)
    csrw mepc, t0
    lw t0, 8(sp)
    csrw mstatus, t0
    .irp n, REGISTERS
    lw x\n, 4*\n(sp)
    .endr
    addi sp, sp, FRAME_BYTES
    mret

/* riscv-rt calls this with the hart's number. Hart 0 goes on to `main`, and the others wait for the
 * software interrupt that says the scheduler has started. */
_mp_hook:
    bnez a0, 1f
    li a0, 1
    ret
1:  csrsi mie, 8
2:  wfi
    csrr t0, mip
    andi t0, t0, 8
    beqz t0, 2b
    fence
    tail port_start_hart
