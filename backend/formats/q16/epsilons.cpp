#include "backend/formats/q16/epsilons.h"

#include <array>
#include <cmath>

#include "backend/formats/q16/fixed.h"
#include "ir/memory/liveness.h"
#include "support/algorithms.h"

namespace onnx2rv::backend::q16 {
namespace {

using namespace ir;

bool isEpsilon(double value) { return value != 0 && std::abs(value) < kLeastResolved; }

/// Whether it is a constant with an element for which `test` holds.
bool hasElement(const Value& value, bool (*test)(double)) {
  if (!value || !value.isConstant()) return false;
  const Tensor reals = value.constant();
  for (int64_t index = 0; index < reals.count(); ++index) {
    if (test(reals.real(index))) return true;
  }
  return false;
}

/// A bias has a few small numbers by chance, and those are no epsilons.
bool isAllEpsilons(const Value& value) {
  return !hasElement(value, [](double element) { return !isEpsilon(element); }) && hasElement(value, isEpsilon);
}

/// Whether an operand's epsilon is one of the result too.
bool passesTermsOn(Op op) {
  constexpr std::array kOps{Op::Add, Op::Subtract, Op::Negate, Op::Abs,     Op::Min,    Op::Max,
                            Op::Sum, Op::Select,   Op::Cast,   Op::Minimum, Op::Maximum};
  return contains(kOps, op);
}

}  // namespace

bool mayBeEpsilon(const Expr& real) {
  return real.isLiteral() ? isEpsilon(real.number().real)
                          : real.op() == Op::Load && hasElement(real.source(), isEpsilon);
}

Epsilons::Epsilons(const Function& function) {
  for (const BasicBlock& block : function.blocks) {
    for (const Instruction& instruction : block.instructions) {
      if (storesEpsilon(instruction)) tensors_.insert(instruction.result);
    }
    for (const Move& move : movesOf(function, block.terminator)) {
      if (tensors_.contains(move.from)) tensors_.insert(move.to);
    }
  }
}

bool Epsilons::storesEpsilon(const Instruction& instruction) {
  if (!isFloat(instruction.result.type())) return false;
  if (const auto* contraction = std::get_if<Contraction>(&instruction.operation))
    return isEpsilon(contraction->low) || isAllEpsilons(contraction->bias);
  const auto* compute = std::get_if<Compute>(&instruction.operation);
  return compute != nullptr &&
         std::ranges::any_of(compute->nests, [&](const Nest& nest) { return in(nest.value) != Epsilon::None; });
}

Epsilon Epsilons::in(const Expr& real) {
  if (!known_.contains(real)) known_.emplace(real, find(real));
  return known_.at(real);
}

Epsilon Epsilons::find(const Expr& real) {
  if (!isFloat(real.type())) return Epsilon::None;
  if (real.isLiteral()) return isEpsilon(real.number().real) ? Epsilon::Held : Epsilon::None;
  if (real.op() == Op::Load) {
    if (tensors_.contains(real.source())) return Epsilon::Stored;
    return isAllEpsilons(real.source()) ? Epsilon::Held : Epsilon::None;
  }
  if (real.op() == Op::MultiplyAdd) return in(real.operand(2));
  if (!passesTermsOn(real.op())) return Epsilon::None;
  Epsilon epsilon = Epsilon::None;
  for (const Expr& operand : real.operands()) epsilon = std::max(epsilon, in(operand));
  return epsilon;
}

double Epsilons::noiseFloorOf(const Expr& real) {
  if (!noiseFloors_.contains(real)) noiseFloors_.emplace(real, findNoiseFloor(real));
  return noiseFloors_.at(real);
}

double Epsilons::findNoiseFloor(const Expr& real) {
  const double wideFloor = std::ldexp(kLeastResolved, kTensorFraction - kWideFraction);
  if (!isFloat(real.type()) || real.isLiteral() || real.op() == Op::Exp) return wideFloor;
  if (real.op() == Op::Multiply || real.op() == Op::MultiplyAdd) {
    const auto scaleOf = [&](const Expr& factor) {
      return factor.isLiteral() ? std::abs(factor.number().real) : noiseFloorOf(factor);
    };
    const double rest = real.op() == Op::MultiplyAdd ? noiseFloorOf(real.operand(2)) : wideFloor;
    return std::max(scaleOf(real.operand(0)) * scaleOf(real.operand(1)), rest);
  }
  if (real.op() == Op::Load && isAllEpsilons(real.source())) return wideFloor;
  if (!passesTermsOn(real.op())) return kLeastResolved;
  double floor = wideFloor;
  for (const Expr& operand : real.operands()) floor = std::max(floor, noiseFloorOf(operand));
  return floor;
}

}  // namespace onnx2rv::backend::q16
