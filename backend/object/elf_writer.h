// An object as a relocatable ELF file, of the class that its ISA has.
#pragma once

#include "backend/object/object_file.h"

namespace onnx2rv::backend {

/// The extensions that the code may use, with their versions, as the psABI's Tag_RISCV_arch spells them.
std::string architectureOf(const Isa& isa);

Pieces toElf(const ObjectFile& object);

}  // namespace onnx2rv::backend
