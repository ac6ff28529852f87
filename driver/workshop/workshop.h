// From a compiled model to the files that users get. Everything is made in a temporary folder, which goes when this
// does.
#pragma once

#include <filesystem>
#include <vector>

#include "driver/footprint.h"
#include "driver/workshop/firmware.h"
#include "driver/workshop/model_object.h"
#include "sim/files.h"

namespace onnx2rv::driver {

class Workshop {
 public:
  /// Makes one object of the model, with the tools that it was compiled for.
  explicit Workshop(const Compilation& compilation);

  /// With the sizes of the assembled code.
  const sim::Manifest& manifest() const { return manifest_; }

  /// The header, the archive, the JSON description, picolibc's licence if any of its code is in the archive, and a
  /// linker script if its weights are far.
  std::vector<std::filesystem::path> buildLibrary() const;
  /// With a header from selfTestHeader(), it serves no host and runs that test.
  std::filesystem::path buildFirmware(const std::optional<std::string>& selfTestHeader = {}) const;
  /// For `linux`: a firmware that also has a command line of its own.
  std::filesystem::path buildExecutable() const;
  /// For a chip, however far the model is from fitting it.
  Footprint measureFirmware() const;

 private:
  FirmwareParts partsOfFirmware() const;
  std::filesystem::path link(const FirmwareParts& parts) const;

  sim::TemporaryFolder folder_;
  Board board_;
  sim::Manifest manifest_;
  backend::Isa isa_;
  ToolChoice tools_;
  bool hasFarConstants_;
  std::unique_ptr<ModelObject> object_;
};

}  // namespace onnx2rv::driver
