#include "backend/formats/number_format.h"

#include <algorithm>
#include <array>

namespace onnx2rv::backend {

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

const NumberFormat& defaultFormatFor(const Isa& isa) { return *findNumberFormat(isa.floatBytes() > 0 ? "f32" : "q16"); }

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

}  // namespace onnx2rv::backend
