/* Linux's system calls, with no C library in between. */
#ifndef ONNX2RV_SYSTEM_CALL_H
#define ONNX2RV_SYSTEM_CALL_H

#include <stddef.h>
#include <stdint.h>

enum {
  SYS_MKDIRAT = 34,
  SYS_UNLINKAT = 35,
  SYS_FACCESSAT = 48,
  SYS_OPENAT = 56,
  SYS_CLOSE = 57,
  SYS_READ = 63,
  SYS_WRITE = 64,
  SYS_PREAD = 67,
  SYS_EXIT_GROUP = 94,
  SYS_RT_SIGACTION = 134,
  SYS_GETPID = 172,
  SYS_MUNMAP = 215,
  SYS_MREMAP = 216,
  SYS_MMAP = 222,
  SYS_RENAMEAT2 = 276,
  /* RV32 has only the calls with 64-bit times. */
  SYS_CLOCK_GETTIME = __riscv_xlen == 32 ? 403 : 113,
  SYS_FUTEX = __riscv_xlen == 32 ? 422 : 98,
};
enum { STANDARD_INPUT, STANDARD_OUTPUT, STANDARD_ERROR };

/* Returns the result, or minus an errno. Inline, so that a sleep is counted as part of the function that waits. */
__attribute__((always_inline)) static inline long system_call(long number, long first, long second, long third,
                                                              long fourth, long fifth) {
  register long a0 __asm__("a0") = first, a1 __asm__("a1") = second, a2 __asm__("a2") = third;
  register long a3 __asm__("a3") = fourth, a4 __asm__("a4") = fifth, a5 __asm__("a5") = 0;
#ifdef __riscv_32e
  register long call __asm__("t0") = number;
#else
  register long call __asm__("a7") = number;
#endif
  __asm__ volatile("ecall" : "+r"(a0) : "r"(a1), "r"(a2), "r"(a3), "r"(a4), "r"(a5), "r"(call) : "memory");
  return a0;
}

static inline void* address_or_null(long result) { return result < 0 && result > -4096 ? NULL : (void*)result; }

/* Pages of zeros, or null. Unlike a static array, they may be gigabytes without putting other data out of reach. */
static inline void* map_memory(size_t size) {
  enum { READ_AND_WRITE = 3, PRIVATE_AND_ANONYMOUS = 0x22 };
  return address_or_null(system_call(SYS_MMAP, 0, (long)size, READ_AND_WRITE, PRIVATE_AND_ANONYMOUS, -1));
}

static inline int same_text(const char* a, const char* b) {
  while (*a != 0 && *a == *b) ++a, ++b;
  return *a == *b;
}

#endif
