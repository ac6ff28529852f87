#include "ir/passes/passes.h"
#include "ir/split/row_loops.h"

namespace onnx2rv::ir {

Function loopOverRows(Function function) {
  if (std::optional<Function> looped = withLoopsAtPeaks(function, kUsualSlack)) return std::move(*looped);
  return function;
}

}  // namespace onnx2rv::ir
