// All that is read from an ELF that is given to `run` or `flash`.
#include <sys/mman.h>

#include "backend/link/manifest.h"
#include "support/os/elf.h"
#include "support/os/output_file.h"
#include "support/os/process.h"
#include "tests/fuzz/fuzz.h"

namespace onnx2rv::fuzz {

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {  // NOLINT(readability-identifier-naming)
  return feed(data, size, [](std::string_view bytes) {
    const Descriptor file(memfd_create("elf", 0));
    const std::filesystem::path path = fmt::format("/proc/self/fd/{}", file.number());
    writeFile(path, bytes);
    if (!isElf(path)) return;
    for (const ElfSection& section : readLoadedSections(path)) readElfSection(path, section);
    readElfFunctions(path);
    backend::readManifest(path);
  });
}

}  // namespace onnx2rv::fuzz
