// Alternatives of which a run takes one, and the values that they hand on.
#pragma once

#include <span>

#include "frontend/compose/tensors.h"

namespace onnx2rv::frontend {

/// A point in the building of a function, to go back to after an attempt that failed.
class Checkpoint {
 public:
  Checkpoint(Builder& builder, Origin origin);
  void restore() const;

 private:
  Builder& builder_;
  Origin origin_;
  BlockId block_;
  size_t blockCount_;
  size_t instructionCount_;
};

/// Fails on a sequence or an optional.
Value tensorIn(const Entry& entry);

struct Arm {
  BlockId first;
  BlockId last = 0;
  std::vector<Entry> outputs{};
  /// Why it cannot run with these shapes; empty if it can.
  std::string problem{};
};

/// Runs `import` in new blocks. An arm with a problem ends the run.
Arm importArm(Builder& builder, const Origin& origin, const std::function<std::vector<Entry>()>& import);

/// The extent that is as long as each of these in its own arm, if one is known outside the arms.
using ExtentGuess = std::function<std::optional<Extent>(const Shape& ofEachArm)>;

/// Where the arms' results differ in size, the joined one has room for any, and a run-time length.
Results joinArms(Builder& builder, std::span<const Arm> arms, const ExtentGuess& guess = {});

}  // namespace onnx2rv::frontend
