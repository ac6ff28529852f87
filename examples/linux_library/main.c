/* A model's library in an ordinary Linux program, on one thread or several. It reads input 0 from standard input as raw
 * floats, for as many samples as come, and prints output 0 of each on a line. docs/guides/linux.md says how to build
 * it. */
#define _POSIX_C_SOURCE 200112L
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "net.h"

static void* arena;

static void* run_hart(void* hart) {
  net_run_hart(arena, (unsigned)(uintptr_t)hart);
  return NULL;
}

static void give_up(const char* problem) {
  fprintf(stderr, "error: %s\n", problem);
  exit(1);
}

/* This thread is hart 0. Without --harts there are no others. */
static int infer(void) {
  pthread_t threads[NET_HARTS];
  for (uintptr_t hart = 1; hart < NET_HARTS; ++hart) {
    if (pthread_create(&threads[hart], NULL, run_hart, (void*)hart) != 0) give_up("cannot start a thread");
  }
  const int status = net_run_hart(arena, 0);
  for (unsigned hart = 1; hart < NET_HARTS; ++hart) pthread_join(threads[hart], NULL);
  return status;
}

int main(void) {
  static float sample[NET_INPUT_0_SIZE];
  if (posix_memalign(&arena, NET_ARENA_ALIGN, NET_ARENA_SIZE) != 0) give_up("no memory for the arena");
  net_reset(arena);
  for (size_t got; (got = fread(sample, 1, sizeof sample, stdin)) > 0;) {
    if (got < sizeof sample) give_up("the last sample is cut short");
    for (size_t index = 0; index < NET_INPUT_0_SIZE; ++index)
      net_input_0(arena)[index] = net_input_0_from_float(sample[index]);
    if (infer() < 0) give_up("the model failed; check the input data");
    for (size_t index = 0; index < NET_OUTPUT_0_SIZE; ++index)
      printf("%.9g%c", net_output_0_to_float(net_output_0(arena)[index]), index + 1 < NET_OUTPUT_0_SIZE ? ' ' : '\n');
  }
  free(arena);
  return 0;
}
