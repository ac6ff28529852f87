/* What a board gives the firmware, and what it may call. */
#ifndef ONNX2RV_BOARD_H
#define ONNX2RV_BOARD_H

#include <stddef.h>
#include <stdint.h>

/* Both move all `size` bytes, or end the program. */
void board_receive(void* bytes, size_t size);
void board_send(const void* bytes, size_t size);
/* Retired so far; a constant where the board cannot tell. */
uint64_t board_instructions(void);
__attribute__((noreturn)) void board_exit(int status);

/* Answers the host until it says to stop. It needs this much memory, aligned like a guard: the arena between two. */
#define LINK_GUARD_BYTES 64
#define LINK_MEMORY_BYTES ((size_t)MODEL_ARENA_SIZE + 2 * LINK_GUARD_BYTES)
__attribute__((noreturn)) void link_serve(void* room);

#endif
