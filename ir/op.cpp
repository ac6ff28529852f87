#include "ir/op.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>

#include "support/error.h"

namespace onnx2rv::ir {
namespace {

/// The types that an operation is defined for.
enum Domain : uint8_t { Any, Integers, Floats };

struct OpFacts {
  Op op;
  std::string_view name;
  size_t operands;
  Domain domain;
  int instructions;
  double (*function)(double) = nullptr;
};

constexpr auto kOps = std::to_array<OpFacts>({
    {Op::Literal, "literal", 0, Any, 0},
    {Op::Variable, "variable", 0, Any, 0},
    {Op::Load, "load", 1, Any, 1},
    {Op::Cast, "cast", 1, Any, 1},
    {Op::BitCast, "bitcast", 1, Any, 1},
    {Op::Saturate, "saturate", 1, Any, 3},
    {Op::Checked, "checked", 2, Any, 2},
    {Op::Negate, "negate", 1, Any, 1, [](double x) { return -x; }},
    {Op::Abs, "abs", 1, Any, 1, [](double x) { return std::fabs(x); }},
    {Op::Add, "+", 2, Any, 1},
    {Op::Subtract, "-", 2, Any, 1},
    {Op::Multiply, "*", 2, Any, 1},
    {Op::Divide, "/", 2, Any, 8},
    {Op::Remainder, "fmod", 2, Any, 8},
    {Op::Min, "min", 2, Any, 1},
    {Op::Max, "max", 2, Any, 1},
    {Op::Less, "<", 2, Any, 1},
    {Op::LessEqual, "<=", 2, Any, 1},
    {Op::Equal, "==", 2, Any, 1},
    {Op::NotEqual, "!=", 2, Any, 1},
    {Op::Select, "select", 3, Any, 2},
    {Op::And, "&", 2, Integers, 1},
    {Op::Or, "|", 2, Integers, 1},
    {Op::Xor, "^", 2, Integers, 1},
    {Op::ShiftLeft, "<<", 2, Integers, 1},
    {Op::ShiftRight, ">>", 2, Integers, 1},
    {Op::LeadingZeros, "leading_zeros", 1, Integers, 12},
    {Op::SaturatingAdd, "saturating_add", 2, Integers, 4},
    {Op::Overflowed, "overflowed", 2, Integers, 1},
    {Op::Unlikely, "unlikely", 1, Integers, 0},
    {Op::Ldexp, "ldexp", 2, Integers, 30},
    {Op::MultiplyAdd, "fma", 3, Floats, 1},
    {Op::Floor, "floor", 1, Floats, 6, [](double x) { return std::floor(x); }},
    {Op::Round, "rint", 1, Floats, 6, [](double x) { return std::nearbyint(x); }},
    {Op::Binade, "binade", 1, Floats, 3},
    {Op::Sqrt, "sqrt", 1, Floats, 10, [](double x) { return std::sqrt(x); }},
    {Op::Exp, "exp", 1, Floats, 20, [](double x) { return std::exp(x); }},
    {Op::Log, "log", 1, Floats, 40, [](double x) { return std::log(x); }},
    {Op::Pow, "pow", 2, Floats, 100},
    {Op::Sigmoid, "sigmoid", 1, Floats, 25, [](double x) { return 1 / (1 + std::exp(-x)); }},
    {Op::Softplus, "softplus", 1, Floats, 35,
     [](double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::fabs(x))); }},
    {Op::Tanh, "tanh", 1, Floats, 25, [](double x) { return std::tanh(x); }},
    {Op::Erf, "erf", 1, Floats, 25, [](double x) { return std::erf(x); }},
    {Op::Sin, "sin", 1, Floats, 50, [](double x) { return std::sin(x); }},
    {Op::Cos, "cos", 1, Floats, 50, [](double x) { return std::cos(x); }},
    {Op::Tan, "tan", 1, Floats, 100, [](double x) { return std::tan(x); }},
    {Op::Asin, "asin", 1, Floats, 100, [](double x) { return std::asin(x); }},
    {Op::Acos, "acos", 1, Floats, 100, [](double x) { return std::acos(x); }},
    {Op::Atan, "atan", 1, Floats, 100, [](double x) { return std::atan(x); }},
    {Op::Sinh, "sinh", 1, Floats, 100, [](double x) { return std::sinh(x); }},
    {Op::Cosh, "cosh", 1, Floats, 100, [](double x) { return std::cosh(x); }},
    {Op::Asinh, "asinh", 1, Floats, 100, [](double x) { return std::asinh(x); }},
    {Op::Acosh, "acosh", 1, Floats, 100, [](double x) { return std::acosh(x); }},
    {Op::Atanh, "atanh", 1, Floats, 100, [](double x) { return std::atanh(x); }},
    {Op::Sum, "sum", 2, Any, 2},
    {Op::SaturatingSum, "saturating_sum", 2, Integers, 5},
    {Op::Product, "product", 2, Any, 2},
    {Op::Minimum, "minimum", 2, Any, 2},
    {Op::Maximum, "maximum", 2, Any, 2},
});

constexpr bool inOrder() {
  for (size_t index = 0; index < kOps.size(); ++index) {
    if (kOps[index].op != static_cast<Op>(index)) return false;
  }
  return kOps.back().op == Op::Maximum;
}
static_assert(inOrder(), "kOps lists every Op, in order");

const OpFacts& factsOf(Op op) { return kOps[static_cast<size_t>(op)]; }

template <class Scalar>
bool compare(Op op, Scalar a, Scalar b) {
  switch (op) {
    case Op::Less: return a < b;
    case Op::LessEqual: return a <= b;
    case Op::Equal: return a == b;
    default: return a != b;
  }
}

double binade(double x, ElementType type) {
  const double smallestNormal =
      type == ElementType::Float32 ? std::numeric_limits<float>::min() : std::numeric_limits<double>::min();
  if (!std::isfinite(x)) return std::numeric_limits<double>::infinity();
  return std::fabs(x) < smallestNormal ? 0 : std::ldexp(1.0, std::ilogb(x));
}

double evaluateFloat(Op op, ElementType type, std::span<const Number> operands) {
  const double a = operands[0].real;
  if (const auto function = factsOf(op).function) return function(a);
  if (op == Op::Binade) return binade(a, type);
  const double b = operands[1].real;
  switch (op) {
    case Op::Add: return a + b;
    case Op::Subtract: return a - b;
    case Op::Multiply: return a * b;
    case Op::Divide: return a / b;
    case Op::Remainder: return std::fmod(a, b);
    case Op::Min: return std::isunordered(a, b) ? NAN : std::min(a, b);
    case Op::Max: return std::isunordered(a, b) ? NAN : std::max(a, b);
    case Op::Pow: return std::pow(a, b);
    case Op::MultiplyAdd: return std::fma(a, b, operands[2].real);
    default: bug("not a float operation");
  }
}

Wide saturated(Wide value, ElementType type, Status& status) {
  const Interval limits = Interval::of(type);
  if (value < limits.low || value > limits.high) status = worse(status, Status::Saturated);
  return std::clamp(value, limits.low, limits.high);
}

Wide evaluateInteger(Op op, ElementType type, ElementType operandType, std::span<const Number> operands,
                     Status& status) {
  const Wide a = wideOf(operands[0], operandType);
  const Wide b = operands.size() > 1 ? wideOf(operands[1], operandType) : 0;
  const int width = bitsOf(operandType);
  switch (op) {
    case Op::Saturate: return saturated(a, type, status);
    case Op::Checked:
      if (a >= 0 && a < b) return a;
      status = worse(status, Status::IndexOutOfRange);
      return 0;
    case Op::Unlikely: return a;
    case Op::Negate: return -a;
    case Op::Abs: return a < 0 ? -a : a;
    case Op::Add: return a + b;
    case Op::Subtract: return a - b;
    case Op::Multiply: return static_cast<uint64_t>(a) * static_cast<uint64_t>(b);  // NOLINT: only the low bits count
    case Op::Divide: return b == 0 ? -1 : a / b;                                    // as RISC-V defines it
    case Op::Remainder: return b == 0 ? a : a % b;
    case Op::Min: return std::min(a, b);
    case Op::Max: return std::max(a, b);
    case Op::And: return a & b;
    case Op::Or: return a | b;
    case Op::Xor: return a ^ b;
    case Op::ShiftLeft: return static_cast<uint64_t>(a) << (b & (width - 1));
    case Op::ShiftRight: return a >> (b & (width - 1));
    case Op::LeadingZeros: return std::countl_zero(static_cast<uint64_t>(a) << (64 - width));
    case Op::SaturatingAdd: return saturated(a + b, type, status);
    case Op::Overflowed:
      if (b != 0) status = worse(status, Status::Saturated);
      return a;
    default: bug("not an integer operation");
  }
}

}  // namespace

std::string_view nameOf(Op op) { return factsOf(op).name; }
std::optional<Op> opNamed(std::string_view name) {
  const auto* const row = std::ranges::find(kOps, name, &OpFacts::name);
  return row != kOps.end() ? std::optional(row->op) : std::nullopt;
}

size_t operandCountOf(Op op) { return factsOf(op).operands; }

bool isDefinedFor(Op op, ElementType type) { return factsOf(op).domain != (isFloat(type) ? Integers : Floats); }

std::optional<ElementType> fixedTypeOfOperand(Op op, size_t position) {
  if ((op == Op::Select && position == 0) || (op == Op::Overflowed && position == 1)) return ElementType::Bool;
  if (op == Op::Ldexp) return ElementType::Int32;
  const bool takesInt32 = op == Op::ShiftLeft || op == Op::ShiftRight || op == Op::Checked;
  return takesInt32 && position == 1 ? std::optional(ElementType::Int32) : std::nullopt;
}

int instructionsOf(Op op) { return factsOf(op).instructions; }

Op combinerOf(Op reduction) {
  switch (reduction) {
    case Op::Sum: return Op::Add;
    case Op::SaturatingSum: return Op::SaturatingAdd;
    case Op::Product: return Op::Multiply;
    case Op::Minimum: return Op::Min;
    case Op::Maximum: return Op::Max;
    default: bug("not a reduction");
  }
}

Number identityOf(Op reduction, ElementType type) {
  if (reduction != Op::Minimum && reduction != Op::Maximum) {
    return convert({.integer = reduction == Op::Product ? 1 : 0}, ElementType::Int32, type);
  }
  const bool highest = reduction == Op::Minimum;
  if (isFloat(type)) return {.real = (highest ? 1 : -1) * std::numeric_limits<double>::infinity()};
  return wrappedTo(type, highest ? Interval::of(type).high : Interval::of(type).low);
}

Status worse(Status first, Status second) {
  return first < Status::Done || second < Status::Done ? std::min(first, second) : std::max(first, second);
}

Number evaluate(Op op, ElementType type, ElementType operandType, std::span<const Number> operands, Status& status) {
  if (op == Op::Cast) return convert(operands[0], operandType, type);
  if (op == Op::BitCast) return fromBitPattern(bitPatternOf(operands[0], operandType), type);
  if (op == Op::Select) return operands[operands[0].integer != 0 ? 1 : 2];
  if (op == Op::Ldexp) {
    const auto exponent = static_cast<int>(operands[1].integer);
    return roundedTo(type, exponent < kLeastNanExponent ? std::ldexp(operands[0].integer, exponent) : NAN);
  }
  if (isComparison(op)) {
    const bool holds = isFloat(operandType)
                           ? compare(op, operands[0].real, operands[1].real)
                           : compare(op, wideOf(operands[0], operandType), wideOf(operands[1], operandType));
    return {.integer = holds ? 1 : 0};
  }
  if (isFloat(operandType)) return roundedTo(type, evaluateFloat(op, type, operands));
  return wrappedTo(type, evaluateInteger(op, type, operandType, operands, status));
}

}  // namespace onnx2rv::ir
