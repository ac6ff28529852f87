/* Vector code gives wrong results on a core that is narrower than it was built for, so a program asks first. */
#ifndef ONNX2RV_VLEN_H
#define ONNX2RV_VLEN_H

#include "model.h"

/* The model's functions return this on such a core. */
enum { STATUS_NARROW_CORE = -3 };

#define VLEN_TEXT_OF(number) #number
#define VLEN_TEXT(number) VLEN_TEXT_OF(number)
#define NARROW_CORE_PROBLEM "the model needs V 1.0 vector registers of at least " VLEN_TEXT(MODEL_VLEN) " bits"

/* Returns the width of the core's vector registers in bits. It is 0 for scalar code, which does not ask, and on a core
 * that refuses a setting of V 1.0. */
static inline unsigned core_vlen(void) {
  unsigned long bytes = 0;
#if MODEL_VLEN > 0
  __asm__ volatile("vsetvli %0, zero, e8, m1, ta, ma" : "=r"(bytes));
#endif
  return 8 * (unsigned)bytes;
}

static inline int core_is_narrow(void) { return MODEL_VLEN > 0 && core_vlen() < MODEL_VLEN; }

#endif
