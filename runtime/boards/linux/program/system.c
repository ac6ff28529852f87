/* Memory, files and the clock. */
#include "program.h"

enum { WORKING_FOLDER = -100, PAGE_BYTES = 4096 };
enum { ERROR_INTERRUPTED = -4, ERROR_EXISTS = -17 };

/* One copy of the inline call, for all of this file. */
__attribute__((noinline)) static long ask_linux(long number, long first, const void* second, long third, long fourth) {
  long result;
  do result = system_call(number, first, (long)second, third, fourth, 0);
  while (result == ERROR_INTERRUPTED);
  return result;
}

void* allocate(uint64_t size) {
  struct buffer buffer = {0};
  return extend(&buffer, size);
}

void* extend(struct buffer* buffer, uint64_t size) {
  enum { MAY_MOVE = 1 };
  const uint64_t needed = buffer->size + size;
  if (needed >= buffer->capacity) {
    const uint64_t capacity = (needed + buffer->capacity / 2 + PAGE_BYTES) & -(uint64_t)PAGE_BYTES;
    char* bytes = NULL;
    if (capacity <= SIZE_MAX && !buffer->bytes) bytes = map_memory(capacity);
    if (capacity <= SIZE_MAX && buffer->bytes)
      bytes = address_or_null(ask_linux(SYS_MREMAP, (long)buffer->bytes, (void*)buffer->capacity, capacity, MAY_MOVE));
    if (!bytes) fail("Linux refuses %u bytes of memory; free some, or use less data or a smaller model", capacity);
    buffer->bytes = bytes;
    buffer->capacity = capacity;
  }
  buffer->size = needed;
  return buffer->bytes + (needed - size);
}

void release(struct buffer* buffer) {
  if (buffer->bytes) ask_linux(SYS_MUNMAP, (long)buffer->bytes, (void*)buffer->capacity, 0, 0);
  *buffer = (struct buffer){0};
}

void copy_bytes(void* target, const void* source, size_t size) {
  if (((uintptr_t)target | (uintptr_t)source | size) % 4 == 0) {
    for (size_t index = 0; index < size / 4; ++index) ((uint32_t*)target)[index] = ((const uint32_t*)source)[index];
  } else {
    for (size_t index = 0; index < size; ++index) ((char*)target)[index] = ((const char*)source)[index];
  }
}

const char* error_text(long result) {
  switch (-result) {
    case 1: return "Operation not permitted";
    case 2: return "No such file or directory";
    case 5: return "Input/output error";
    case 13: return "Permission denied";
    case 20: return "Not a directory";
    case 21: return "Is a directory";
    case 27: return "File too large";
    case 28: return "No space left on device";
    case 30: return "Read-only file system";
    case 36: return "File name too long";
    default: return formatted("error %d of Linux", (int)-result);
  }
}

int file_exists(const char* path) { return ask_linux(SYS_FACCESSAT, WORKING_FOLDER, path, 0, 0) == 0; }

long open_to_read(const char* path) {
  const long descriptor = ask_linux(SYS_OPENAT, WORKING_FOLDER, path, 0, 0);
  if (descriptor < 0) fail("cannot read %s: %s", path, error_text(descriptor));
  return descriptor;
}

/* In pieces, so that a damaged header cannot claim more memory than its file fills. */
size_t read_into(struct buffer* buffer, long descriptor, size_t most, const char* path) {
  enum { PIECE_BYTES = 1 << 20 };
  size_t total = 0;
  for (long got = 1; got > 0 && total < most; total += got) {
    const size_t piece = most - total < PIECE_BYTES ? most - total : PIECE_BYTES;
    got = ask_linux(SYS_READ, descriptor, extend(buffer, piece), piece, 0);
    if (got < 0) fail("cannot read %s: %s", path, error_text(got));
    buffer->size -= piece - got;
  }
  return total;
}

long write_all(long descriptor, const struct buffer* buffer) {
  for (size_t done = 0; done < buffer->size;) {
    const long written = ask_linux(SYS_WRITE, descriptor, buffer->bytes + done, buffer->size - done, 0);
    if (written < 0) return written;
    done += written;
  }
  return 0;
}

void make_writable_folder(const char* path) {
  enum { MAY_WRITE_AND_ENTER = 3 };
  char* const whole = (char*)formatted("%s/", path);
  long problem = 0;
  for (char* next = whole + 1; *next != 0; ++next) {
    if (*next != '/') continue;
    *next = 0;
    const long result = ask_linux(SYS_MKDIRAT, WORKING_FOLDER, whole, 0777, 0);
    if (problem == 0 && result != ERROR_EXISTS) problem = result;
    *next = '/';
  }
  const long result = ask_linux(SYS_FACCESSAT, WORKING_FOLDER, whole, MAY_WRITE_AND_ENTER, 0);
  if (result < 0)
    fail("cannot write into %s: %s; choose another --output-dir", path, error_text(problem < 0 ? problem : result));
}

/* Beside its place first, so that no half-written file is left under the name. */
void write_file(const char* path, const struct buffer* header, const struct buffer* data) {
  enum { CREATE_TO_WRITE = 01101 };
  const char* const draft = formatted("%s.%d.part", path, (int)ask_linux(SYS_GETPID, 0, NULL, 0, 0));
  const long descriptor = ask_linux(SYS_OPENAT, WORKING_FOLDER, draft, CREATE_TO_WRITE, 0666);
  long result = descriptor < 0 ? descriptor : write_all(descriptor, header);
  if (result == 0) result = write_all(descriptor, data);
  if (result == 0) result = ask_linux(SYS_CLOSE, descriptor, NULL, 0, 0);
  if (result == 0) result = ask_linux(SYS_RENAMEAT2, WORKING_FOLDER, draft, WORKING_FOLDER, (long)path);
  if (result == 0) return;
  ask_linux(SYS_UNLINKAT, WORKING_FOLDER, draft, 0, 0);
  fail("cannot write %s: %s", path, error_text(result));
}

int64_t nanoseconds_now(void) {
  enum { MONOTONIC_CLOCK = 1 };
  int64_t seconds_and_rest[2] = {0, 0};
  ask_linux(SYS_CLOCK_GETTIME, MONOTONIC_CLOCK, seconds_and_rest, 0, 0);
  return seconds_and_rest[0] * 1000000000 + seconds_and_rest[1];
}
