// What `--precision` chooses.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "backend/formats/number_format.h"

namespace onnx2rv::driver {

struct Precision {
  /// This is how floats are computed. Null stands for the ISA's default.
  const backend::NumberFormat* floats = nullptr;
  /// This is what the layers of a float model are quantised to, if anything.
  std::optional<ir::DataType> integers{};

  std::string name() const;
};

/// Returns every choice but `auto`: the number formats, and then the quantised types.
std::vector<Precision> allPrecisions();
/// Fails on a name that is neither `auto` nor one of those.
Precision precisionNamed(std::string_view name);

/// A choice of `--weights`.
struct WeightOption {
  std::string_view name;
  ir::DataType type;
};

inline constexpr auto kWeightOptions = std::to_array<WeightOption>({
    {"f16", ir::DataType::Float16},
    {"int8", ir::DataType::Int8},
    {"int4", ir::DataType::Int4},
});

}  // namespace onnx2rv::driver
