// The formula of a nest that reads block tensors. Sums, clamps, pools and scales work on the mantissas. Wherever
// anything else takes over, or a block could lose an element that matters, the number becomes a float32.
#pragma once

#include <optional>

#include "backend/formats/fixed/block_tensor.h"

namespace onnx2rv::backend::fixed {

/// Float constants as tables of mantissas and exponents, each made once.
class ScaledConstants {
 public:
  /// Returns nothing for a constant that holds an infinity or a NaN.
  std::optional<Scaled> at(const ir::Value& constant, const ir::Expr& address);
  /// Returns nothing for a constant that holds a zero or a NaN.
  std::optional<Scaled> reciprocalAt(const ir::Value& constant, const ir::Expr& address);

 private:
  struct Tables {
    ir::Value mantissas;
    ir::Value exponents;
  };

  std::unordered_map<ir::Value, Tables> tables_;
  std::unordered_map<ir::Value, ir::Value> reciprocals_;
};

class BlockFormula {
 public:
  /// With `roundsAsFloat32`, only what needs no rounding is done on mantissas.
  BlockFormula(const ir::Nest& nest, const BlockTensors& tensors, ScaledConstants& constants, bool roundsAsFloat32);

  /// Returns a node of the nest in its own type, over the tensors that the arena really holds.
  ir::Expr plain(const ir::Expr& node);
  /// Returns nothing for a node that is not computed on mantissas.
  std::optional<Scaled> scaled(const ir::Expr& node);

  /// These are the nest's axes that run from block to block. The others stay inside one.
  const std::vector<ir::Expr>& blockAxes() const { return blockAxes_; }
  /// Whether `plain` has met a long sum of mantissas, which it adds as integers.
  bool hasIntegerSum() const { return hasIntegerSum_; }

 private:
  /// A sum, with the sums that are directly inside it.
  struct NestedSum {
    ir::Expr term;
    std::vector<ir::Expr> variables{};
    int64_t count = 1;
  };

  ir::Expr lowerPlain(const ir::Expr& node);
  std::optional<Scaled> lowerScaled(const ir::Expr& node);
  std::optional<Scaled> beside(const Scaled& block, const ir::Expr& node);
  std::optional<Scaled> lowerSum(const ir::Expr& node);
  std::optional<Scaled> lowerProduct(const ir::Expr& a, const ir::Expr& b);
  std::optional<Scaled> lowerQuotient(const ir::Expr& dividend, const ir::Expr& divisor);
  std::optional<Scaled> lowerClamp(const ir::Expr& node);
  std::optional<Scaled> lowerSelect(const ir::Expr& node);
  std::optional<Scaled> lowerExtreme(const ir::Expr& node);
  NestedSum peel(const ir::Expr& sum);
  std::optional<Scaled> lowerShortSum(const ir::Expr& node);
  std::optional<ir::Expr> lowerLongSum(const ir::Expr& node);

  const BlockTensors& tensors_;
  ScaledConstants& constants_;
  bool roundsAsFloat32_;
  std::vector<ir::Expr> blockAxes_;
  bool hasIntegerSum_ = false;
  std::unordered_map<ir::Expr, ir::Expr> plain_;
  std::unordered_map<ir::Expr, std::optional<Scaled>> scaled_;
};

}  // namespace onnx2rv::backend::fixed
