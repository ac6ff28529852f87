/* Weights stay in flash. So does code, except for the section .ram_code and for objects whose names end in .ram.o.
 * The compiler defines the symbols that describe the board, and checks the sizes itself, so that it can say by how much
 * a model is too large. */
ENTRY(debugger_entry)
PHDRS {
  code PT_LOAD FLAGS(5);
  constants PT_LOAD FLAGS(4);
  ram_code PT_LOAD FLAGS(5);
  room PT_LOAD FLAGS(6);
  data PT_LOAD FLAGS(6);
  zeros PT_LOAD FLAGS(6);
}
/* Some chips fetch instructions through a second window onto the same RAM. Their boards define the distance to it. */
PROVIDE(__ram_code_offset = 0);
SECTIONS {
  .text __flash_origin : {
    KEEP(*(.boot))
    KEEP(*(.text.start))
    *firmware.o(.text .text.*)
    . = ALIGN(__trap_alignment);
    *(.trap)
    EXCLUDE_FILE(*.ram.o) *(.text .text.*)
    . = ALIGN(64);
  } :code

  /* Some chips read constants through a second window onto the same flash. */
  .rodata __constants_origin + SIZEOF(.text) : AT(__flash_origin + SIZEOF(.text)) {
    *(.srodata .srodata.* .rodata .rodata.*)
    . = ALIGN(8);
  } :constants
  __data_image = .;

  /* In flash and in RAM this lies just before .data, so that one loop copies both. */
  .ram_code __ram_origin + __ram_code_offset : AT(LOADADDR(.rodata) + SIZEOF(.rodata)) {
    *(.ram_code)
    __board_code_end = ABSOLUTE(.) - __ram_code_offset;
    *.ram.o(.text .text.*)
    . = ALIGN(4);
  } :ram_code
  __ram_code_size = SIZEOF(.ram_code);

  /* The RAM in use is measured by the writable sections, so this one stands for the code. */
  .ram_code_room __ram_origin (NOLOAD) : AT(__ram_origin) { . += SIZEOF(.ram_code); } :room
  __data_start = __ram_origin;

  .data __ram_origin + SIZEOF(.ram_code) : AT(LOADADDR(.ram_code) + SIZEOF(.ram_code)) {
    *(.sdata .sdata.* .data .data.*)
    . = ALIGN(8);
    __data_end = .;
  } :data
  .bss (NOLOAD) : AT(ADDR(.bss)) { *(.sbss .sbss.* .bss .bss.* COMMON) . = ALIGN(4); __bss_end = .; } :zeros

  /* This only accounts for the least stack. The stack starts at the end of RAM, and has all that is left. */
  .stack (NOLOAD) : ALIGN(16) { . += __stack_size; } :zeros
  __stack_top = (__ram_origin + __ram_size) & ~15;

  /DISCARD/ : { *(.eh_frame .comment) }
}
