// A static library in the format of GNU ar.
#pragma once

#include "backend/object/object_file.h"

namespace onnx2rv::backend {

/// The archive has the object as its one member, an index of that one's symbols, and no dates or owners.
Pieces toArchive(const ObjectFile& object, const std::string& memberName);

}  // namespace onnx2rv::backend
