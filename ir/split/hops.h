// The splitter's policy for a window that slides along a signal: each run computes only what its hop has changed.
#pragma once

#include "ir/function.h"

namespace onnx2rv::ir {

struct StreamedFunction {
  Function function;
  /// These nodes compute only a part of their results.
  std::vector<Origin> streamed;
  /// These are the first that need the whole window.
  std::vector<Origin> needingAll;
};

/// Returns the least number whose multiples are the hops that suit the strides of all that `hop` could stream.
int64_t strideOfStream(const Function& function, const Stream& stream, int64_t hop);

/// The input then holds one hop, which must suit the strides. The outputs stay those of the whole window.
StreamedFunction streamByHops(Function function, Stream stream, int64_t hop);

}  // namespace onnx2rv::ir
