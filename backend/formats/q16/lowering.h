// Turns a nest over floats into one over integers alone.
#pragma once

#include <optional>
#include <unordered_map>
#include <unordered_set>

#include "backend/formats/q16/epsilons.h"
#include "backend/formats/q16/functions.h"
#include "ir/function.h"

namespace onnx2rv::backend::q16 {

class Lowering {
 public:
  explicit Lowering(const ir::Function& function);

  /// Nests come in the function's order, because how a tensor is read depends on what was stored in it.
  ir::Nest lower(const ir::Nest& nest, const ir::Value& result);

  /// The integer tensor that stands for a float one. A constant keeps all the fraction bits that it has room for.
  ir::Value stored(const ir::Value& value) { return isFloat(value.type()) ? storedTensorOf(value).bits : value; }
  ir::Value originalOf(const ir::Value& stored) const;

 private:
  struct StoredTensor {
    ir::Value bits;
    int fraction;
    /// See Fixed::mask.
    double mask = 0;
  };

  StoredTensor& storedTensorOf(const ir::Value& value);
  ir::Expr storedValue(const ir::Expr& value, const ir::Value& result);
  ir::Expr integer(const ir::Expr& node);
  ir::Expr lowerInteger(const ir::Expr& node);
  ir::Expr lowerComparison(const ir::Expr& node);
  Fixed real(const ir::Expr& node);
  Fixed lowerReal(const ir::Expr& node);
  Fixed lowerReduction(const ir::Expr& node);
  Fixed lowerExtreme(const ir::Expr& node);
  Fixed lowerLog(const ir::Expr& argument);
  /// Returns nothing unless the divisor is a constant whose reciprocal can stand in for it.
  std::optional<Fixed> reciprocalOf(const ir::Expr& divisor);
  /// The result has no bits if a divisor is zero, tiny or huge.
  static StoredTensor reciprocalsOf(const ir::Tensor& divisors);

  Functions functions_;
  Epsilons epsilons_;
  /// Only these can hold a mask: a contraction or a user would take it for -32768.
  std::unordered_set<ir::Value> readOnlyByNests_;
  /// A quotient by one of these may reach a Floor or a comparison, and so must be exact where it is whole.
  std::unordered_set<ir::Value> readForDecisions_;
  std::unordered_map<ir::Value, StoredTensor> storedTensors_;
  std::unordered_map<ir::Value, StoredTensor> reciprocals_;
  std::unordered_map<ir::Value, ir::Value> originals_;
  /// These hold the lowered nodes of the nest in hand.
  std::unordered_map<ir::Expr, ir::Expr> integers_;
  std::unordered_map<ir::Expr, Fixed> reals_;
};

}  // namespace onnx2rv::backend::q16
