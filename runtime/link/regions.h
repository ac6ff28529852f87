/* The model's memory as the host sees it: the arena, and after it each region that lies in a further RAM. */
#ifndef ONNX2RV_REGIONS_H
#define ONNX2RV_REGIONS_H

#include <stddef.h>
#include <stdint.h>

#include "model.h"

#ifdef MODEL_REGIONS
int model_set_region(void* arena, unsigned region, void* memory);

static const struct region {
  uintptr_t offset;
  uintptr_t size;
  uintptr_t address; /* counts only for a region that lies beyond MODEL_ARENA_SIZE */
} regions[] = {MODEL_REGIONS};
#endif

/* Returns where these bytes lie, or NULL unless one memory holds them all. */
static inline uint8_t* model_bytes(void* arena, uintptr_t offset, uintptr_t size) {
  if (offset <= MODEL_ARENA_SIZE && size <= MODEL_ARENA_SIZE - offset) return (uint8_t*)arena + offset;
#ifdef MODEL_REGIONS
  for (size_t index = 0; index < sizeof regions / sizeof *regions; ++index) {
    const uintptr_t inside = offset - regions[index].offset;
    if (inside < regions[index].size && size <= regions[index].size - inside)
      return (uint8_t*)regions[index].address + inside;
  }
#endif
  return NULL;
}

static inline void model_start(void* arena) {
#ifdef MODEL_REGIONS
  for (unsigned index = 0; index < sizeof regions / sizeof *regions; ++index)
    model_set_region(arena, index + 1, model_bytes(arena, regions[index].offset, 1));
#endif
  model_reset(arena);
}

#endif
