/* Memory-mapped registers and CSRs, for a board's source file. */
#ifndef ONNX2RV_REGISTERS_H
#define ONNX2RV_REGISTERS_H

#include <stdint.h>

#define REGISTER(address) (*(volatile uint32_t*)(uintptr_t)(address))
#define BIT(position) (1u << (position))

/* Marks a function that runs from RAM, because it changes how the flash is read. What it calls is compiled into it. It
 * must not use tables, strings or libgcc, which stay in flash. */
#define RUNS_FROM_RAM __attribute__((section(".ram_code"), noipa, flatten))

/* `csr` is a name or a number. */
#define WRITE_CSR(csr, value) __asm__ volatile("csrw " #csr ", %0" : : "r"((uintptr_t)(value)))
#define READ_CSR(csr)                                  \
  __extension__({                                      \
    uintptr_t value_ = 0;                              \
    __asm__ volatile("csrr %0, " #csr : "=r"(value_)); \
    value_;                                            \
  })

/* Joins the halves of a counter that may carry between the reads. */
#define READ_HALVES(high, low)     \
  __extension__({                  \
    uint32_t high_ = 0;            \
    uint32_t low_ = 0;             \
    do {                           \
      high_ = (high);              \
      low_ = (low);                \
    } while (high_ != (high));     \
    (uint64_t) high_ << 32 | low_; \
  })

#if __riscv_xlen == 64
static inline uint64_t read_mcycle(void) { return READ_CSR(mcycle); }
static inline uint64_t read_minstret(void) { return READ_CSR(minstret); }
#else
static inline uint64_t read_mcycle(void) { return READ_HALVES(READ_CSR(mcycleh), READ_CSR(mcycle)); }
static inline uint64_t read_minstret(void) { return READ_HALVES(READ_CSR(minstreth), READ_CSR(minstret)); }
#endif

/* Sets the bits of `mask` to those of `value`, and leaves the others. */
static inline void set_field(uintptr_t address, uint32_t mask, uint32_t value) {
  REGISTER(address) = (REGISTER(address) & ~mask) | value;
}

static inline void await_field(uintptr_t address, uint32_t mask, uint32_t value) {
  while ((REGISTER(address) & mask) != value) {
  }
}

static inline void await_bits(uintptr_t address, uint32_t bits) { await_field(address, bits, bits); }

#endif
