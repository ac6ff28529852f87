/* The image starts at address 0 of the harness's memory, and every core starts at 0x80. */
ENTRY(start)
SECTIONS {
  .start 0 : { . = 0x80; KEEP(*(.text.start)) }
  .text : { *(.text .text.*) }
  .rodata : { *(.srodata .srodata.* .rodata .rodata.*) }
  . = 1M;
  .data : { *(.sdata .sdata.* .data .data.*) }
  .bss : { *(.sbss .sbss.* .bss .bss.* COMMON) }
  stack_top = 2M;
}
