/* The firmware's main loop. It also watches each run: how much stack it took, and whether it kept to its arena. */
#include "link/board.h"
#include "link/harts.h"
#include "link/protocol.h"
#include "link/regions.h"
#include "model.h" /* generated: gives the model's library the names below, whatever its --name */

#define GUARD_WORDS (LINK_GUARD_BYTES / 4)
#define STACK_WATCH_WORDS ((MODEL_STACK_SIZE + 256) / 4)
/* A NaN as a float, and large as anything else, so that reading what was never written shows. */
#define PAINT 0x7fc5a5a5u

static struct {
  uint32_t before[GUARD_WORDS];
  uint32_t arena[MODEL_ARENA_SIZE / 4];
  uint32_t after[GUARD_WORDS];
} * memory;

static void paint(volatile uint32_t* words, size_t count) {
  for (size_t index = 0; index < count; ++index) words[index] = PAINT;
}

static int guards_hold(void) {
  for (size_t index = 0; index < GUARD_WORDS; ++index) {
    if (memory->before[index] != PAINT || memory->after[index] != PAINT) return 0;
  }
  return 1;
}

static int run_nothing(void* arena) {
  (void)arena;
  return 0;
}

__attribute__((noipa)) static struct link_reply measure(int (*function)(void*)) {
  volatile uint32_t* top = 0;
  __asm__ volatile("mv %0, sp" : "=r"(top));
  const uint64_t started = board_instructions();
  volatile uint32_t* deepest = top - STACK_WATCH_WORDS;
  for (volatile uint32_t* word = deepest; word != top; ++word) *word = PAINT;
  const int status = function(memory->arena);
  /* The search takes the same instructions however deep the stack went, so it cancels out like the painting. */
  uintptr_t untouched = 0;
  uintptr_t clean = 1;
  for (volatile uint32_t* word = deepest; word != top; ++word) {
    clean &= *word == PAINT;
    untouched += clean;
  }
  const uint64_t count = board_instructions() - started;
  return (struct link_reply){LINK_DONE, status, {count, (STACK_WATCH_WORDS - untouched) * 4}};
}

static struct link_reply run(int (*function)(void*)) {
  const uint64_t own_instructions = 2; /* of run_nothing */
  const uint64_t overhead = measure(run_nothing).values[0] - own_instructions;
  struct link_reply reply = measure(function);
  harts_join();
  if (reply.values[0] != 0) reply.values[0] -= overhead;
  if (!guards_hold()) reply.outcome = LINK_OVERRAN;
  return reply;
}

void link_serve(void* room) {
  memory = room;
  struct link_reply reply = {LINK_DONE, 0, {0, 0}};
  paint(memory->before, sizeof *memory / 4);
  harts_start();
  board_send(&reply, sizeof reply);
  for (;;) {
    struct link_request request;
    board_receive(&request, sizeof request);
    const int inside = request.offset <= MODEL_ARENA_SIZE && request.size <= MODEL_ARENA_SIZE - request.offset;
    uint8_t* const bytes = (uint8_t*)memory->arena + (inside ? request.offset : 0);
    reply = (struct link_reply){LINK_DONE, 0, {0, 0}};
    switch (inside ? request.command : 0) {
      case LINK_RESET: model_start(memory->arena); break;
      case LINK_WRITE: board_receive(bytes, request.size); break;
      case LINK_RUN: reply = run(harts_run); break;
      case LINK_STEP: reply = run(model_step); break;
      case LINK_READ: break;
      case LINK_EXIT: board_exit(0);
      default: reply.outcome = LINK_REFUSED;
    }
    board_send(&reply, sizeof reply);
    if (inside && request.command == LINK_READ) board_send(bytes, request.size);
  }
}
