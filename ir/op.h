// The operations of scalar expressions, and what each one computes.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "ir/number.h"

namespace onnx2rv::ir {

/// Integers wrap, and divide towards zero. Operands and result share one type unless a comment says otherwise.
enum class Op : uint8_t {
  Literal,
  Variable,  // a loop's int32 index; its operand, if it has one, is the run-time trip count
  Load,      // the element of a tensor at a flat int32 address

  Cast,      // to any type
  BitCast,   // to a type of the same size
  Saturate,  // to another integer type, clamping and reporting a value that does not fit
  Checked,   // (integer, int32 limit): the index as int32; outside 0 <= index < limit it is 0 and fails the run

  Negate,
  Abs,
  Add,
  Subtract,
  Multiply,
  Divide,
  Remainder,  // has the dividend's sign
  Min,        // of floats, these two and their reductions keep a NaN
  Max,
  Less,  // these four give a bool
  LessEqual,
  Equal,
  NotEqual,
  Select,  // (bool, then, otherwise); both arms are evaluated

  And,
  Or,
  Xor,
  ShiftLeft,      // by an int32 that is less than the width
  ShiftRight,     // arithmetic for signed types
  LeadingZeros,   // of a non-zero integer of 32 or 64 bits, as int32
  SaturatingAdd,  // of signed integers of 32 or 64 bits, reporting an overflow
  Overflowed,     // (integer, bool): the integer, reporting a saturation where the bool holds
  Unlikely,       // the bool itself; a Select on it may skip what only its first arm needs, wherever it is false
  Ldexp,          // (int32 m, int32 e): the float32 nearest to m * 2^e, or a NaN where e is kLeastNanExponent or more

  MultiplyAdd,
  Floor,
  Round,   // ties to even
  Binade,  // the largest power of two that does not exceed the magnitude; 0 for 0 and for subnormals
  Sqrt,
  Exp,
  Log,
  Pow,
  Sigmoid,
  Softplus,
  Tanh,
  Erf,
  Sin,
  Cos,
  Tan,
  Asin,
  Acos,
  Atan,
  Sinh,
  Cosh,
  Asinh,
  Acosh,
  Atanh,

  Sum,  // these five are (body, variable): the body, combined over the variable's iterations
  SaturatingSum,
  Product,
  Minimum,
  Maximum,
};

/// Block floating point marks a block as NaN by an exponent that no number has, and that arithmetic keeps this large.
constexpr int32_t kLeastNanExponent = 1 << 20;

/// For the functions of libm, this is their name there.
std::string_view nameOf(Op op);
std::optional<Op> opNamed(std::string_view name);
size_t operandCountOf(Op op);
bool isDefinedFor(Op op, ElementType type);
/// Returns the type that an operand always has, as a shift's amount does. All the other operands share one type.
std::optional<ElementType> fixedTypeOfOperand(Op op, size_t position);
/// Returns roughly the instructions that it takes, which is enough to tell whether recomputing a value beats storing
/// it.
int instructionsOf(Op op);

inline bool isReduction(Op op) {
  return op == Op::Sum || op == Op::SaturatingSum || op == Op::Product || op == Op::Minimum || op == Op::Maximum;
}
inline bool isComparison(Op op) {
  return op == Op::Less || op == Op::LessEqual || op == Op::Equal || op == Op::NotEqual;
}
/// Whether the result's type is chosen freely, and does not follow from the operands.
inline bool isConversion(Op op) { return op == Op::Cast || op == Op::BitCast || op == Op::Saturate; }

/// The binary operation that a reduction repeats, and the value that it starts from.
Op combinerOf(Op reduction);
Number identityOf(Op reduction, ElementType type);

/// What a run has met, ordered as the values that `net_run` returns.
enum class Status : int8_t { InvalidBranch = -2, IndexOutOfRange = -1, Done = 0, Saturated = 1 };
/// An error outweighs a saturation.
Status worse(Status first, Status second);

/// Computes any operation but the three leaves and the reductions. `operandType` is that of the first operand.
Number evaluate(Op op, ElementType type, ElementType operandType, std::span<const Number> operands, Status& status);
/// What an integer operation may give for operands in these ranges.
Interval evaluateRange(Op op, ElementType type, std::span<const Interval> operands);

}  // namespace onnx2rv::ir
