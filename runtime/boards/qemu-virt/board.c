/* QEMU's virt machine. The link runs over semihosting, on QEMU's standard input and output: the emulated UART is
 * twenty thousand times slower. */
#include "link/board.h"

#include "link/harts.h"
#include "link/protocol.h"
#include "link/vlen.h"

#define UART_DATA (*(volatile uint8_t*)0x10000000)
#define FINISHER (*(volatile uint32_t*)0x100000)

enum { SYS_OPEN = 1, SYS_WRITE = 5, SYS_READ = 6 };
enum { OPEN_TO_READ = 0, OPEN_TO_WRITE = 4 };

intptr_t semihosting_call(int operation, const uintptr_t* arguments);

static struct {
  intptr_t input;
  intptr_t output;
  int open;
} console;

static intptr_t open_console(uintptr_t mode) {
  const uintptr_t arguments[] = {(uintptr_t) ":tt", mode, 3};
  return semihosting_call(SYS_OPEN, arguments);
}

static void transfer(int operation, intptr_t handle, uintptr_t bytes, size_t size) {
  while (size > 0) {
    const uintptr_t arguments[] = {(uintptr_t)handle, bytes, size};
    const size_t left = (size_t)semihosting_call(operation, arguments);
    if (left >= size) board_exit(1);
    bytes += size - left;
    size = left;
  }
}

void board_receive(void* bytes, size_t size) { transfer(SYS_READ, console.input, (uintptr_t)bytes, size); }
void board_send(const void* bytes, size_t size) { transfer(SYS_WRITE, console.output, (uintptr_t)bytes, size); }

uint64_t board_instructions(void) {
  uintptr_t low = 0;
#if __riscv_xlen == 64
  __asm__ volatile("csrr %0, minstret" : "=r"(low));
  return low;
#else
  uint32_t high = 0;
  uint32_t again = 0;
  do { /* NOLINT(bugprone-infinite-loop): the assembly sets both */
    __asm__ volatile("csrr %0, minstreth\n csrr %1, minstret\n csrr %2, minstreth"
                     : "=r"(high), "=r"(low), "=r"(again));
  } while (high != again);
  return (uint64_t)high << 32 | low;
#endif
}

#if MODEL_HARTS > 1
#define SOFTWARE_INTERRUPTS ((volatile uint32_t*)0x2000000)

/* start.S reads these. */
volatile struct {
  uint64_t stack_top;
  uint64_t entry;
} hart_launches[MODEL_HARTS];

/* Devices too, as the interrupts are one. */
static void fence_all(void) { __asm__ volatile("fence" : : : "memory"); }

void board_start_hart(unsigned hart, void* stack_top, void (*entry)(unsigned)) {
  hart_launches[hart].stack_top = (uintptr_t)stack_top;
  fence_all();
  hart_launches[hart].entry = (uintptr_t)entry;
  fence_all();
  SOFTWARE_INTERRUPTS[hart] = 1;
}

/* A hart that spun would take the host's core from the one that it waits for. */
void model_hart_wait(const volatile uint32_t* word, uint32_t seen) {
  uintptr_t hart = 0;
  __asm__ volatile("csrr %0, mhartid" : "=r"(hart));
  SOFTWARE_INTERRUPTS[hart] = 0;
  fence_all();
  if (*word == seen) __asm__ volatile("wfi");
}

void model_hart_wake(const volatile uint32_t* word) {
  (void)word;
  fence_all();
  for (unsigned hart = 0; hart < MODEL_HARTS; ++hart) SOFTWARE_INTERRUPTS[hart] = 1;
}
#endif

void board_exit(int status) {
  FINISHER = status == 0 ? 0x5555 : 0x3333 + ((uint32_t)status << 16);
  for (;;) {
  }
}

static void print_on_uart(const char* text) {
  while (*text != 0) UART_DATA = *text++;
}

void board_start(void) {
  static uint32_t room[LINK_MEMORY_BYTES / 4] __attribute__((aligned(LINK_GUARD_BYTES)));
  if (core_is_narrow()) {
    print_on_uart("error: " NARROW_CORE_PROBLEM "; give QEMU that vlen, or compile with the core's own in --march\n");
    board_exit(1);
  }
  console.input = open_console(OPEN_TO_READ);
  console.output = open_console(OPEN_TO_WRITE);
  console.open = 1;
  link_serve(room);
}

void board_trap(uintptr_t cause, uintptr_t address, uintptr_t value) {
  if (console.open) {
    const struct link_reply reply = {LINK_TRAPPED, (int32_t)cause, {address, value}};
    console.open = 0;
    board_send(&reply, sizeof reply);
  } else {
    /* Without semihosting the first call traps. */
    print_on_uart("This firmware takes its inputs from `onnx2rv run`.\n");
  }
  board_exit(1);
}
