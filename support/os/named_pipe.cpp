#include "support/os/named_pipe.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <tuple>

#include "support/error.h"

namespace onnx2rv {

NamedPipe::NamedPipe(const std::filesystem::path& path)
    : descriptor_(mkfifo(path.c_str(), 0600) == 0 ? open(path.c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC) : -1) {
  require(descriptor_.number() >= 0, "cannot make a named pipe in {}; set TMPDIR to another folder",
          path.parent_path().string());
}

void NamedPipe::offer(std::string_view bytes) const {
  std::ignore = write(descriptor_.number(), bytes.data(), bytes.size());
}

}  // namespace onnx2rv
