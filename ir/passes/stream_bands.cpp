#include "ir/passes/passes.h"
#include "ir/split/bands.h"

namespace onnx2rv::ir {

Function streamBands(Function function) {
  if (std::optional<Function> streamed = streamAtPeak(function)) return std::move(*streamed);
  return function;
}

}  // namespace onnx2rv::ir
