// The IR's scalar operations in machine instructions, for every element type on every ISA.
#pragma once

#include <functional>
#include <optional>
#include <span>

#include "backend/machine/module.h"
#include "ir/op.h"

namespace onnx2rv::backend {

/// A value of an IR type in registers.
///
/// An integer of up to 32 bits is extended as its type says, except that on RV64 a uint32 is sign-extended, as the
/// psABI has it. A 64-bit integer on RV32 takes two registers. A float without an FPU is held as its bits.
struct Scalar {
  ir::ElementType type;
  Reg low;
  Reg high{};
  /// The range of an integer.
  ir::Interval range{};
  /// A bool may have a branch condition that tests the same, which saves computing it.
  std::optional<Condition> condition{};
};

/// Returns the instruction for single precision.
std::optional<Opcode> floatInstructionFor(ir::Op op);

/// Division by a word whose top bit is set is the only wide one that Q16.16 needs.
inline bool isNormalized(const ir::Interval& divisor) { return divisor.within({ir::Wide{1} << 31, UINT32_MAX}); }

class ScalarEmitter {
 public:
  using TermSink = std::function<void(const Scalar&)>;

  ScalarEmitter(MachineBuilder& code, Module& module) : code_(code), module_(module), isa_(module.isa()) {}

  Scalar literal(ir::ElementType type, ir::Number value);
  Scalar load(ir::ElementType type, const Address& address);
  void store(const Scalar& value, const Address& address);
  /// Returns a copy in new registers, which `move` may assign to.
  Scalar copy(const Scalar& value);
  void move(const Scalar& to, const Scalar& from);

  /// Emits any operation that `legalized` leaves, other than a leaf or a reduction. `range` is that of an integer
  /// result.
  Scalar apply(ir::Op op, ir::ElementType type, const ir::Interval& range, std::span<const Scalar> operands);
  /// total = total `op` term
  void accumulate(ir::Op op, const Scalar& total, const Scalar& term);
  /// Combines into `total` each term that `emitLoop` passes to its argument.
  void reduce(ir::Op op, const Scalar& total, const std::function<void(const TermSink&)>& emitLoop);

 private:
  bool inFloatRegister(ir::ElementType type) const { return isFloat(type) && bytesOf(type) <= isa_.floatBytes(); }
  bool inPair(ir::ElementType type) const { return bytesOf(type) > isa_.wordBytes() && !inFloatRegister(type); }
  Condition conditionOf(const Scalar& flag) const { return flag.condition.value_or(Condition{Opcode::Bne, flag.low}); }
  Scalar flagOf(const Condition& condition);
  Scalar select(const Condition& condition, const Scalar& then, const Scalar& otherwise);
  Scalar call(Library library, const std::string& symbol, ir::ElementType type, std::span<const Scalar> operands);

  // integers.cpp
  Scalar applyInteger(ir::Op op, ir::ElementType type, const ir::Interval& range, std::span<const Scalar> operands);
  Scalar applyWord(ir::Op op, const Scalar& a, const Scalar& b);
  Scalar wrap(Reg value, ir::ElementType type);
  Scalar resize(const Scalar& value, ir::ElementType type);
  Scalar saturate(const Scalar& value, ir::ElementType type);
  Scalar saturatingAdd(const Scalar& a, const Scalar& b);
  Scalar checked(const Scalar& index, const Scalar& limit);
  Condition compare(ir::Op op, const Scalar& a, const Scalar& b);

  // pairs.cpp
  Scalar applyPair(ir::Op op, const Scalar& a, const Scalar& b);
  Scalar multiplyPair(const Scalar& a, const Scalar& b);
  Scalar dividePair(const Scalar& dividend, Reg divisor);
  Scalar shiftPair(ir::Op op, const Scalar& value, int amount);
  Scalar shiftPair(ir::Op op, const Scalar& value, Reg amount);
  Condition comparePair(ir::Op op, const Scalar& a, const Scalar& b);

  // floats.cpp
  Scalar applyFloat(ir::Op op, std::span<const Scalar> operands);
  Scalar callSoftFloat(ir::Op op, std::span<const Scalar> operands);
  /// Min or Max, in the registers of `extreme`.
  void keepExtreme(ir::Op op, const Scalar& extreme, const Scalar& term);
  Scalar compareFloats(ir::Op op, const Scalar& a, const Scalar& b);
  Scalar convertFloat(const Scalar& value, ir::ElementType type);
  Scalar reinterpret(const Scalar& value, ir::ElementType type);

  MachineBuilder& code_;
  Module& module_;
  const Isa& isa_;
};

}  // namespace onnx2rv::backend
