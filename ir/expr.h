// Scalar expressions: what a loop nest computes for one element.
//
// An Expr is an immutable node of a DAG, written with C++'s own operators: `max(x(i) * 0.5 + 1, 0)`. A bare C++
// number takes the type of the expression beside it. Building a node folds constants and trivial identities, and
// works out the range of an integer.
#pragma once

#include <concepts>
#include <functional>
#include <memory>
#include <vector>

#include "ir/op.h"
#include "ir/value.h"

namespace onnx2rv::ir {

class Expr {
 public:
  struct Node;

  Expr() = default;
  explicit Expr(std::shared_ptr<const Node> node) : node_(std::move(node)) {}
  // NOLINTBEGIN(google-explicit-constructor): numbers mix freely with expressions
  Expr(double value);
  Expr(int64_t value);
  Expr(int value) : Expr(int64_t{value}) {}
  // NOLINTEND(google-explicit-constructor)

  explicit operator bool() const { return node_ != nullptr; }
  /// The very same node. `equal` builds a comparison.
  bool operator==(const Expr& other) const { return node_ == other.node_; }
  size_t hash() const { return std::hash<const void*>()(node_.get()); }

  Op op() const;
  ElementType type() const;
  const std::vector<Expr>& operands() const;
  const Expr& operand(size_t index) const { return operands()[index]; }
  /// Meaningful for integers.
  const Interval& range() const;

  bool isLiteral() const { return op() == Op::Literal; }
  bool isLiteral(double value) const { return isLiteral() && realOf(number(), type()) == value; }
  /// Returns the number of a Literal.
  Number number() const;
  /// Returns the tensor that a Load reads.
  const Value& source() const;
  /// Returns the most iterations that a Variable's loop takes.
  int64_t tripCount() const { return static_cast<int64_t>(range().high) + 1; }

  /// Whether the value can change from one iteration of `variable` to the next.
  bool dependsOn(const Expr& variable) const;
  bool dependsOnlyOn(std::span<const Expr> variables) const;
  /// Whether it depends on no variable at all.
  bool isClosed() const;

  const Node& node() const { return *node_; }

 private:
  std::shared_ptr<const Node> node_;
};

using Indices = std::vector<Expr>;

/// Whether computing it may report a saturation. No simplification drops such a node.
bool maySaturate(const Expr& expr);
/// Whether it is a sum with too many terms to be multiplied out.
bool isLongSum(const Expr& expr);

/// `value`, converted to `type`.
Expr literal(ElementType type, const Expr& value);
Expr literal(ElementType type, Number value);

/// A new loop index. Variables are told apart by identity.
Expr variable(const Extent& extent);
/// Returns the variable of a loop whose `tripCount` is known only at run time, and is clamped to 0..bound.
Expr variable(int64_t bound, const Expr& tripCount);
/// Returns an index for each axis, which is a plain 0 where the extent is 1.
Indices variablesFor(const Shape& shape);
/// An extent as an int32 expression.
Expr lengthOf(const Extent& extent);

/// `address` must provably lie inside `source`; Value::operator() sees to that.
Expr load(const Value& source, const Expr& address);
/// An index of any integer type as int32, checked against 0 <= index < limit unless its range proves it.
Expr checkedIndex(const Expr& index, const Expr& limit);

/// Builds any operation whose type follows from its operands.
Expr apply(Op op, std::vector<Expr> operands);
/// Returns the same node over other operands.
Expr withOperands(const Expr& expr, std::vector<Expr> operands);

Expr cast(const Expr& x, ElementType type);
Expr bitCast(const Expr& x, ElementType type);
Expr saturate(const Expr& x, ElementType type);

/// Combines `body` over every index of `shape`. The last axis turns fastest.
Expr reduce(Op reduction, const Shape& shape, const std::function<Expr(const Indices&)>& body);
Expr reduce(Op reduction, const Extent& extent, const std::function<Expr(const Expr&)>& body);

inline Expr operator-(const Expr& x) { return apply(Op::Negate, {x}); }
inline Expr operator+(const Expr& a, const Expr& b) { return apply(Op::Add, {a, b}); }
inline Expr operator-(const Expr& a, const Expr& b) { return apply(Op::Subtract, {a, b}); }
inline Expr operator*(const Expr& a, const Expr& b) { return apply(Op::Multiply, {a, b}); }
inline Expr operator/(const Expr& a, const Expr& b) { return apply(Op::Divide, {a, b}); }
inline Expr operator%(const Expr& a, const Expr& b) { return apply(Op::Remainder, {a, b}); }
inline Expr operator&(const Expr& a, const Expr& b) { return apply(Op::And, {a, b}); }
inline Expr operator|(const Expr& a, const Expr& b) { return apply(Op::Or, {a, b}); }
inline Expr operator^(const Expr& a, const Expr& b) { return apply(Op::Xor, {a, b}); }
inline Expr operator<<(const Expr& a, const Expr& b) { return apply(Op::ShiftLeft, {a, b}); }
inline Expr operator>>(const Expr& a, const Expr& b) { return apply(Op::ShiftRight, {a, b}); }
inline Expr operator<(const Expr& a, const Expr& b) { return apply(Op::Less, {a, b}); }
inline Expr operator>(const Expr& a, const Expr& b) { return apply(Op::Less, {b, a}); }
inline Expr operator<=(const Expr& a, const Expr& b) { return apply(Op::LessEqual, {a, b}); }
inline Expr operator>=(const Expr& a, const Expr& b) { return apply(Op::LessEqual, {b, a}); }
inline Expr equal(const Expr& a, const Expr& b) { return apply(Op::Equal, {a, b}); }
inline Expr notEqual(const Expr& a, const Expr& b) { return apply(Op::NotEqual, {a, b}); }
inline Expr logicalNot(const Expr& x) { return x ^ 1; }

inline Expr select(const Expr& condition, const Expr& then, const Expr& otherwise) {
  return apply(Op::Select, {condition, then, otherwise});
}
/// Selects as `select` does. The code for `then` lies out of the way, and runs only if the condition holds.
inline Expr selectRarely(const Expr& condition, const Expr& then, const Expr& otherwise) {
  return select(apply(Op::Unlikely, {condition}), then, otherwise);
}
inline Expr min(const Expr& a, const Expr& b) { return apply(Op::Min, {a, b}); }
inline Expr max(const Expr& a, const Expr& b) { return apply(Op::Max, {a, b}); }
inline Expr clamp(const Expr& x, const Expr& low, const Expr& high) { return min(max(x, low), high); }
inline Expr abs(const Expr& x) { return apply(Op::Abs, {x}); }
inline Expr floor(const Expr& x) { return apply(Op::Floor, {x}); }
inline Expr ceil(const Expr& x) { return -floor(-x); }
inline Expr roundEven(const Expr& x) { return apply(Op::Round, {x}); }
inline Expr ldexp(const Expr& mantissa, const Expr& exponent) { return apply(Op::Ldexp, {mantissa, exponent}); }
inline Expr sqrt(const Expr& x) { return apply(Op::Sqrt, {x}); }
inline Expr exp(const Expr& x) { return apply(Op::Exp, {x}); }
inline Expr log(const Expr& x) { return apply(Op::Log, {x}); }
inline Expr sigmoid(const Expr& x) { return apply(Op::Sigmoid, {x}); }
inline Expr tanh(const Expr& x) { return apply(Op::Tanh, {x}); }
inline Expr erf(const Expr& x) { return apply(Op::Erf, {x}); }

}  // namespace onnx2rv::ir

template <>
struct std::hash<onnx2rv::ir::Expr> {
  size_t operator()(const onnx2rv::ir::Expr& expr) const { return expr.hash(); }
};
