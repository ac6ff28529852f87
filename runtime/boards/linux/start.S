/* A static Linux executable with no C library. The kernel leaves argc and argv on the stack. */
    .file "start.S"
    .text
    .globl _start
_start:
    .option push
    .option norelax
    la      gp, __global_pointer$
    .option pop
    mv      a0, sp
    tail    board_start

/* long start_thread(flags, stack_top, entry, hart): the new thread keeps every register but a0 and sp */
    .globl start_thread
start_thread:
#ifdef __riscv_32e
    li      t0, 220             /* clone */
#else
    li      a7, 220
#endif
    ecall
    beqz    a0, 1f
    ret
1:  mv      a0, a3
    jr      a2

    .section .note.GNU-stack, "", @progbits
