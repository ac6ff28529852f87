// What `--optimize` asks for.
#pragma once

#include <string_view>

namespace onnx2rv {

/// What speed gives way to. A board's memory can demand both.
struct Goal {
  bool ram = false;
  bool size = false;
  /// This forbids weights that are larger than the model's own, as Winograd's are. Each of the other goals implies it.
  bool plainWeights = false;
  /// The code runs this often in an inference, and its time weighs that much more against its size.
  double repeats = 1;

  bool operator==(const Goal&) const = default;
};

constexpr std::string_view describe(Goal goal) {
  if (goal.ram) return goal.size ? "RAM and size" : "RAM";
  return goal.size ? "size" : "speed";
}

}  // namespace onnx2rv
