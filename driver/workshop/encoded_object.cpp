// The model's object as the compiler makes it by itself. Nothing is written until a file is asked for.
#include "backend/object/archive.h"
#include "backend/object/elf_writer.h"
#include "driver/workshop/model_object.h"
#include "ir/error.h"
#include "sim/files.h"

namespace onnx2rv::driver {
namespace {

namespace fs = std::filesystem;

class EncodedObject final : public ModelObject {
 public:
  EncodedObject(const backend::Module& module, const fs::path& folder)
      : name_(module.prefix()), path_(folder / "model.o"), object_(backend::objectOf(module)) {}

  Sizes sizes() const override {
    Sizes sizes;
    for (const backend::ObjectFile::Section& section : object_.sections)
      (section.executable ? sizes.code : sizes.weights) += section.contents.size();
    return sizes;
  }

  fs::path file() const override {
    if (!fs::exists(path_)) sim::writeFile(path_, toElf(object_).views());
    return path_;
  }

  void writeArchive(const fs::path& path) const override {
    sim::writeFile(path, toArchive(object_, name_ + ".o").views());
  }

  std::optional<fs::path> picolibcLicence() const override { return std::nullopt; }

 private:
  std::string name_;
  fs::path path_;
  backend::ObjectFile object_;
};

}  // namespace

void requireEncodable(const backend::Module& module) {
  const std::optional<backend::LibmCall> call = module.findLibmCall();
  if (!call) return;
  fail(
      "{}: this needs picolibc's routine {}, which --standalone lacks; leave out --standalone, or try --precision q16, "
      "which has functions of its own",
      call->origin, call->symbol);
}

std::unique_ptr<ModelObject> encodeObject(const backend::Module& module, const fs::path& folder) {
  return std::make_unique<EncodedObject>(module, folder);
}

}  // namespace onnx2rv::driver
