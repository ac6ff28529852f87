#include "backend/kernels/names.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <unordered_set>

#include "backend/formats/number_format.h"
#include "ir/linear.h"
#include "ir/loads.h"
#include "support/algorithms.h"

namespace onnx2rv::backend {
namespace {

using ir::Op;

std::string_view typeWordOf(const ir::Value& value) {
  for (const NumberFormat& format : allNumberFormats()) {
    if (isFloat(value.type()) && format.floats == value.encoding()) return format.name;
  }
  return nameOf(value.type());
}

/// Returns nothing for the operations that say little of a kernel, such as casts and tests.
std::string_view wordFor(Op op) {
  switch (op) {
    case Op::Add: return "add";
    case Op::Subtract: return "sub";
    case Op::Multiply: return "mul";
    case Op::Divide: return "div";
    case Op::Round: return "round";
    case Op::Literal:
    case Op::Variable:
    case Op::Load: return "";
    default: return isConversion(op) || std::isalpha(nameOf(op)[0]) == 0 ? "" : nameOf(op);
  }
}

/// Lists the operations on elements in the order in which they happen. Those on indices are left out.
void collectWords(const ir::Expr& expr, std::unordered_set<ir::Expr>& seen, std::vector<std::string_view>& words) {
  if (expr.op() == Op::Load || expr.op() == Op::Variable || !hasLoads(expr) || !seen.insert(expr).second) return;
  for (const ir::Expr& operand : expr.operands()) collectWords(operand, seen, words);
  if (!wordFor(expr.op()).empty()) appendOnce(words, wordFor(expr.op()));
}

std::string_view movementOf(const ir::Nest& nest) {
  if (!hasLoads(nest.value)) return "fill";
  if (!ir::Linear::of(nest.address).isAffine()) return "scatter";
  if (isComparison(nest.value.op())) return "compare";
  if (nest.value.op() != Op::Load) return isConversion(nest.value.op()) ? "convert" : "map";
  const ir::Linear source = ir::Linear::of(nest.value.operand(0));
  if (!source.isAffine()) return "gather";
  const bool keepsOrder = std::ranges::equal(source.terms, ir::Linear::of(nest.address).terms, {},
                                             &ir::Linear::Term::factor, &ir::Linear::Term::factor);
  return keepsOrder ? "copy" : "rearrange";
}

}  // namespace

std::string nameOfContraction(const ir::Contraction& contraction, const ir::Value& result) {
  const int64_t channels = contraction.input.dim(3);
  const std::string_view type = typeWordOf(contraction.input);
  if (isPointwise(contraction, result) && contraction.groups == 1)
    return fmt::format("matmul_{}to{}_{}", channels, contraction.outputs(), type);

  std::string window = fmt::format("{}x{}", contraction.rows.size, contraction.columns.size);
  if (const int64_t stride = std::max(contraction.rows.stride, contraction.columns.stride); stride > 1)
    window += fmt::format("_s{}", stride);
  if (contraction.groups > 1 && contraction.isDepthwise())
    return fmt::format("depthwise{}_{}_{}", window, channels, type);
  return fmt::format("conv{}_{}to{}_{}", window, channels, contraction.outputs(), type);
}

std::string nameOfNest(const ir::Nest& nest, const ir::Value& result) {
  constexpr size_t kMostWords = 5;
  std::unordered_set<ir::Expr> seen;
  std::vector<std::string_view> words;
  collectWords(nest.value, seen, words);
  if (words.size() > kMostWords) words.resize(kMostWords);
  if (words.empty()) words.push_back(movementOf(nest));
  return fmt::format("{}{}_{}", nest.ordered ? "update_" : "", fmt::join(words, "_"), typeWordOf(result));
}

}  // namespace onnx2rv::backend
