// The model's object as the compiler makes it by itself. Nothing is written until a file is asked for.
#include "backend/link/model_object.h"
#include "backend/object/archive.h"
#include "backend/object/elf_writer.h"
#include "support/error.h"
#include "support/os/output_file.h"

namespace onnx2rv::backend {
namespace {

namespace fs = std::filesystem;

class EncodedObject final : public ModelObject {
 public:
  EncodedObject(const Module& module, const fs::path& folder)
      : name_(module.prefix()), path_(folder / "model.o"), object_(objectOf(module)) {}

  Sizes sizes() const override {
    Sizes sizes;
    for (const ObjectFile::Section& section : object_.sections)
      (section.executable ? sizes.code : sizes.weights) += section.contents.size();
    return sizes;
  }

  fs::path file() const override {
    if (!fs::exists(path_)) writeFile(path_, toElf(object_).views());
    return path_;
  }

  void writeArchive(const fs::path& path) const override { writeFile(path, toArchive(object_, name_ + ".o").views()); }

  std::optional<fs::path> picolibcLicence() const override { return std::nullopt; }

 private:
  std::string name_;
  fs::path path_;
  ObjectFile object_;
};

}  // namespace

void requireEncodable(const Module& module) {
  const std::optional<LibmCall> call = module.findLibmCall();
  if (!call) return;
  fail(
      "{}: this needs picolibc's routine {}, which --standalone lacks; leave out --standalone, or try --precision "
      "fixed, "
      "which has its own functions of float32, or q16, which has them of doubles too",
      call->origin, call->symbol);
}

std::unique_ptr<ModelObject> encodeObject(const Module& module, const fs::path& folder) {
  return std::make_unique<EncodedObject>(module, folder);
}

}  // namespace onnx2rv::backend
