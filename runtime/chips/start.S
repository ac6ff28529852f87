/* The start-up of every chip. A boot ROM's header, where there is one, comes before it in the section .boot. */
    .file "start.S"
    .section .text.start, "ax", @progbits
    .globl _start
    .weak debugger_entry        /* the ELF's entry, which a board may define for itself */
debugger_entry:
_start:
    /* Some chips start in an alias of the flash, where addresses relative to pc would be wrong. */
#if __riscv_xlen == 32
    .option push
    .option norelax
    lui     t0, %hi(linked)
    jr      %lo(linked)(t0)
    .option pop
#endif
linked:
    csrci   mstatus, 8          /* no interrupts, whatever a boot loader has left */
    la      sp, __stack_top
    la      t0, trap
    csrw    mtvec, t0
#ifdef __riscv_flen
    li      t0, 0x2000          /* mstatus.FS */
    csrs    mstatus, t0
    csrw    fcsr, zero
#endif
#ifdef __riscv_vector
    li      t0, 0x200           /* mstatus.VS */
    csrs    mstatus, t0
#endif

    la      a2, __data_end
    jal     copy_to_ram

    la      a2, __bss_end
    j       2f
1:  sw      zero, 0(a0)
    addi    a0, a0, 4
2:  bltu    a0, a2, 1b

    call    board_init
    tail    firmware_main

/* Copies the RAM's code and then its data from flash, up to the address in a2. It leaves in a0 where it stopped. */
    .globl copy_to_ram
copy_to_ram:
    la      a0, __data_start
    la      a1, __data_image
    j       2f
1:  lw      t0, 0(a1)
    sw      t0, 0(a0)
    addi    a0, a0, 4
    addi    a1, a1, 4
2:  bltu    a0, a2, 1b

    /* The smallest cores trap on fence.i, so only a firmware with code in RAM runs it. */
    .weak __ram_code_size       /* a board's own linker script need not define it */
    lui     a1, %hi(__ram_code_size)
    addi    a1, a1, %lo(__ram_code_size)
    beqz    a1, 1f
    .option push
    .option arch, +zifencei
    fence.i
    .option pop
1:  ret

    .section .trap, "ax", @progbits
trap:
    la      sp, __stack_top
    csrr    a0, mcause
    csrr    a1, mepc
    csrr    a2, mtval
    tail    firmware_trap
