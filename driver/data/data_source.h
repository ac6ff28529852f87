// The file or the folder that one argument names, read for an input.
#pragma once

#include <functional>

#include "driver/data/samples.h"
#include "driver/listener.h"
#include "frontend/files/data_file.h"

namespace onnx2rv::driver {

/// Real = (element - zero) * scale.
struct InputGrid {
  double scale;
  int64_t zero;
};

class DataSource {
 public:
  DataSource(const std::string& path, const Listener& listener);

  const std::string& path() const { return path_; }
  frontend::DataFormat format() const { return first_.format; }
  /// Those of a .npz, or of a folder's first one.
  std::vector<std::string> arrayNames() const;

  /// `array` chooses among those of a .npz. Images and sounds come as floats.
  Feed read(frontend::InputForm input, const std::string& array, const frontend::Normalization& normalization) const;
  /// For an input of integers, turns the floats of images and sounds into these. Only then is `grid` called.
  void quantize(Feed& feed, frontend::DataType type, const std::function<std::optional<InputGrid>()>& grid,
                const frontend::Normalization& normalization) const;

 private:
  Listener listener_;
  std::string path_;
  bool isFolder_;
  std::vector<std::filesystem::path> files_;
  /// Kept, because a pipe cannot be read again.
  frontend::DataFile first_;
};

}  // namespace onnx2rv::driver
