/* Direct boot: finding these two words at the start of flash, the ROM maps the flash and jumps past them. */
    .file "boot.S"
    .section .boot, "ax", @progbits
    .word   0xaedb041d, 0xaedb041d

/* The ROM's routines need its data at the top of RAM, which a large model may take. So the chip is set up first, on the
 * ROM's stack, and with only the board's own code copied to RAM. */
    .globl debugger_entry
debugger_entry:
    csrci   mstatus, 8
    li      sp, 0x3fcde710
    la      a2, __board_code_end
    call    copy_to_ram
    call    set_up_chip
    j       _start

/* The instruction bus sees the RAM this much higher than the data bus does. */
    .globl __ram_code_offset
    .set __ram_code_offset, 0x700000
