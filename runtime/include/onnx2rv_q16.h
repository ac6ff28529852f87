// Q16.16 fixed-point arithmetic for firmware: header-only, freestanding C99, also valid C++.
//
// A q16_t holds its value times 65536, which covers [-32768, 32768) in steps of 1/65536. Every function rounds to
// nearest, saturates instead of overflowing and is defined for all arguments. Only q16_from_float and q16_to_float use
// floating point. Where the core lacks an instruction (64-bit division, say), the compiler calls libgcc for it.

#ifndef ONNX2RV_Q16_H_
#define ONNX2RV_Q16_H_

#include <stdint.h>

typedef int32_t q16_t;

// The header of a model whose tensors hold floats makes this a warning. It stands in every way into Q16.16 and out of
// it.
#ifndef ONNX2RV_Q16_CHECK
#define ONNX2RV_Q16_CHECK
#endif

#define Q16_ONE (ONNX2RV_Q16_CHECK INT32_C(65536))
#define Q16_MAX INT32_MAX
#define Q16_MIN INT32_MIN

// Clamps a wide intermediate, already in steps of 1/65536, to the range of q16_t.
static inline q16_t q16_saturate(int64_t wide) {
  if (wide > Q16_MAX) return Q16_MAX;
  if (wide < Q16_MIN) return Q16_MIN;
  return (q16_t)wide;
}

// Unsigned because the magnitude of INT32_MIN does not fit an int32_t.
static inline uint32_t q16_magnitude(int32_t value) { return value < 0 ? 0u - (uint32_t)value : (uint32_t)value; }

// Ties round away from zero. NaN gives 0, unless -ffinite-math-only (part of -ffast-math) removes the check.
static inline q16_t q16_from_float(float value) {
  if (value >= 32768.0f) return Q16_MAX;
  if (value <= -32768.0f) return Q16_MIN;
  if (value != value) return 0;
  // Adding 0.5f before truncating would round twice; scaling and taking the fraction are both exact.
  const float scaled = value * 65536.0f;
  const q16_t truncated = (q16_t)scaled;
  const float fraction = scaled - (float)truncated;
  return truncated + (fraction >= 0.5f) - (fraction <= -0.5f);
}

// Exact for magnitudes up to 256. Beyond that a float has too few bits, and ties round to even.
static inline float q16_to_float(q16_t value) { return (float)value * (1.0f / 65536.0f); }

static inline q16_t q16_from_int(int32_t value) { return q16_saturate((int64_t)value * 65536); }

// Ties round away from zero. The result lies in [-32768, 32768].
static inline int32_t q16_to_int(q16_t value) {
  const int32_t rounded = (int32_t)((q16_magnitude(value) + 32768) >> 16);
  return value < 0 ? -rounded : rounded;
}

// The quotient of two integers. Ties round away from zero; x/0 saturates by the sign of x, and 0/0 is 0.
static inline q16_t q16_from_ratio(int32_t numerator, int32_t denominator) {
  if (numerator == 0) return 0;
  if (denominator == 0) return numerator > 0 ? Q16_MAX : Q16_MIN;
  const uint32_t divisor = q16_magnitude(denominator);
  const int64_t quotient = (int64_t)((((uint64_t)q16_magnitude(numerator) << 16) + divisor / 2) / divisor);
  return q16_saturate((numerator < 0) != (denominator < 0) ? -quotient : quotient);
}

static inline q16_t q16_add(q16_t left, q16_t right) { return q16_saturate((int64_t)left + right); }

static inline q16_t q16_sub(q16_t left, q16_t right) { return q16_saturate((int64_t)left - right); }

static inline q16_t q16_neg(q16_t value) { return value == Q16_MIN ? Q16_MAX : -value; }

static inline q16_t q16_abs(q16_t value) { return value < 0 ? q16_neg(value) : value; }

// Ties round towards +infinity.
static inline q16_t q16_mul(q16_t left, q16_t right) {
  const int64_t biased = (int64_t)left * right + 32768;
  // C leaves the right shift of a negative number to the compiler; this form of it is portable.
  return q16_saturate(biased < 0 ? ~(~biased >> 16) : biased >> 16);
}

// The operands' scales cancel, so this rounds and treats a zero divisor as q16_from_ratio does.
static inline q16_t q16_div(q16_t dividend, q16_t divisor) { return q16_from_ratio(dividend, divisor); }

#define q16_from_float(value) (ONNX2RV_Q16_CHECK q16_from_float(value))
#define q16_to_float(value) (ONNX2RV_Q16_CHECK q16_to_float(value))
#define q16_from_int(value) (ONNX2RV_Q16_CHECK q16_from_int(value))
#define q16_to_int(value) (ONNX2RV_Q16_CHECK q16_to_int(value))
#define q16_from_ratio(numerator, denominator) (ONNX2RV_Q16_CHECK q16_from_ratio(numerator, denominator))

#endif  // ONNX2RV_Q16_H_
