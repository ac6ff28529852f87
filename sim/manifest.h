// What a compiled model says of itself: a library's net.json, and the same text in a section of every ELF.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "ir/tensor.h"

namespace onnx2rv::sim {

/// Fields may be added under the same number. A change of meaning takes a new one, and a migration in parseManifest.
constexpr int kManifestVersion = 1;
constexpr std::string_view kManifestSection = ".onnx2rv.manifest";
/// In a chip's ELF: a whole ELF of the same model code for `qemu-virt`.
constexpr std::string_view kTwinSection = ".onnx2rv.twin";

struct TensorDescription {
  std::string name;
  /// Bounds, where a length is known only at run time.
  ir::Dims shape;
  /// The model's own type for it, by NumPy's name.
  std::string onnxType;
  /// What the arena holds; int32 with `fixedPoint`.
  ir::ElementType storage;
  bool fixedPoint;
  int64_t offset;
  int64_t bytes;
  /// For each axis with a run-time length, the offset of the int32 that holds it.
  std::vector<std::optional<int64_t>> lengthOffsets{};
  /// For an input that is state: the output that feeds it.
  std::optional<size_t> stateOutput{};

  /// For integers that stand for floats: real = (element - zeroPoint) * scale.
  std::optional<double> scale{};
  int64_t zeroPoint = 0;
  /// For an output that is an item of a sequence: that sequence's name.
  std::string sequence{};

  /// For each axis of an input, the dim that is its length, if any.
  std::vector<std::optional<size_t>> axisDims{};

  /// "q16.16", or NumPy's name.
  std::string typeName() const { return fixedPoint ? "q16.16" : std::string(nameOf(storage)); }
};

/// A size that each run chooses.
struct DimDescription {
  std::string name;
  /// What follows `set_dim_` in C.
  std::string symbol;
  int64_t low;
  int64_t high;
  /// Of its int32.
  int64_t offset;
  /// Whether only state has it, so that the model itself changes it from run to run.
  bool carried = false;
};

/// How to reach a chip's firmware.
struct SerialLink {
  /// Tells this model, as compiled, from any other.
  uint64_t modelId;
  int baud;
  int64_t clockHertz;
  /// Empty if QEMU lacks the board.
  std::string qemuMachine;
};

struct Manifest {
  std::string name;
  std::string board;
  std::string march;
  std::string mabi;
  std::string precision;
  int64_t macs = 0;
  int64_t arenaBytes = 0;
  int64_t stackBytes = 0;
  /// Unknown until the code has been assembled.
  std::optional<int64_t> codeBytes{};
  int64_t weightBytes = 0;
  std::vector<TensorDescription> inputs{};
  std::vector<TensorDescription> outputs{};
  /// Where `precision` is int8: the nodes that compute on floats all the same, and the format in which they do.
  std::vector<std::string> floatNodes{};
  std::string floatPrecision{};
  /// Only in a chip's firmware.
  std::optional<SerialLink> serial{};
  bool selfTest = false;
  int harts = 1;
  std::vector<DimDescription> dims{};
  /// The code needs vector registers of at least this many bits, or none if it is 0. Early manifests lack it.
  std::optional<int> vlen{};
};

std::string toJson(const Manifest& manifest);
Manifest parseManifest(const std::string& json);
Manifest readManifest(const std::filesystem::path& elf);

}  // namespace onnx2rv::sim
