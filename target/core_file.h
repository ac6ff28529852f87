// The reader and the writer of a core's description.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "target/core.h"

namespace onnx2rv {

/// Fields may be added under the same number. A change of meaning takes a new one, and a migration in core_file.cpp.
constexpr int kCoreFileVersion = 1;

/// Takes the name of a file in runtime/cores, or an object that changes the fields of such a core. `path` says where it
/// stands in its file, for errors.
Core parseCore(const nlohmann::json& description, const std::string& path);

/// Returns an object that `parseCore` reads back as the same core.
nlohmann::json describeCore(const Core& core);

}  // namespace onnx2rv
