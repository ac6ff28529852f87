/* The executable as users run it: .npy files in, .npy files out. It ends soon, so it frees only what is large. */
#ifndef ONNX2RV_PROGRAM_H
#define ONNX2RV_PROGRAM_H

#include "../system_call.h"
#include "description.h"

struct buffer {
  char* bytes;
  size_t size, capacity;
};

struct shape {
  int rank;
  int64_t extents[MOST_AXES + 1];
};

/* In C order, and little-endian. */
struct array {
  struct element_type type;
  struct shape shape;
  struct buffer data;
};

/* system.c: memory, files and the clock */

/* Zeros. */
void* allocate(uint64_t size);
/* Adds room at the end, and returns it. The buffer may move. */
void* extend(struct buffer* buffer, uint64_t size);
void release(struct buffer* buffer);
void copy_bytes(void* target, const void* source, size_t size);
int file_exists(const char* path);
long open_to_read(const char* path);
/* Appends `most` bytes, or fewer at the end of the file, and returns how many. */
size_t read_into(struct buffer* buffer, long descriptor, size_t most, const char* path);
/* Returns 0, or minus an errno. */
long write_all(long descriptor, const struct buffer* buffer);
void make_writable_folder(const char* path);
void write_file(const char* path, const struct buffer* header, const struct buffer* data);
const char* error_text(long result);
int64_t nanoseconds_now(void);

/* text.c: formatting and messages. The formats know %s, %j (a JSON string), %d (int), %l (int64_t), %u (uint64_t),
 * %g (double) and %S (const struct shape*). */

void append(struct buffer* text, const char* format, ...);
const char* formatted(const char* format, ...);
void print(const struct buffer* text);
void warn(const char* format, ...);
__attribute__((noreturn)) void fail(const char* format, ...);
__attribute__((noreturn)) void fail_usage(const char* format, ...);
/* The rest of `text`, or null if it starts otherwise. */
const char* after_prefix(const char* text, const char* prefix);
/* Reads digits and moves past them. Returns NONE if there are none, or too many. */
int64_t parse_count(const char** text);

/* options.c: the command line */

struct options {
  const char* program;
  /* For each input its file, or null. */
  const char** files;
  /* For each dim what --dim says, or NONE. */
  int64_t* sizes;
  const char* output_folder;
  /* 0 unless given. */
  int64_t repeat;
  int time, json, has_files;
};
extern struct options options;

void parse_options(int count, char** arguments);

/* numbers.c: elements, between the types of files, of the model and of the arena */

double real_at(const struct array* array, size_t index);
void append_element(struct buffer* text, const struct array* array, size_t index);
/* Whether the array has a value far outside the range that the input was calibrated on. */
int leaves_calibration(const struct array* array, const struct tensor* input);
/* Converts in place, to what the arena holds. Returns whether Q16.16 had to saturate a value. */
int convert_for_arena(struct array* array, const struct tensor* input, const char* path);
void convert_from_arena(void* target, const void* source, size_t count, const struct tensor* output);

/* npy.c */

int64_t element_count(const struct shape* shape);
void read_npy(struct array* array, const char* path);
void write_npy(const struct array* array, const char* path);

/* samples.c: from files into the arena, one sample at a time, and from the arena into joined outputs */

struct feed {
  struct array array;
  struct shape sample;
  /* 0 for state without a file. */
  int64_t count;
};

struct samples {
  struct feed* feeds;
  /* For each dim; NONE leaves it as a reset does, at its bound unless it is carried. */
  int64_t* sizes;
  int64_t count;
  int saturated;
};

void read_samples(struct samples* samples);
void feed_sample(const struct samples* samples, int64_t sample, char* arena);
void join_output(struct array* joined, const struct tensor* output, int64_t sample, char* arena);

/* report.c: what the program prints */

struct results {
  struct array* outputs;
  int64_t samples;
  int status;
  /* An int64_t of nanoseconds for each inference. */
  struct buffer times;
};

void append_shape_of(struct buffer* text, const struct tensor* tensor);
void print_help(void);
void print_results(struct results* results);

#endif
