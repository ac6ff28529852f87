// Rewrites the nests that read block tensors. Their result is one too, if all of it is computed on mantissas.
#pragma once

#include <unordered_set>

#include "backend/formats/fixed/block_formula.h"

namespace onnx2rv::backend::fixed {

/// These are the names that `inspect` and `profile` show.
constexpr std::string_view kInBlocks = "fixed";
constexpr std::string_view kInWideBlocks = "fixed64";
constexpr std::string_view kInFloats = "f32";

/// With fewer elements, a block's exponent costs more than it saves.
constexpr int64_t kLeastBlockSize = 4;

struct Rewriting {
  BlockTensors blocks;
  ScaledConstants constants;
  /// These values have a reader that takes only float32.
  std::unordered_set<ir::Value> floats;
  /// These take the place of the instruction in hand, and have no origins yet.
  std::vector<ir::Instruction> instructions;

  ir::Value append(const ir::Value& result, std::variant<ir::Compute, ir::Contraction> operation) {
    return instructions.emplace_back(ir::Instruction{result, std::move(operation), {}}).result;
  }

  /// Appends an int32 tensor that one nest fills. The literals among `axes` stand for axes of one element.
  ir::Value appendNest(const ir::Dims& dims, std::vector<ir::Expr> axes, const ir::Expr& address,
                       const ir::Expr& value) {
    std::erase_if(axes, [](const ir::Expr& axis) { return axis.isLiteral(); });
    return append({ir::ElementType::Int32, ir::shapeOf(dims)}, ir::Compute{{}, {{axes, address, value}}});
  }
};

/// Appends what computes `result`, as a block tensor where it can be one. Returns the name of its arithmetic.
std::string_view rewriteCompute(Rewriting& rewriting, const ir::Compute& compute, const ir::Value& result,
                                bool roundsAsFloat32);

}  // namespace onnx2rv::backend::fixed
