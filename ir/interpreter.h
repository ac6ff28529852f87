// The judge: plain loops that say what the IR means. It folds constants and checks the passes and the kernels.
#pragma once

#include <optional>
#include <vector>

#include "ir/function.h"

namespace onnx2rv::ir {

struct Interpretation {
  /// Each returned value is here at its bounds. There are none after an Abort.
  std::vector<Tensor> values;
  Status status = Status::Done;
};

/// Sees each parameter and each result as it gets its contents.
using Observer = std::function<void(const Value&, const Tensor&)>;

/// Large nests run several times faster in bulk, and a test checks that against the plain loops.
enum class Pace : uint8_t { ElementByElement, InBulk };

Interpretation interpret(const Function& function, const std::vector<Tensor>& inputs, const Observer& observer = {},
                         Pace pace = Pace::ElementByElement);

/// The result of an instruction that reads only constants, unless computing it would report something.
std::optional<Tensor> evaluateConstant(const Instruction& instruction);

}  // namespace onnx2rv::ir
