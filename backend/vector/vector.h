// The IR's scalar operations on many elements at once.
#pragma once

#include <algorithm>

#include "backend/scalar/scalar.h"
#include "ir/expr.h"

namespace onnx2rv::backend {

/// Works on a Scalar whose `low` is a vector, with one value in each lane. Any other Scalar is the same in all lanes.
///
/// Elements have their type's size, and a bool is a mask. A 64-bit integer is a pair of 32-bit vectors on every core,
/// because Zve32x has nothing wider; its `high` may be a scalar. Integer results and reports are those of
/// ScalarEmitter.
class VectorEmitter {
 public:
  VectorEmitter(MachineBuilder& code, ScalarEmitter& scalars, const Lanes& lanes)
      : code_(code), scalars_(scalars), lanes_(lanes) {}

  static int elementBytesOf(ir::ElementType type) { return std::min(bytesOf(type), 4); }
  /// Without an FPU a float is only its bits, which vectors can move and select.
  static bool canHold(ir::ElementType type, const Isa& isa) {
    return isInteger(type) ||
           (type == ir::ElementType::Float32 && (isa.hasVectorsOf(4, true) || isa.floatBytes() == 0));
  }
  /// Whether a node of a legalized nest has a vector form.
  static bool canCompute(const ir::Expr& node, const Isa& isa);
  /// Whether a reduction gives its result however its iterations are dealt to lanes, a float's rounding aside.
  static bool canFold(const ir::Expr& reduction);

  const Lanes& lanes() const { return lanes_; }

  /// first, first + 1, ...
  Reg sequence(Reg first);
  Scalar load(ir::ElementType type, const Address& address, int64_t stride);
  Scalar gather(ir::ElementType type, const Address& address, Reg offsets);
  void store(const Scalar& value, const Address& address, int64_t stride);
  /// Returns a copy in new vectors, which `accumulate` may assign to.
  Scalar copy(const Scalar& value);

  Scalar apply(ir::Op op, ir::ElementType type, const ir::Interval& range, std::span<const Scalar> operands);
  /// total = total `op` term, lane by lane.
  void accumulate(ir::Op op, const Scalar& total, const Scalar& term);
  /// Combines all the lanes of `terms` into a scalar total.
  void fold(ir::Op op, const Scalar& total, const Scalar& terms);
  /// How many lanes hold an int64 so large that a sum of `count` such terms might overflow.
  Reg countHuge(const Scalar& terms, int64_t count);

 private:
  /// Returns the value with a 64-bit integer in two words, as on RV32.
  Scalar split(const Scalar& value);
  Reg spread(Reg value, int bytes = 4);
  /// This works as the builder's `op` does, but gives a vector even for two scalars.
  Reg op(Opcode opcode, Reg a, Reg b, int bytes = 4);
  Reg maskOf(const Scalar& flag);
  Reg inverse(Reg mask) { return code_.op(Opcode::Vmnand, mask, mask); }
  Scalar select(Reg mask, const Scalar& then, const Scalar& otherwise);
  Scalar fromMemory(ir::ElementType type, const std::function<Reg(int64_t offset)>& read);
  Scalar applyFlags(ir::Op op, std::span<const Scalar> operands);
  void foldExtreme(Opcode reduction, const Scalar& total, Reg lanes);
  Scalar applyFloat(ir::Op op, std::span<const Scalar> operands);
  Scalar convert(const Scalar& value, ir::ElementType type);
  /// Reports `status` if any lane of `mask` is set, and then runs `repair`.
  void reportWhere(Reg mask, ir::Status status, const MachineBuilder::Body& repair = {});

  // integers.cpp
  Scalar applyInteger(ir::Op op, ir::ElementType type, const ir::Interval& range, std::span<const Scalar> operands);
  Reg applyWord(ir::Op op, const Scalar& a, const Scalar& b);
  Scalar resize(const Scalar& value, ir::ElementType type);
  Reg less(Reg a, Reg b, bool isUnsigned, int bytes = 4);
  Reg compare(ir::Op op, const Scalar& a, const Scalar& b);
  Scalar saturate(const Scalar& value);
  Scalar saturatingAdd(const Scalar& a, const Scalar& b);
  Scalar checked(const Scalar& index, const Scalar& limit);
  Reg leadingZeros(const Scalar& value);

  // pairs.cpp
  Scalar applyPair(ir::Op op, const Scalar& a, const Scalar& b);
  Scalar multiplyPair(const Scalar& a, const Scalar& b);
  Scalar dividePair(const Scalar& dividend, Reg divisor);
  Scalar shiftPair(ir::Op op, const Scalar& value, int amount);
  Scalar shiftPair(ir::Op op, const Scalar& value, const Scalar& amount);
  Scalar foldPair(ir::Op op, const Scalar& terms);

  MachineBuilder& code_;
  ScalarEmitter& scalars_;
  Lanes lanes_;
};

}  // namespace onnx2rv::backend
