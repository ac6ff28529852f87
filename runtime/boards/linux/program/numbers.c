/* Elements, between the types of files, of the model and of the arena. They round as those of `onnx2rv run` do. */
#include "program.h"

static const struct narrow_float float16 = {10, 0x1p-14, 65504, __builtin_inf(), __builtin_nan(""), -0.0};

union bits {
  double real;
  uint64_t integer;
};

/* Sign-extended, for a signed type. */
static uint64_t load(const void* elements, struct element_type type, size_t index) {
  const uint64_t word = type.bytes == 1   ? ((const uint8_t*)elements)[index]
                        : type.bytes == 2 ? ((const uint16_t*)elements)[index]
                        : type.bytes == 4 ? ((const uint32_t*)elements)[index]
                                          : ((const uint64_t*)elements)[index];
  const int unused = 64 - 8 * type.bytes;
  return type.kind == 'i' ? (uint64_t)((int64_t)(word << unused) >> unused) : type.kind == 'b' ? word != 0 : word;
}

static void store(void* elements, struct element_type type, size_t index, uint64_t word) {
  if (type.bytes == 1) ((uint8_t*)elements)[index] = (uint8_t)word;
  if (type.bytes == 2) ((uint16_t*)elements)[index] = (uint16_t)word;
  if (type.bytes == 4) ((uint32_t*)elements)[index] = (uint32_t)word;
  if (type.bytes == 8) ((uint64_t*)elements)[index] = word;
}

static int has_minus(double value) { return (int)((union bits){value}.integer >> 63); }

/* Ties go to even. */
static double nearest_whole(double value) {
  const double shift = value < 0 ? -0x1p52 : 0x1p52;
  return __builtin_fabs(value) < 0x1p52 ? value + shift - shift : value;
}

static double rounded_to(const struct narrow_float* format, double value) {
  if (value != value) return format->nan;
  double size = __builtin_fabs(value) < 0x1p200 ? __builtin_fabs(value) : 0x1p200;
  union bits binade = {size > format->smallest_normal ? size : format->smallest_normal};
  binade.integer &= 0x7ffull << 52;
  const double step = binade.real / (1 << format->mantissa_bits);
  size = nearest_whole(size / step) * step;
  if (size > format->largest) size = format->infinity;
  if (size == 0) return has_minus(value) ? format->minus_zero : __builtin_fabs(format->minus_zero);
  return has_minus(value) && format->mantissa_bits > 0 ? -size : size;
}

static double from_float16(uint64_t word) {
  const uint64_t exponent = word >> 10 & 31;
  union bits number = {(int)(word & 1023) * 0x1p-24};
  if (exponent > 0) number.integer = (exponent == 31 ? 2047 : exponent + 1008) << 52 | (word & 1023) << 42;
  return word >> 15 ? -number.real : number.real;
}

static uint64_t to_float16(double value) {
  const union bits size = {__builtin_fabs(rounded_to(&float16, value))};
  const uint64_t sign = (uint64_t)has_minus(value) << 15;
  if (!(size.real <= float16.largest)) return value == value ? sign | 0x7c00 : 0x7e00;
  return sign | (size.real < 0x1p-14 ? (uint64_t)(int)(size.real * 0x1p24) : (size.integer >> 42) - (1008 << 10));
}

static double load_real(const void* elements, struct element_type type, size_t index) {
  if (type.kind == 'f' && type.bytes == 4) return ((const float*)elements)[index];
  const uint64_t word = load(elements, type, index);
  if (type.kind != 'f') return type.kind == 'i' ? (double)(int64_t)word : (double)word;
  return type.bytes == 2 ? from_float16(word) : (union bits){.integer = word}.real;
}

static void store_real(void* elements, struct element_type type, size_t index, double value) {
  if (type.bytes == 4) ((float*)elements)[index] = (float)value;
  if (type.bytes != 4) store(elements, type, index, type.bytes == 2 ? to_float16(value) : (union bits){value}.integer);
}

double real_at(const struct array* array, size_t index) { return load_real(array->data.bytes, array->type, index); }

void append_element(struct buffer* text, const struct array* array, size_t index) {
  if (array->type.kind == 'f') append(text, "%g", real_at(array, index));
  if (array->type.kind != 'f')
    append(text, array->type.kind == 'i' ? "%l" : "%u", load(array->data.bytes, array->type, index));
}

static double in_type_of(const struct tensor* tensor, double value) {
  if (tensor->type.bytes < 8) value = (float)value;
  return tensor->narrow ? rounded_to(tensor->narrow, value) : value;
}

static uint64_t exact_integer(const struct array* array, size_t index, const struct tensor* input, const char* path) {
  const double real = real_at(array, index);
  uint64_t word = load(array->data.bytes, array->type, index);
  int fits = 1;
  if (array->type.kind == 'f') {
    fits = real == nearest_whole(real) && real >= -0x1p63 && real < 0x1p64;
    if (fits) word = real < 0 ? (uint64_t)(int64_t)real : (uint64_t)real;
  }
  if (fits && (real < 0 ? (int64_t)word >= input->lowest : word <= input->highest)) return word;
  struct buffer value = {0};
  append_element(&value, array, index);
  fail("%s, for input \"%s\": element %u is %s, which %s cannot hold; save the data as %s", path, input->label,
       (uint64_t)index, value.bytes, input->type_name, input->type_name);
}

/* Ties go away from zero, and a NaN becomes 0. */
static int32_t to_fixed_point(double value, const struct tensor* input, int* saturated) {
  const double scaled = value / input->scale;
  if (!(scaled > INT32_MIN - 0.5 && scaled < INT32_MAX + 0.5)) {
    *saturated = 1;
    return scaled < 0 ? INT32_MIN : scaled > 0 ? INT32_MAX : 0;
  }
  const int32_t whole = (int32_t)scaled;
  return whole + (scaled - whole >= 0.5) - (scaled - whole <= -0.5);
}

/* Clips, as every quantised layer does. */
static int quantize(double value, const struct tensor* input) {
  if (value != value) fail("input \"%s\" holds a NaN, which an integer cannot; check the data", input->label);
  const double steps = nearest_whole(value / input->scale) + input->zero_point;
  const int highest = input->stored.bytes == 1 ? INT8_MAX : INT16_MAX;
  return steps < -highest - 1 ? -highest - 1 : steps > highest ? highest : (int)steps;
}

int leaves_calibration(const struct array* array, const struct tensor* input) {
  const size_t count = input->calibrated_range ? (size_t)element_count(&array->shape) : 0;
  for (size_t index = 0; index < count; ++index) {
    const double value = real_at(array, index);
    if (!(value >= input->least_expected && value <= input->most_expected)) return 1;
  }
  return 0;
}

static int same_type(struct element_type a, struct element_type b) { return a.kind == b.kind && a.bytes == b.bytes; }

int convert_for_arena(struct array* array, const struct tensor* input, const char* path) {
  const struct element_type stored = input->stored;
  if (stored.kind == 'f' && !input->narrow && same_type(array->type, stored)) return 0;
  const size_t count = (size_t)element_count(&array->shape);
  struct buffer converted = {0};
  void* const target = extend(&converted, (uint64_t)count * stored.bytes);
  int saturated = 0;
  for (size_t index = 0; index < count; ++index) {
    if (input->type.kind != 'f') {
      store(target, stored, index, exact_integer(array, index, input, path));
      continue;
    }
    const double value = in_type_of(input, real_at(array, index));
    if (stored.kind == 'f') store_real(target, stored, index, value);
    if (stored.kind != 'f')
      store(target, stored, index,
            input->is_fixed_point ? to_fixed_point(value, input, &saturated) : quantize(value, input));
  }
  release(&array->data);
  array->data = converted;
  array->type = stored;
  return saturated;
}

void convert_from_arena(void* target, const void* source, size_t count, const struct tensor* output) {
  if (!output->narrow && same_type(output->type, output->stored)) {
    copy_bytes(target, source, count * output->type.bytes);
    return;
  }
  for (size_t index = 0; index < count; ++index) {
    const double value = load_real(source, output->stored, index) * (output->is_fixed_point ? output->scale : 1);
    store_real(target, output->type, index, in_type_of(output, value));
  }
}
