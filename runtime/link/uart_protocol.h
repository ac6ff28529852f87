/* The UART protocol, version 1: how `onnx2rv run --port` talks to a board. docs/reference/formats.md has the rules.
 *
 * A frame is UART_START, a header and a check; a write and every reply go on with `size` bytes and a second check.
 * A check is the CRC-32 of the header and the data before it. All fields are little-endian. Boards that were flashed
 * long ago speak this protocol, so it can be added to but never changed. */
#ifndef ONNX2RV_UART_PROTOCOL_H
#define ONNX2RV_UART_PROTOCOL_H

#include <stdint.h>

enum { UART_VERSION = 1 };

/* Within a frame, either of the first two is sent as UART_ESCAPE and then itself xor UART_ESCAPE_FLIP. So UART_START
 * always starts a frame, and neither end needs a timer to find its place again. */
enum { UART_START = 0x7e, UART_ESCAPE = 0x7d, UART_ESCAPE_FLIP = 0x20 };

enum uart_kind {
  UART_HELLO = 1, /* starts a conversation at any sequence number; the reply holds a uart_identity */
  UART_RESET = 2, /* calls net_reset */
  UART_WRITE = 3,
  UART_READ = 4,
  UART_RUN = 5,  /* calls net_run; the reply holds a uart_measurement */
  UART_STEP = 6, /* the same with net_step */

  UART_DONE = 0x80,     /* this and all above it are replies */
  UART_STRANGER = 0x81, /* the request is no part of a conversation: the board has restarted since the hello */
  UART_REFUSED = 0x82,  /* an unknown request, or a range outside the arena */
  UART_TRAPPED = 0x83,  /* holds a uart_trap */
  UART_OVERRAN = 0x84   /* the run wrote outside its arena */
};

struct uart_header {
  uint8_t kind;
  uint8_t version;
  uint16_t size;
  /* One more than the last request's, or the same to ask for its reply again. A reply has its request's. */
  uint32_t sequence;
  /* From the arena's start. */
  uint32_t offset;
};

struct uart_identity {
  uint64_t model;
  uint32_t clock_hertz;
  uint32_t cycle_bits;
};

struct uart_measurement {
  uint64_t cycles;
  uint64_t instructions; /* 0 where the chip cannot count them */
  int32_t status;
  uint32_t stack_bytes;
};

struct uart_trap {
  uint64_t cause;
  uint64_t address;
  uint64_t value;
};

/* Adds a byte to a CRC-32, the one of zlib and Ethernet, which starts at 0. It goes bit by bit, because a table would
 * lie in flash, which some chips read without a cache and too slowly for the wire. */
static inline uint32_t uart_crc(uint32_t crc, uint8_t byte) {
  const uint32_t polynomial = 0xedb88320;
  crc = ~crc ^ byte;
  for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ (polynomial & -(crc & 1));
  return ~crc;
}

#endif
