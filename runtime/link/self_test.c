/* A firmware that needs no host: it runs one embedded sample, and prints the verdict as text, over and over. */
#include <stddef.h>

#include "link/harts.h"
#include "link/regions.h"
#include "link/uart_board.h"
#include "link/vlen.h"
#include "model.h" /* generated: gives the model's library the names below, whatever its --name */

enum element_kind { UNSIGNED, SIGNED, FIXED_POINT, REAL };

/* Bytes that are put into the arena before the run, or that must be there after it. */
struct span {
  uint32_t offset;
  uint32_t size;
  const uint8_t* bytes;
};

struct output {
  const char* name;
  uint8_t kind;
  uint8_t element_size;
  /* The largest error that passes: a count of steps, or the bits of a SELF_TEST_REAL. */
  uint64_t allowed;
  /* Each list ends with a span without bytes. The lengths, where the run decides them, must match exactly. */
  const struct span* lengths;
  const struct span* values;
};

/* Generated: `inputs`, `outputs`, SELF_TEST_SUBJECT, and SELF_TEST_REAL if an output holds floats. */
#include "self_test_data.h"

static uint8_t arena[MODEL_ARENA_SIZE] __attribute__((aligned(16)));

static void print(const char* text) {
  while (*text != 0) board_put((uint8_t)*text++);
}

/* Returns the remainder. libgcc's 64-bit division would take a tenth of the smallest board's flash. */
static uint32_t divide(uint64_t* number, uint32_t divisor) {
  uint32_t remainder = 0;
  for (int bit = 0; bit < 64; ++bit) {
    remainder = remainder << 1 | (uint32_t)(*number >> 63);
    *number <<= 1;
    if (remainder >= divisor) {
      remainder -= divisor;
      *number |= 1;
    }
  }
  return remainder;
}

static void print_number(uint64_t number, uint32_t base) {
  char digits[20];
  size_t count = 0;
  do {
    digits[count++] = "0123456789abcdef"[divide(&number, base)];
  } while (number != 0);
  while (count > 0) board_put((uint8_t)digits[--count]);
}

static void print_ratio(uint64_t number, uint32_t divisor, int decimals) {
  uint32_t remainder = divide(&number, divisor);
  print_number(number, 10);
  print(".");
  while (decimals-- > 0) {
    number = (uint32_t)(remainder * 10);
    remainder = divide(&number, divisor);
    print_number(number, 10);
  }
}

/* With the sign bit flipped, signed elements have the order and the distances of unsigned ones. */
static uint64_t load(const uint8_t* bytes, size_t size, uint8_t sign_bit) {
  uint64_t bits = bytes[--size] ^ sign_bit;
  while (size > 0) bits = bits << 8 | bytes[--size];
  return bits;
}

#ifdef SELF_TEST_REAL
/* Reals that are not negative have the order of their bits, so errors of every kind compare as integers. */
union real {
  uint64_t bits;
  SELF_TEST_REAL value;
  float narrow;
};

static SELF_TEST_REAL load_real(const uint8_t* bytes, size_t size) {
  const union real element = {load(bytes, size, 0)};
  return size == sizeof(float) ? element.narrow : element.value;
}

/* Zero where both are NaN or the same infinity, and infinite where only one of them is. */
static uint64_t real_error(SELF_TEST_REAL actual, SELF_TEST_REAL expected) {
  union real error = {0};
  if (actual == expected || (__builtin_isnan(actual) && __builtin_isnan(expected))) return 0;
  error.value = actual > expected ? actual - expected : expected - actual;
  if (__builtin_isnan(error.value)) error.value = __builtin_inff();
  return error.bits;
}

static void print_real(uint64_t bits) {
  SELF_TEST_REAL value = (union real){bits}.value;
  if (bits == 0 || __builtin_isinf(value)) {
    print(bits == 0 ? "0" : "inf");
    return;
  }
  int exponent = 0;
  for (; value >= 10; ++exponent) value /= 10;
  for (; value < 1; --exponent) value *= 10;
  print_ratio((uint32_t)(value * 100), 100, 2);
  print(exponent < 0 ? "e-" : "e");
  print_number((uint32_t)(exponent < 0 ? -exponent : exponent), 10);
}
#endif

static uint64_t error_of(const struct output* output, const uint8_t* actual, const uint8_t* expected) {
  const size_t size = output->element_size;
#ifdef SELF_TEST_REAL
  if (output->kind == REAL) return real_error(load_real(actual, size), load_real(expected, size));
#endif
  const uint8_t sign_bit = output->kind == UNSIGNED ? 0 : 0x80;
  const uint64_t got = load(actual, size, sign_bit);
  const uint64_t wanted = load(expected, size, sign_bit);
  return got > wanted ? got - wanted : wanted - got;
}

static void print_error(const struct output* output, uint64_t error) {
  switch (output->kind) {
#ifdef SELF_TEST_REAL
    case REAL: print_real(error); break;
#endif
    case FIXED_POINT: print_ratio(error, SELF_TEST_FIXED_ONE, 6); break;
    default: print_number(error, 10);
  }
}

static int has_expected_shape(const struct output* output) {
  for (const struct span* length = output->lengths; length->bytes != NULL; ++length) {
    if (load(arena + length->offset, length->size, 0) != load(length->bytes, length->size, 0)) return 0;
  }
  return 1;
}

/* Prints a line, and returns whether the output passes. */
static int check(const struct output* output) {
  print("  \"");
  print(output->name);
  if (!has_expected_shape(output)) {
    print("\": not the expected shape\r\n");
    return 0;
  }
  uint64_t largest = 0;
  for (const struct span* row = output->values; row->bytes != NULL; ++row) {
    for (uint32_t at = 0; at < row->size; at += output->element_size) {
      const uint64_t error = error_of(output, model_bytes(arena, row->offset + at, 1), row->bytes + at);
      if (error > largest) largest = error;
    }
  }
  print("\": largest error ");
  print_error(output, largest);
  print(" (allowed ");
  print_error(output, output->allowed);
  print(")\r\n");
  return largest <= output->allowed;
}

/* Out of line, so that the printing's stack does not come on top of the model's. */
__attribute__((noinline)) static int infer(uint64_t* cycles) {
  /* Junk, so that the last round's outputs cannot pass for this one's. */
  for (size_t index = 0; index < sizeof arena; ++index) arena[index] = 0x7b;
  model_start(arena);
  for (const struct span* input = inputs; input->bytes != NULL; ++input) {
    for (uint32_t at = 0; at < input->size; ++at) *model_bytes(arena, input->offset + at, 1) = input->bytes[at];
  }
  *cycles = board_cycles();
  const int status = harts_run(arena);
  harts_join();
  *cycles = (board_cycles() - *cycles) & (UINT64_MAX >> (64 - BOARD_CYCLE_BITS));
  return status;
}

__attribute__((noinline)) static void report(int status, uint64_t cycles) {
  int passed = status >= 0;
  if (status < 0) {
    print("  the model failed with status -");
    print_number((uint32_t)-status, 10);
    if (MODEL_VLEN > 0 && status == STATUS_NARROW_CORE)
      print(": " NARROW_CORE_PROBLEM "; compile with the core's own VLEN in --march");
    print("\r\n");
  } else {
    if (status > 0) print("  a Q16.16 value saturated\r\n");
    for (size_t index = 0; index < sizeof outputs / sizeof *outputs; ++index) passed &= check(&outputs[index]);
  }
  print(passed ? "PASS: " : "FAIL: ");
  print_number(cycles, 10);
  print(" cycles, ");
  print_ratio(cycles, BOARD_CLOCK_HZ / 1000, 3);
  print(" ms\r\n");
}

/* A second or two. It does not rely on the cycle counter, which a new board's file may have got wrong. */
static void rest(void) {
  for (uint32_t turn = 0; turn < BOARD_CLOCK_HZ / 2; ++turn) __asm__ volatile("");
}

void firmware_main(void) {
  harts_start();
  for (;; rest()) {
    print("\r\nonnx2rv self-test: " SELF_TEST_SUBJECT "\r\n");
    uint64_t cycles = 0;
    const int status = infer(&cycles);
    report(status, cycles);
  }
}

void firmware_trap(uintptr_t cause, uintptr_t address, uintptr_t value) {
  for (;; rest()) {
    print("\r\nFAIL: the self-test trapped with mcause ");
    print_number(cause, 10);
    print(" at pc 0x");
    print_number(address, 16);
    print(", mtval 0x");
    print_number(value, 16);
    print("\r\n");
  }
}
