/* Linux, by its system calls. With --host-link, the link runs over standard input and output. */
#include "link/board.h"

#include "link/harts.h"
#include "system_call.h"

static void transfer(long number, long descriptor, uintptr_t bytes, size_t size) {
  while (size > 0) {
    const long moved = system_call(number, descriptor, (long)bytes, (long)size, 0, 0);
    if (moved <= 0) board_exit(1);
    bytes += (size_t)moved;
    size -= (size_t)moved;
  }
}

void board_receive(void* bytes, size_t size) { transfer(SYS_READ, STANDARD_INPUT, (uintptr_t)bytes, size); }
void board_send(const void* bytes, size_t size) { transfer(SYS_WRITE, STANDARD_OUTPUT, (uintptr_t)bytes, size); }

/* minstret means nothing under qemu-user. A plugin counts instead, and stores its count in this file as we ask. */
uint64_t board_instructions(void) {
  enum { COUNTER = 3 };
  uint64_t count = 0;
  system_call(SYS_PREAD, COUNTER, (long)&count, sizeof count, 0, 0);
  return count;
}

void board_exit(int status) {
  for (;;) system_call(SYS_EXIT_GROUP, status, 0, 0, 0, 0);
}

__attribute__((noreturn)) static void give_up(const char* problem, size_t length) {
  transfer(SYS_WRITE, STANDARD_ERROR, (uintptr_t)problem, length);
  board_exit(1);
}

#if MODEL_HARTS > 1
/* Shared memory, file system, descriptors, signal handlers and semaphores, in one group of threads. */
enum { THREAD_FLAGS = 0x50f00 };
enum { FUTEX_WAIT_PRIVATE = 128, FUTEX_WAKE_PRIVATE = 129 };
/* The others are mostly about to arrive, and a sleep takes microseconds. */
enum { SPINS_BEFORE_SLEEP = 2000 };

long start_thread(long flags, void* stack_top, void (*entry)(unsigned), unsigned hart);

void board_start_hart(unsigned hart, void* stack_top, void (*entry)(unsigned)) {
  static const char problem[] = "error: Linux refuses to start a thread; compile with fewer --harts\n";
  if (start_thread(THREAD_FLAGS, stack_top, entry, hart) <= 0) give_up(problem, sizeof problem - 1);
}

void model_hart_wait(const volatile uint32_t* word, uint32_t seen) {
  for (int spin = 0; spin < SPINS_BEFORE_SLEEP; ++spin) {
    if (*word != seen) return;
  }
  system_call(SYS_FUTEX, (long)word, FUTEX_WAIT_PRIVATE, (int32_t)seen, 0, 0);
}

void model_hart_wake(const volatile uint32_t* word) {
  system_call(SYS_FUTEX, (long)word, FUTEX_WAKE_PRIVATE, MODEL_HARTS, 0, 0);
}
#endif

/* The folder program/, which a firmware that only `onnx2rv run` will see goes without. */
int program_main(int count, char** arguments);

void board_start(uintptr_t* stack) {
  static const char problem[] = "error: Linux refuses the memory for the model's arena\n";
  const int count = (int)stack[0];
  char** const arguments = (char**)(stack + 1);
  if (MODEL_STANDS_ALONE && !(count == 2 && same_text(arguments[1], "--host-link")))
    board_exit(program_main(count, arguments));
  void* const memory = map_memory(LINK_MEMORY_BYTES);
  if (!memory) give_up(problem, sizeof problem - 1);
  link_serve(memory);
}
