// Decodes machine code back into the rows of the instruction table.
#pragma once

#include <span>
#include <vector>

#include "backend/machine/listing.h"
#include "target/isa.h"

namespace onnx2rv::backend {

/// A compressed instruction comes back as the one that it stands for. libgcc and libm have a few that the table lacks;
/// each of those comes back as a row that has the same operands and takes as long. Of the immediates only a vector
/// setting is kept.
std::vector<BareInstruction> decode(std::span<const std::byte> code, const Isa& isa);

}  // namespace onnx2rv::backend
