#include "backend/formats/fixed/filter_bank.h"

#include <algorithm>

#include "backend/formats/fixed/block_contractions.h"
#include "backend/formats/fixed/block_formula.h"
#include "ir/linear.h"

namespace onnx2rv::backend::fixed {
namespace {

using namespace ir;

/// The step runs over a band's terms. Its inputs are floats, and its weights have been taken apart.
Expr integerSumOf(const Expr& input, const Scaled& weight, const Expr& step) {
  const FloatFields x(input);
  const Scaled product{upperWordOfProduct(x.significand(), weight.mantissa), x.exponentOrNan() + weight.exponent};
  // The search for the largest is a loop of its own.
  const Expr searched =
      step.operands().empty() ? variable(step.tripCount()) : variable(step.tripCount(), step.operand(0));
  Rewriter rename;
  rename.replace(step, searched);
  const Expr largest = apply(Op::Maximum, {rename(product.exponent), searched});
  const Expr term = withSign(alignedTo(product, largest), x.sign());
  return toFloat(narrowed(apply(Op::Sum, {wide(term), step}), largest + 32));
}

}  // namespace

std::optional<Compute> asFilterBank(const Contraction& contraction, const Value& result, bool roundsAsFloat32) {
  if (!contraction.weights.isConstant() || contraction.weights.dim(0) > 1 || contraction.groups > 1 ||
      !isPointwise(contraction, result) || contraction.lengths.reductionSize)
    return std::nullopt;
  const Tensor weights = contraction.weights.constant();
  const int64_t reductionSize = contraction.reductionSize();
  std::vector<double> kept;
  std::vector<int64_t> starts;
  std::vector<int64_t> firstTerms;
  std::vector<int64_t> counts;
  for (int64_t output = 0; output < contraction.outputs(); ++output) {
    const auto weight = [&](int64_t term) { return weights.real(contraction.weightIndex(0, output, term)); };
    int64_t first = 0;
    int64_t end = reductionSize;
    while (first + 1 < end && weight(first) == 0) ++first;
    while (first + 1 < end && weight(end - 1) == 0) --end;
    starts.push_back(std::ssize(kept));
    firstTerms.push_back(first);
    counts.push_back(end - first);
    for (int64_t term = first; term < end; ++term) kept.push_back(weight(term));
  }

  Indices axes = variablesFor(resultShapeOf(contraction, result));
  const Expr output = axes[3];
  const auto entryOf = [&](const std::vector<int64_t>& table) {
    return load(Value(Tensor::ofIntegers(ElementType::Int32, {std::ssize(table)}, table)), output);
  };
  const Expr step = variable(std::ranges::max(counts), entryOf(counts));
  const Value packed(Tensor::ofReals(ElementType::Float32, {std::ssize(kept)}, kept));
  // Neither bound is ever reached, but the IR cannot prove that.
  const Expr place = min(entryOf(starts) + step, packed.count() - 1);
  const Expr input = contraction.input({axes[0], axes[1], axes[2], min(entryOf(firstTerms) + step, reductionSize - 1)});
  const Expr address = flatten(axes, result.dims());
  std::erase_if(axes, [](const Expr& axis) { return axis.isLiteral(); });
  constexpr int64_t kLeastIntegerTerms = 4;
  const bool mayBeIntegers = !roundsAsFloat32 && std::ssize(kept) >= kLeastIntegerTerms * contraction.outputs();
  const std::optional<Scaled> weight = mayBeIntegers ? ScaledConstants().at(packed, place) : std::nullopt;
  const Expr sum = weight ? integerSumOf(input, *weight, step) : apply(Op::Sum, {input * load(packed, place), step});
  return Compute{{}, {{axes, address, withEpilogue(contraction, sum, address, output)}}};
}

}  // namespace onnx2rv::backend::fixed
