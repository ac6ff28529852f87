#include "driver/precision.h"

#include "support/error.h"
#include "support/text.h"

namespace onnx2rv::driver {

std::string Precision::name() const {
  if (integers) return std::string(nameOf(*integers));
  return floats != nullptr ? std::string(floats->name) : "auto";
}

std::vector<Precision> allPrecisions() {
  std::vector<Precision> precisions;
  for (const backend::NumberFormat& format : backend::allNumberFormats()) precisions.push_back({&format});
  for (const ir::DataType type : {ir::DataType::Int16, ir::DataType::Int8}) precisions.push_back({.integers = type});
  return precisions;
}

Precision precisionNamed(std::string_view name) {
  for (const Precision& precision : allPrecisions()) {
    if (precision.name() == name) return precision;
  }
  require(name == Precision().name(), "there is no precision \"{}\"", printable(name));
  return {};
}

}  // namespace onnx2rv::driver
