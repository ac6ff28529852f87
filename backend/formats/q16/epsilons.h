// Finds the values to which a model has added a constant too small for Q16.16, as in log(x + 1e-10). A model does that
// where it expects numbers near zero and tells them apart, which a tensor's steps cannot.
#pragma once

#include <unordered_map>
#include <unordered_set>

#include "ir/function.h"

namespace onnx2rv::backend::q16 {

/// Below these 32 steps, rounding to a tensor changes a number by more than 1.5%.
constexpr double kLeastResolved = 0x1p-11;

/// The kinds stand in rising order of doubt.
enum class Epsilon : uint8_t {
  None,
  /// It is a term of the expression, and its fine bits are there.
  Held,
  /// It went into a tensor, which may have rounded it away.
  Stored,
};

class Epsilons {
 public:
  explicit Epsilons(const ir::Function& function);

  Epsilon in(const ir::Expr& real);
  /// The magnitude below which the rounding of the tensors that it reads leaves little of a number.
  double noiseFloorOf(const ir::Expr& real);

 private:
  Epsilon find(const ir::Expr& real);
  double findNoiseFloor(const ir::Expr& real);
  bool storesEpsilon(const ir::Instruction& instruction);

  std::unordered_set<ir::Value> tensors_;
  std::unordered_map<ir::Expr, Epsilon> known_;
  std::unordered_map<ir::Expr, double> noiseFloors_;
};

/// Whether it is an epsilon, or is read from a constant that holds one among other numbers, as a tree's thresholds do.
bool mayBeEpsilon(const ir::Expr& real);

}  // namespace onnx2rv::backend::q16
