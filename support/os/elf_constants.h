// The names that the ELF specification and the RISC-V psABI give their numbers, such as SHT_SYMTAB and
// R_RISCV_CALL_PLT.
#pragma once

#include <elf.h>  // IWYU pragma: export
