/* The ROM looks for this block in the first 4 KiB, switches to the RISC-V cores, and enters at the image's first byte. */
    .file "boot.S"
    .section .boot, "ax", @progbits
    .option norelax
    .option norvc
    j       _start
    .word   0xffffded3          /* a block starts */
    .word   0x11010142          /* IMAGE_TYPE: an executable for RISC-V on the RP2350 */
    .word   0x000001ff          /* the last item: the others take one word */
    .word   0                   /* the distance to the next block: this is the only one */
    .word   0xab123579          /* the block ends */

/* A debugger that has written the flash leaves it in single-bit reads. Like the Pico SDK, we then start the ROM again,
 * which finds the fastest reads that work and enters the image as after a reset. */
    .text
    .globl debugger_entry
debugger_entry:
    csrci   mstatus, 8
    li      t0, 0x7dfc
    jr      t0

/* The ROM sends core 1 here, on a stack that holds the function to call. */
    .globl second_core_start
second_core_start:
    lw      t0, 0(sp)
    li      a0, 1
    jr      t0

/* Only core 0 talks to the host, which reports a trap here as a run that never ends. */
    .balign 4
    .globl second_core_trap
second_core_trap:
    j       second_core_trap
