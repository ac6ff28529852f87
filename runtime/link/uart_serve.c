/* A board's main loop: answers the host over the UART. Tensors go straight between the wire and the arena.
 *
 * A damaged request gets no reply, and the host sends it again. */
#include <stddef.h>

#include "link/harts.h"
#include "link/regions.h"
#include "link/uart_board.h"
#include "link/uart_protocol.h"
#include "model.h" /* generated: gives the model's library the names below, whatever its --name */

#define GUARD_WORDS 4
#define STACK_WATCH_WORDS (MODEL_STACK_SIZE / 4 + 4)
/* A NaN as a float, and large as anything else, so that reading what was never written shows. */
#define PAINT 0x7fc5a5a5u

static struct {
  uint32_t before[GUARD_WORDS];
  uint32_t arena[MODEL_ARENA_SIZE / 4];
  uint32_t after[GUARD_WORDS];
} memory __attribute__((aligned(16)));

/* The last request that was carried out, and its reply. Start-up clears it, which is how a restart shows. */
static struct {
  union {
    struct uart_identity identity;
    struct uart_measurement measurement;
    struct uart_trap trap;
  } data;
  uint32_t sequence;
  uint8_t greeted;
  uint8_t outcome;
  uint8_t size;
} last;

/* Of the frame that is coming in or going out. */
static uint32_t crc;
/* A UART_START has been read, and nothing of its frame yet. */
static uint8_t frame_started;

/* The next byte of the frame, or -1 once another frame has started. */
static int receive_byte(void) {
  int flip = 0;
  while (!frame_started) {
    const int byte = board_get();
    if (byte == UART_START) {
      frame_started = 1;
    } else if (byte == UART_ESCAPE) {
      flip = UART_ESCAPE_FLIP;
    } else if (byte >= 0) {
      return byte ^ flip;
    }
  }
  return -1;
}

/* Whether `size` bytes and their check came whole. Without a target they are only checked. */
static int receive_checked(uint8_t* target, size_t size) {
  for (size_t index = 0; index < size; ++index) {
    const int byte = receive_byte();
    if (byte < 0) return 0;
    if (target != NULL) target[index] = (uint8_t)byte;
    crc = uart_crc(crc, (uint8_t)byte);
  }
  for (int shift = 0; shift < 32; shift += 8) {
    if (receive_byte() != (uint8_t)(crc >> shift)) return 0;
  }
  return 1;
}

static void receive_header(struct uart_header* header) {
  do {
    while (!frame_started) receive_byte();
    frame_started = 0;
    crc = 0;
  } while (!receive_checked((uint8_t*)header, sizeof *header));
}

static void send_byte(uint8_t byte) {
  if (byte == UART_START || byte == UART_ESCAPE) {
    board_put(UART_ESCAPE);
    byte ^= UART_ESCAPE_FLIP;
  }
  board_put(byte);
}

static void send_checked(const uint8_t* bytes, size_t size) {
  for (size_t index = 0; index < size; ++index) {
    send_byte(bytes[index]);
    crc = uart_crc(crc, bytes[index]);
  }
  for (int shift = 0; shift < 32; shift += 8) send_byte((uint8_t)(crc >> shift));
}

static void send_reply(uint8_t outcome, uint32_t sequence, const void* data, uint16_t size) {
  const struct uart_header header = {outcome, UART_VERSION, size, sequence, 0};
  board_put(UART_START);
  crc = 0;
  send_checked((const uint8_t*)&header, sizeof header);
  send_checked(data, size);
}

static void send_last_reply(void) { send_reply(last.outcome, last.sequence, &last.data, last.size); }

static int run_nothing(void* arena) {
  (void)arena;
  return 0;
}

__attribute__((noipa)) static void measure(int (*function)(void*), struct uart_measurement* result) {
  volatile uint32_t* top = 0;
  __asm__ volatile("mv %0, sp" : "=r"(top));
  volatile uint32_t* word = top - STACK_WATCH_WORDS;
  for (size_t index = 0; index < STACK_WATCH_WORDS; ++index) word[index] = PAINT;
  result->instructions = board_instructions();
  result->cycles = board_cycles();
  result->status = function(memory.arena);
  result->cycles = (board_cycles() - result->cycles) & (UINT64_MAX >> (64 - BOARD_CYCLE_BITS));
  result->instructions = board_instructions() - result->instructions;
  while (word != top && *word == PAINT) ++word;
  result->stack_bytes = (uint32_t)(top - word) * 4;
}

static void run(int (*function)(void*)) {
  const uint32_t own_instructions = 2; /* of run_nothing */
  struct uart_measurement* const result = &last.data.measurement;
  measure(run_nothing, result);
  const uint32_t overhead = (uint32_t)result->instructions - own_instructions;
  const uint32_t counters_stack = result->stack_bytes;
  measure(function, result);
  harts_join();
  /* This hart's counter takes in its waiting, and nothing of the others' work. */
  if (MODEL_HARTS > 1) result->instructions = 0;
  /* An emulator that does not count exactly may give any figures, which must not turn negative. */
  if (result->instructions > overhead) result->instructions -= overhead;
  /* The board's own functions may go deeper than a small model does. */
  if (result->stack_bytes <= counters_stack) result->stack_bytes = 0;
  last.size = sizeof *result;
  for (size_t index = 0; index < GUARD_WORDS; ++index) {
    if (memory.before[index] != PAINT || memory.after[index] != PAINT) last.outcome = UART_OVERRAN;
  }
}

static void greet(void) {
  for (size_t index = 0; index < GUARD_WORDS; ++index) memory.before[index] = memory.after[index] = PAINT;
  last.greeted = 1;
  last.data.identity = (struct uart_identity){MODEL_ID, BOARD_CLOCK_HZ, BOARD_CYCLE_BITS};
  last.size = sizeof last.data.identity;
}

static void carry_out(uint8_t kind, uint32_t sequence) {
  last.sequence = sequence;
  last.outcome = UART_DONE;
  last.size = 0;
  switch (kind) {
    case UART_HELLO: greet(); break;
    case UART_RESET: model_start(memory.arena); break;
    case UART_RUN: run(harts_run); break;
    case UART_STEP: run(model_step); break;
    case UART_WRITE:
    case UART_READ: break;
    default: last.outcome = UART_REFUSED;
  }
}

static void answer(const struct uart_header* request) {
  uint8_t* const bytes = model_bytes(memory.arena, request->offset, request->size);
  const int inside = bytes != NULL;
  const int is_new = request->kind == UART_HELLO || (last.greeted && request->sequence == last.sequence + 1);
  const int is_repeat = last.greeted && request->sequence == last.sequence;
  /* The header has passed its own check, so damaged data can spoil only the range that the host will send again.
   * A repeat is not stored: the host may have its reply already, and would not mend it. */
  if (request->kind == UART_WRITE && !receive_checked(is_new ? bytes : NULL, request->size)) return;
  if (is_new) carry_out(inside ? request->kind : 0, request->sequence);

  if (!is_new && !is_repeat) {
    send_reply(UART_STRANGER, request->sequence, NULL, 0);
  } else if (request->kind == UART_READ && inside && last.outcome == UART_DONE) {
    send_reply(UART_DONE, request->sequence, bytes, request->size);
  } else {
    send_last_reply();
  }
}

__attribute__((noreturn)) static void serve(void) {
  harts_start();
  for (;;) {
    struct uart_header request;
    receive_header(&request);
    /* A line that echoes brings our own replies back. */
    if (request.kind < UART_DONE) answer(&request);
  }
}

void firmware_main(void) {
  for (size_t index = 0; index < MODEL_ARENA_SIZE / 4; ++index) memory.arena[index] = PAINT;
  serve();
}

/* The trap becomes the reply to the request that caused it, and the board stays ready for the next host. */
void firmware_trap(uintptr_t cause, uintptr_t address, uintptr_t value) {
  last.outcome = UART_TRAPPED;
  last.data.trap = (struct uart_trap){cause, address, value};
  last.size = sizeof last.data.trap;
  send_last_reply();
  serve();
}
