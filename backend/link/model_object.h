// A model's machine code and weights as one object, and the two ways of making it.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>

#include "backend/machine/module.h"

namespace onnx2rv::backend {

class ModelObject {
 public:
  /// All the sizes are in bytes.
  struct Sizes {
    int64_t code = 0;
    int64_t weights = 0;
  };

  virtual ~ModelObject() = default;

  virtual Sizes sizes() const = 0;
  /// An ELF file in the folder that it was given.
  virtual std::filesystem::path file() const = 0;
  /// `path` is below that folder.
  virtual void writeArchive(const std::filesystem::path& path) const = 0;
  /// Returns the licence if the object holds any of picolibc's code.
  virtual std::optional<std::filesystem::path> picolibcLicence() const = 0;
};

/// Makes the object with the GNU tools, which work in `folder`. It takes in the routines of picolibc that it calls.
std::unique_ptr<ModelObject> assembleObject(const Module& module, const std::filesystem::path& folder,
                                            const std::string& toolPrefix);

/// Refuses a module that needs more than the encoder has.
void requireEncodable(const Module& module);
/// Makes the object with no outside program.
std::unique_ptr<ModelObject> encodeObject(const Module& module, const std::filesystem::path& folder);

}  // namespace onnx2rv::backend
