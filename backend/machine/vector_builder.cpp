// The builder's vector half. Code that is written for scalars works on vectors too: an operation with a vector operand
// becomes its vector form, and an address that is spread over lanes loads and stores vectors.
#include <fmt/format.h>

#include <algorithm>

#include "backend/machine/builder.h"
#include "support/error.h"

namespace onnx2rv::backend {
namespace {

using enum Opcode;

struct VectorForm {
  Opcode scalar;
  Opcode vector;
  /// The one that gives the same with its operands swapped, if there is one.
  std::optional<Opcode> swapped{};
};

constexpr auto kVectorForms = std::to_array<VectorForm>({
    {Add, Vadd, Vadd},
    {Addi, Vadd},
    {Sub, Vsub, Vrsub},
    {And, Vand, Vand},
    {Andi, Vand},
    {Or, Vor, Vor},
    {Ori, Vor},
    {Xor, Vxor, Vxor},
    {Xori, Vxor},
    {Sll, Vsll},
    {Slli, Vsll},
    {Srl, Vsrl},
    {Srli, Vsrl},
    {Sra, Vsra},
    {Srai, Vsra},
    {Min, Vmin, Vmin},
    {Minu, Vminu, Vminu},
    {Max, Vmax, Vmax},
    {Maxu, Vmaxu, Vmaxu},
    {Mul, Vmul, Vmul},
    {Mulh, Vmulh, Vmulh},
    {Mulhu, Vmulhu, Vmulhu},
    {Div, Vdiv},
    {Divu, Vdivu},
    {Rem, Vrem},
    {Remu, Vremu},
    {FaddS, Vfadd, Vfadd},
    {FsubS, Vfsub, Vfrsub},
    {FmulS, Vfmul, Vfmul},
    {FdivS, Vfdiv, Vfrdiv},
    {FminS, Vfmin, Vfmin},
    {FmaxS, Vfmax, Vfmax},
    {FsqrtS, Vfsqrt},
    {FsgnjS, Vfsgnj},
    {FsgnjnS, Vfsgnjn},
    {FsgnjxS, Vfsgnjx},
    {FmaddS, Vfmacc, Vfmacc},
});

/// A vector instruction is its own vector form.
VectorForm vectorFormOf(Opcode opcode) {
  const OpcodeFacts& facts = factsOf(opcode);
  if (facts.isVector())
    return facts.form == Form::VectorAccumulate ? VectorForm{opcode, opcode, opcode} : VectorForm{opcode, opcode};
  const Opcode single = inSinglePrecision(opcode);
  const auto* const form = std::ranges::find(kVectorForms, single, &VectorForm::scalar);
  if (form == kVectorForms.end()) bug(fmt::format("{} has no vector form", facts.mnemonic));
  return *form;
}

}  // namespace

Reg MachineBuilder::vector(const VectorType& type) {
  ensure(type.registers(isa_) <= kLargestGroup && type.lanes.count <= type.lanes.capacity, "a vector is too long");
  const Reg result = variable(Bank::Vector);
  routine_.vectorTypes.emplace(result.id, type);
  return result;
}

Reg MachineBuilder::vectorResultOf(Opcode opcode, Reg a, Reg b, Reg c) {
  const OpcodeFacts& facts = factsOf(vectorFormOf(opcode).vector);
  if (facts.resultBank != Bank::Vector) return variable(facts.resultBank);
  if (facts.form == Form::VectorAccumulate && c.isVector()) return like(c);
  const VectorType type = typeOf(a.isVector() ? a : b.isVector() ? b : c);
  switch (facts.sizing) {
    case Sizing::Widening: return vector(type.withElements(type.elementBytes * 2));
    case Sizing::Narrowing: return vector(type.withElements(type.elementBytes / 2));
    case Sizing::OfSource: return vector(type.withElements(0));
    default: return vector(type);
  }
}

void MachineBuilder::assignVector(Reg result, Opcode opcode, Reg a, Reg b, Reg c) {
  VectorForm form = vectorFormOf(opcode);
  // Only the second operand can be a scalar.
  if (!a.isVector() && b.isVector() && form.swapped) {
    std::swap(a, b);
    form.vector = *form.swapped;
  }
  if (!a.isVector()) a = splat(typeOf(b.isVector() ? b : result), a);
  if (factsOf(form.vector).form == Form::VectorAccumulate && c != result) {
    // The sum is made in place, so a result that is also a factor must wait.
    const Reg sum = result == a || result == b ? like(result) : result;
    move(sum, c);
    emit({form.vector, sum, {a, b, sum}});
    if (sum != result) move(result, sum);
    return;
  }
  emit({form.vector, result, {a, b, c}});
}

void MachineBuilder::assignVector(Reg result, Opcode opcode, Reg a, int64_t immediate) {
  const OpcodeFacts& facts = factsOf(vectorFormOf(opcode).vector);
  if (!facts.takesVectorImmediate(immediate)) return assignVector(result, opcode, a, constant(immediate), {});
  emit({facts.opcode, result, {a}, immediate});
}

void MachineBuilder::moveVector(Reg to, Reg from) {
  if (from.isVector()) return emit({ofSize(Vmv1r, typeOf(to).registers(isa_)), to, {from}});
  emit({from.bank == Bank::Float ? Vfmv : Vmv, to, {from}});
}

Reg MachineBuilder::splat(const VectorType& type, Reg scalar) {
  const Reg result = vector(type);
  move(result, scalar);
  return result;
}

Reg MachineBuilder::laneNumbers(const VectorType& type) {
  const Reg result = vector(type);
  emit({Vid, result});
  return result;
}

Reg MachineBuilder::resized(Reg integers, int bytes, bool isUnsigned) {
  while (typeOf(integers).elementBytes > bytes) integers = op(Vnsrl, integers, 0);
  const int factor = bytes / typeOf(integers).elementBytes;
  if (factor == 1) return integers;
  const Reg result = vector(typeOf(integers).withElements(bytes));
  emit({ofSize(isUnsigned ? Vzext2 : Vsext2, factor / 2), result, {integers}});
  return result;
}

Reg MachineBuilder::merge(Reg mask, Reg then, Reg otherwise) {
  const Reg result = like(otherwise);
  // The copy alone is tied to v0, and costs nothing where the mask can be made there.
  emit({then.bank == Bank::Float ? Vfmerge : Vmerge, result, {otherwise, then, copy(mask)}});
  return result;
}

Reg MachineBuilder::reduce(Opcode reduction, Reg values, Reg start) {
  const bool floats = start.bank == Bank::Float;
  const Reg first = like(values);
  emit({floats ? VfmvSF : VmvSX, first, {start}});
  const Reg total = like(values);
  emit({reduction, total, {values, first}});
  return op(floats ? VfmvFS : VmvXS, total);
}

Reg MachineBuilder::gather(int bytes, Reg base, Reg offsets) {
  const Reg result = vector(typeOf(offsets).withElements(bytes));
  emit({Vluxei32, result, {base, offsets}});
  return result;
}

Reg MachineBuilder::loadVector(int bytes, const Address& address) {
  const auto& [lanes, stride] = *address.spread;
  const Reg pointer = address.offset == 0 ? address.base : pointerTo(address);
  const Reg step = stride == bytes ? Reg{} : constant(stride);
  const Reg result = vector({lanes, bytes});
  emit({ofSize(step ? Vlse8 : Vle8, bytes), result, {pointer, step}});
  return result;
}

void MachineBuilder::storeVector(int bytes, Reg value, const Address& address) {
  const auto& [lanes, stride] = *address.spread;
  value = value.isVector() ? resized(value, bytes) : splat({lanes, bytes}, value);
  const Reg pointer = address.offset == 0 ? address.base : pointerTo(address);
  const Reg step = stride == bytes ? Reg{} : constant(stride);
  emit({ofSize(step ? Vsse8 : Vse8, bytes), {}, {pointer, value, step}});
}

}  // namespace onnx2rv::backend
