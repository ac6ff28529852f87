// Loops that fetch a constant in the order of its addresses, which is when a serial flash is at its fastest.
#pragma once

#include "backend/machine/builder.h"

namespace onnx2rv::backend {

/// Both pointers are aligned, and stay as they are. A last word that is only partly inside `bytes` is copied whole.
void emitWordCopy(MachineBuilder& code, Reg to, Reg from, int64_t bytes, int64_t unroll);

/// Loads one byte of each line, so that the cache has them all.
void emitPrefetch(MachineBuilder& code, Reg from, int64_t bytes, int64_t lineBytes, int64_t unroll);

}  // namespace onnx2rv::backend
