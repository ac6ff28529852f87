/* What the program knows of its model. The compiler writes the tables, in description.c. */
#ifndef ONNX2RV_DESCRIPTION_H
#define ONNX2RV_DESCRIPTION_H

#include <stddef.h>
#include <stdint.h>

enum { MOST_AXES = 64, NONE = -1 };

/* As a .npy header spells it: 'b', 'i', 'u' or 'f', and the width. */
struct element_type {
  char kind;
  uint8_t bytes;
};

/* A float with fewer bits than float32, which holds it. */
struct narrow_float {
  /* 0 for the type that is only an exponent, and has no sign. */
  int mantissa_bits;
  double smallest_normal, largest;
  /* What these become. */
  double infinity, nan, minus_zero;
};

/* A size that is chosen at run time. */
struct dim {
  const char* name;
  int64_t low, high;
  /* Whether only state has it, so that the model itself changes it from run to run. */
  int is_carried;
  int (*set)(void* arena, size_t size);
};

struct axis {
  /* The strides in the arena are those of the bounds. */
  int64_t bound;
  /* Of an output: where in the arena an int32 holds the extent, or NONE. */
  int64_t length_offset;
  /* Of an input: the dim that is its extent, or NONE. */
  int dim;
};

struct tensor {
  const char* name;
  /* The name, safe to print. */
  const char* label;
  const char* type_name;
  /* Only outputs have one. */
  const char* file_name;
  size_t offset;
  int rank;
  const struct axis* axes;
  /* In a file, and in the arena. */
  struct element_type type, stored;
  int is_state;
  /* The arena holds floats as Q16.16; or, with a scale, as int8 or int16. */
  int is_fixed_point;
  double scale;
  int zero_point;
  /* An input of a calibrated model has its range in words, and the bounds beyond which a value is far outside it. */
  const char* calibrated_range;
  double least_expected, most_expected;
  /* Of an integer type. */
  int64_t lowest;
  uint64_t highest;
  const struct narrow_float* narrow;
};

struct description {
  const char* version;
  const char* precision;
  const char* march;
  int64_t macs;
  int input_count, output_count, dim_count;
  const struct tensor* inputs;
  const struct tensor* outputs;
  const struct dim* dims;
  int is_calibrated;
};

extern const struct description model;

#endif
