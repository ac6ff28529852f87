/* The main loop of a keyword spotter. Its microphone is standard input, as 16-bit samples at 16 kHz. In a firmware,
 * `listen` waits for the next half of a DMA buffer, and `announce` does what the word asks for. */
#include <stdio.h>

#include "net.h"

/* The model's last class is any other sound. */
static const char* const keywords[] = {"yes", "no", "stop", "left"};
#define KEYWORD_COUNT 4
#define NO_KEYWORD (-1)
#define SAMPLE_RATE 16000
/* A word that is only partly inside the window can pass for another, so it must be heard in several hops running. */
#define HOPS_TO_BE_SURE 10

static uint8_t arena[NET_ARENA_SIZE] __attribute__((aligned(NET_ARENA_ALIGN)));

static int listen(int16_t* samples) { return fread(samples, sizeof *samples, NET_STREAM_HOP, stdin) == NET_STREAM_HOP; }

static void announce(const char* keyword, long milliseconds) {
  printf("%s at %ld ms\n", keyword, milliseconds);
  fflush(stdout);
}

static int keyword_in(const float* scores) {
  for (int keyword = 0; keyword < KEYWORD_COUNT; ++keyword) {
    if (scores[keyword] > 0.8f) return keyword;
  }
  return NO_KEYWORD;
}

int main(void) {
  int heard = NO_KEYWORD;
  long hops_running = 0;
  net_reset(arena);
  for (long hop = 1; listen(net_input_0(arena)); ++hop) {
    if (net_run(arena) < 0) return 1;
    const int keyword = keyword_in(net_output_0(arena));
    hops_running = keyword == heard ? hops_running + 1 : 1;
    heard = keyword;
    if (heard != NO_KEYWORD && hops_running == HOPS_TO_BE_SURE)
      announce(keywords[heard], hop * (NET_STREAM_HOP * 1000L / SAMPLE_RATE));
  }
  return 0;
}
