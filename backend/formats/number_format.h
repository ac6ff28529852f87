// How the IR's floats are computed on the target. A new format is a new implementation of this, and no new kernel.
#pragma once

#include <memory>

#include "backend/formats/arithmetic.h"
#include "backend/goal.h"

namespace onnx2rv::backend {

enum class Precision : uint8_t { Q16, Float32 };

class NumberFormat {
 public:
  virtual ~NumberFormat() = default;

  /// What the arena holds for an element of this type.
  virtual ir::ElementType storageOf(ir::ElementType type) const = 0;

  /// The same nest over what memory really holds. It loads from the `stored` twins of the original's tensors.
  virtual ir::Nest lower(const ir::Nest& nest, const ir::Value& result) = 0;
  virtual ir::Value stored(const ir::Value& value) { return value; }
  virtual ir::Value originalOf(const ir::Value& stored) const { return stored; }

  /// Passes on what is known of the elements of `whole` to a value that stands for some of them.
  virtual void notePart(const ir::Value& /*part*/, const ir::Value& /*whole*/) {}

  /// Nothing, where a sum does not fit a register: the contraction then runs as a plain nest.
  virtual std::unique_ptr<Arithmetic> arithmeticFor(const ir::Contraction& contraction, const ir::Value& result,
                                                    Width widest) = 0;
};

std::unique_ptr<NumberFormat> makeFloatFormat(Module& module, Goal goal);
std::unique_ptr<NumberFormat> makeFixedFormat(Module& module, const ir::Function& function);

}  // namespace onnx2rv::backend
