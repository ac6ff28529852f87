/* The one system call that QEMU's plugin needs beyond standard C. */
#pragma once

#include <stdbool.h>
#include <unistd.h>

/* Writes at the start of an open file, and leaves the file's position alone. */
static inline bool overwrite_start(int descriptor, const void* bytes, size_t size) {
  return pwrite(descriptor, bytes, size, 0) == (ssize_t)size;
}
