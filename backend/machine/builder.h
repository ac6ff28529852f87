// Writes a routine on virtual registers. A generator that uses it reads like the loops that it emits.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <unordered_map>

#include "backend/machine/routine.h"
#include "ir/op.h"

namespace onnx2rv::backend {

/// One element for each lane, this many bytes apart.
struct Spread {
  Lanes lanes;
  int64_t stride;
};

/// The offset may be of any size.
struct Address {
  Reg base;
  int64_t offset = 0;
  /// If the address is spread over lanes, a load gives a vector, whose elements keep the size that they have in memory.
  std::optional<Spread> spread{};

  Address operator+(int64_t bytes) const { return {base, offset + bytes, spread}; }
  Address across(const std::optional<Lanes>& lanes, int64_t stride) const {
    return {base, offset, lanes ? std::optional(Spread{*lanes, stride}) : std::nullopt};
  }
};

/// What a branch tests: `branch` is one of Beq to Bgeu.
struct Condition {
  Opcode branch;
  Reg left;
  Reg right = kZero;

  Condition operator!() const;
};

/// What a caller must know of a routine.
struct Callee {
  std::string symbol;
  RegisterSet clobbers;
  int64_t stackBytes = 0;
  /// Whether it returns an ir::Status.
  bool reportsStatus = false;
  std::shared_ptr<const Usage> usage = std::make_shared<Usage>();
};

class MachineBuilder {
 public:
  using Body = std::function<void()>;
  static constexpr double kEvenChance = 0.5;

  explicit MachineBuilder(const Isa& isa);
  const Isa& isa() const { return isa_; }

  /// The first thing to ask for: the routine's integer or pointer arguments.
  std::vector<Reg> parameters(size_t count);
  /// Calls a generated routine. Its result, if it has one, is in the register returned.
  Reg call(const Callee& callee, std::span<const Reg> arguments);
  /// Calls with arguments and results in the registers that the psABI gives them, by their banks.
  std::vector<Reg> callWithBanks(const Callee& callee, std::span<const Reg> arguments, std::span<const Bank> results);
  void leave(Reg result = {});
  /// Notes a saturation or an error in the status, which `status` holds.
  void report(ir::Status status);
  /// Reports the status that a routine which was called has returned.
  void passOn(Reg status);
  /// Returns no register if nothing has been reported.
  Reg status() const { return status_; }
  /// Says in what order the routine goes through the argument or the constant that `pointer` points into.
  void describeTraffic(Reg pointer, const Traffic& pattern) { meter_.describe(pointer, pattern); }
  /// Says that the loop which has just ended moved `pointer` by `stride` bytes, `length` times.
  void describeWalk(Reg pointer, int64_t stride, int64_t length) {
    meter_.describe(pointer, Traffic::Walk{stride, length, runs_ * static_cast<double>(length)});
  }
  /// Says how many cycles more than the chances of its branches suggest the routine takes on the worst data.
  void describeWorstCase(double addedCycles) { meter_.addAtWorst(addedCycles); }
  Routine finish() &&;

  Reg variable(Bank bank = Bank::Integer) { return routine_.newRegister(bank); }
  /// A new register of the same bank, and of the same type if it is a vector.
  Reg like(Reg other) { return other.isVector() ? vector(typeOf(other)) : variable(other.bank); }
  /// If an operand is a vector, a scalar opcode stands for its vector form, and a scalar operand for itself in each
  /// lane.
  Reg op(Opcode opcode, Reg a, Reg b = {}, Reg c = {});
  Reg op(Opcode opcode, Reg a, int64_t immediate);
  void assign(Reg result, Opcode opcode, Reg a, Reg b = {}, Reg c = {});
  void assign(Reg result, Opcode opcode, Reg a, int64_t immediate);
  void move(Reg to, Reg from);
  /// A copy also gives a value a short life of its own: if the original is spilled, the copy is its one reload.
  Reg copy(Reg from);

  /// The result must not be assigned to, because it may be the zero register.
  Reg constant(int64_t value);
  Reg addressOf(const std::string& symbol);
  /// Both of these give their result in a new register.
  Reg plus(Reg value, int64_t addend);
  Reg pointerTo(const Address& address) { return plus(address.base, address.offset); }
  void advance(Reg value, int64_t addend);
  /// base + index * factor, with or without a multiplier.
  Reg scaledSum(Reg base, Reg index, int64_t factor);
  /// Signed, in place.
  void raiseTo(Reg value, Reg least);
  void lowerTo(Reg value, Reg most);

  Reg load(Opcode opcode, const Address& address);
  void store(Opcode opcode, Reg value, const Address& address);
  /// Eight aligned bytes of stack, good until the next call.
  Address temporary();

  Reg vector(const VectorType& type);
  VectorType typeOf(Reg vector) const { return routine_.typeOf(vector); }
  Reg splat(const VectorType& type, Reg scalar);
  Reg laneNumbers(const VectorType& type);
  /// Extended, or cut to their low bytes; the same register if they have that size.
  Reg resized(Reg integers, int bytes, bool isUnsigned = false);
  /// `then` may be a scalar.
  Reg merge(Reg mask, Reg then, Reg otherwise);
  /// Folds all the lanes into the scalar `start`, in a new register.
  Reg reduce(Opcode reduction, Reg values, Reg start);
  /// `offsets` are unsigned 32-bit numbers of bytes.
  Reg gather(int bytes, Reg base, Reg offsets);

  /// A `chance` is the share of the times that the condition is expected to hold. Only estimates depend on it.
  void when(const Condition& condition, const Body& body, double chance = kEvenChance);
  void choose(const Condition& condition, const Body& then, const Body& otherwise, double chance = kEvenChance);
  /// This works as `when` does, but puts the body out of the way of the common path.
  void rarely(const Condition& condition, const Body& body);
  /// Runs `body` at least once, and again while the condition that it returns holds. `tripCount` is the expected mean.
  void loop(double tripCount, const std::function<Condition()>& body);
  /// Tests first.
  void whileHolds(const Condition& condition, int64_t tripCount, const Body& body);
  void repeat(int64_t tripCount, const Body& body);
  /// Repeats, advancing `pointer` by `step` after each iteration. The pointer doubles as the counter.
  void sweep(Reg pointer, int64_t step, int64_t tripCount, const Body& body);

  Label newLabel() { return nextLabel_++; }
  void bind(Label label);
  void jump(Label target);
  void branch(const Condition& condition, Label target, double chance = kEvenChance);

  /// Goes above the next instruction.
  void comment(std::string text) { comment_ = std::move(text); }

 private:
  void emit(MachineInstruction instruction);
  void startStatus();
  std::vector<Reg> emitCall(const Callee& callee, std::span<const Reg> arguments, std::span<const Bank> results);
  /// Notes that this share of the block's runs goes to `target`, and starts a block for the rest.
  void divert(Label target, double chance);
  /// Returns the same address, with an offset that an instruction can hold.
  Address near(const Address& address);
  /// Ends a detour that began at `firstBlock`, keeping the far addresses from before it that are still right.
  void rejoin(Label after, std::unordered_map<int, Address> farBases, size_t firstBlock);
  void atFrequency(double factor, const Body& body);

  // vector_builder.cpp
  Reg vectorResultOf(Opcode opcode, Reg a, Reg b, Reg c);
  void assignVector(Reg result, Opcode opcode, Reg a, Reg b, Reg c);
  void assignVector(Reg result, Opcode opcode, Reg a, int64_t immediate);
  void moveVector(Reg to, Reg from);
  Reg loadVector(int bytes, const Address& address);
  void storeVector(int bytes, Reg value, const Address& address);

  const Isa& isa_;
  Routine routine_;
  Label nextLabel_ = 0;
  double frequency_ = 1;
  /// These are the expected runs that fall through to the next block, and those that go to each label.
  double runs_ = 1;
  std::unordered_map<Label, double> arrivals_;
  UsageMeter meter_;
  bool cold_ = false;
  Reg status_;
  std::string comment_;
  /// For each base register, this is the last far address that was made from it, as its register and its distance.
  std::unordered_map<int, Address> farBases_;
};

}  // namespace onnx2rv::backend
