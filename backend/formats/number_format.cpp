#include "backend/formats/number_format.h"

#include <algorithm>
#include <array>

namespace onnx2rv::backend {
namespace {

std::string_view arithmeticOf(const ir::Instruction& instruction, const NumberFormat& format) {
  const auto* contraction = std::get_if<ir::Contraction>(&instruction.operation);
  if (contraction != nullptr && contraction->quantization) return nameOf(contraction->quantization->activations());
  if (contraction == nullptr && std::get<ir::Compute>(instruction.operation).quantized)
    return nameOf(instruction.result.elementBytes() == 1 ? ir::DataType::Int8 : ir::DataType::Int16);
  std::vector<ir::Value> values = operandsOf(instruction);
  values.push_back(instruction.result);
  const auto has = [&](ir::ElementType type) {
    return std::ranges::find(values, type, &ir::Value::type) != values.end();
  };
  if (has(ir::ElementType::Float64)) return format.floats ? format.name : "f64";
  if (has(ir::ElementType::Float32)) return format.floats ? format.name : "f32";
  return "integer";
}

}  // namespace

std::span<const NumberFormat> allNumberFormats() {
  static const std::array kFormats{
#define NUMBER_FORMAT(describe) describe(),
#include "backend/formats/formats.def"
#undef NUMBER_FORMAT
  };
  return kFormats;
}

const NumberFormat* findNumberFormat(std::string_view name) {
  const std::span<const NumberFormat> formats = allNumberFormats();
  const auto found = std::ranges::find(formats, name, &NumberFormat::name);
  return found == formats.end() ? nullptr : &*found;
}

const NumberFormat& formatWithoutFpu() { return *findNumberFormat("fixed"); }

const NumberFormat& defaultFormatFor(const Isa& isa) {
  return isa.floatBytes() > 0 ? *findNumberFormat("f32") : formatWithoutFpu();
}

ir::Function assignEncodings(ir::Function function, const NumberFormat& format) {
  const auto ofFloats = [&](ir::ElementType type) { return format.floats.value_or(ir::Encoding::plain(type)); };
  for (std::vector<ir::Port>* ports : {&function.inputs, &function.outputs}) {
    for (ir::Port& port : *ports) {
      if (isFloat(port.type)) port.encoding = ofFloats(port.type);
    }
  }
  return withEncodings(std::move(function), [&](const ir::Value& value) {
    return isFloat(value.type()) ? ofFloats(value.type()) : value.encoding();
  });
}

RewrittenFunction rewriteFor(const ir::Function& function, const NumberFormat& format) {
  RewrittenFunction rewritten = format.rewrite != nullptr ? format.rewrite(function) : RewrittenFunction{function, {}};
  for (const ir::BasicBlock& block : rewritten.function.blocks) {
    for (const ir::Instruction& instruction : block.instructions) {
      if (!rewritten.notes.contains(instruction.result))
        rewritten.notes[instruction.result] = {arithmeticOf(instruction, format), multiplyAccumulates(instruction)};
    }
  }
  return rewritten;
}

}  // namespace onnx2rv::backend
