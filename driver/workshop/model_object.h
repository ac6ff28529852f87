// A model's machine code and weights as one object, and the two ways of making it.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>

#include "backend/module.h"

namespace onnx2rv::driver {

class ModelObject {
 public:
  /// In bytes.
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
  /// If it holds any of that library's code.
  virtual std::optional<std::filesystem::path> picolibcLicence() const = 0;
};

/// With the GNU tools, which work in `folder`. It takes in the routines of picolibc that it calls.
std::unique_ptr<ModelObject> assembleObject(const backend::Module& module, const std::filesystem::path& folder,
                                            const std::string& toolPrefix);

/// Refuses a module that needs more than the encoder has.
void requireEncodable(const backend::Module& module);
/// With no outside program.
std::unique_ptr<ModelObject> encodeObject(const backend::Module& module, const std::filesystem::path& folder);

}  // namespace onnx2rv::driver
