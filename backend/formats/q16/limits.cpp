#include "backend/formats/q16/limits.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "backend/formats/q16/fixed.h"
#include "ir/weights.h"

namespace onnx2rv::backend::q16 {
namespace {

using namespace ir;

constexpr double kRangeEnd = 0x1p15;
constexpr double kStep = 0x1p-16;
/// Below these four steps, a number has two bits at most.
constexpr double kLeastMeaningful = 4 * kStep;

constexpr std::string_view kTooLarge = "Q16.16 ends at 32768; use --precision fixed, or scale those values down";
constexpr std::string_view kTooSmall = "Q16.16 has steps of 0.000015; use --precision fixed, or scale those values up";
constexpr std::string_view kTooFarApart = "Q16.16 cannot hold them both before and after that; use --precision fixed";

/// The magnitudes of a constant's elements, without zeros and masks. Both are zero if it has no others.
struct Sizes {
  double least = 0;
  double largest = 0;
};

Sizes sizesOf(const std::vector<double>& numbers) {
  Sizes sizes;
  for (const double number : numbers) {
    const double size = std::abs(number);
    if (size == 0 || !(size < kLeastMask)) continue;
    sizes = {sizes.least == 0 ? size : std::min(sizes.least, size), std::max(sizes.largest, size)};
  }
  return sizes;
}

Sizes sizesOf(const Expr& node) {
  if (node.isLiteral()) return sizesOf(std::vector{node.number().real});
  return node.op() == Op::Load && node.source().isConstant() ? sizesOf(node.source().constant().reals()) : Sizes{};
}

/// Whether it is an element of a Q16.16 tensor, perhaps less an offset. Anything else may be held more widely.
bool isTensorElement(const Expr& node) {
  if (node.op() == Op::Load) return !node.source().isConstant();
  const bool movesIt = node.op() == Op::Add || node.op() == Op::Subtract || node.op() == Op::Select;
  return movesIt && isFloat(node.type()) && std::ranges::any_of(node.operands(), [](const Expr& operand) {
           return operand.op() == Op::Load && isFloat(operand.type()) && !operand.source().isConstant();
         });
}

class LimitFinder {
 public:
  void check(const Instruction& instruction) {
    origins_ = &instruction.origins;
    if (const auto* compute = std::get_if<Compute>(&instruction.operation)) {
      if (compute->quantized) return;
      for (const Nest& nest : compute->nests) {
        for (const Expr& node : nodesOf(nest.roots())) check(node);
      }
    } else if (isFloat(instruction.result.type())) {
      check(std::get<Contraction>(instruction.operation), instruction.result);
    }
  }

  std::vector<std::string> warnings() const {
    std::vector<std::string> texts;
    texts.reserve(found_.size());
    for (const auto& [limit, text] : found_) texts.push_back(text);
    return texts;
  }

 private:
  void report(std::string_view limit, std::string_view evidence, double number) {
    found_.try_emplace(limit, fmt::format("{} {} {:.6g}, and {}", describe(*origins_), evidence, number, limit));
  }

  void check(const Contraction& contraction, const Value& result) {
    if (contraction.low > 0) floors_[result] = contraction.low;
    if (contraction.bias) {
      const double bias = sizesOf(contraction.bias.constant().reals()).largest;
      if (bias >= kRangeEnd) report(kTooLarge, "has a bias of", bias);
      floors_.try_emplace(result, bias);
    }
    if (!contraction.weights.isConstant()) return;
    const double gain = sizesOf(sumsOfMagnitudes(contraction)).largest;
    if (gain > 0 && gain < kLeastMeaningful) report(kTooSmall, "multiplies its values by at most", gain);
    if (gain >= 1 / kLeastMeaningful) report(kTooFarApart, "multiplies its values by up to", gain);
  }

  void check(const Expr& node) {
    if (node.operands().empty() || !isFloat(node.operand(0).type())) return;
    if (node.op() == Op::Log) return checkFloorOf(node.operand(0));
    if (node.operands().size() != 2 || isReduction(node.op())) return;
    for (const size_t side : {0, 1}) {
      if (isTensorElement(node.operand(side))) check(node.op(), sizesOf(node.operand(1 - side)), side == 0);
    }
  }

  void check(Op op, const Sizes& constant, bool isSecond) {
    const auto [least, largest] = constant;
    if (largest == 0) return;
    if ((isComparison(op) || op == Op::Add || op == Op::Subtract) && largest > kRangeEnd)
      report(kTooLarge, "expects values near", largest);
    if (isComparison(op) && least < kLeastMeaningful) report(kTooSmall, "compares values with", least);
    if (op == Op::Multiply && largest > 2 * kRangeEnd) report(kTooFarApart, "multiplies its values by", largest);
    if (op != Op::Divide || !isSecond) return;
    if (least < kStep) report(kTooSmall, "expects tiny values, which it divides by", least);
    if (least > 2 * kRangeEnd) report(kTooLarge, "expects large values, which it divides by", least);
  }

  /// The epsilon of a logarithm says how small a value the model still tells apart.
  void checkFloorOf(const Expr& argument) {
    double floor = 0;
    if (argument.op() == Op::Load && floors_.contains(argument.source())) floor = floors_.at(argument.source());
    if (argument.op() == Op::Add || argument.op() == Op::Max) floor = sizesOf(argument.operand(1)).largest;
    if (floor > 0 && floor < kStep) report(kTooSmall, "takes the logarithm of values down to", floor);
  }

  const std::vector<Origin>* origins_ = nullptr;
  std::map<std::string_view, std::string> found_;
  /// This is the lower bound or the largest bias of a contraction's result, either of which may be an epsilon.
  std::unordered_map<Value, double> floors_;
};

}  // namespace

std::vector<std::string> findLimits(const Function& function) {
  LimitFinder finder;
  for (const BasicBlock& block : function.blocks) {
    for (const Instruction& instruction : block.instructions) finder.check(instruction);
  }
  return finder.warnings();
}

}  // namespace onnx2rv::backend::q16
