// Encodes one instruction as its bits. In a branch or a jump, the immediate is here the distance in bytes.
#pragma once

#include <optional>

#include "backend/machine/listing.h"

namespace onnx2rv::backend {

/// For a call or an address, this gives the auipc, with nothing yet for the distance.
uint32_t encode(const BareInstruction& instruction);

/// The 16-bit form, if the ISA has one for these operands. Where it has two, this is the one that GNU as takes.
std::optional<uint16_t> compress(const BareInstruction& instruction, int xlen);
/// Whether C has a 16-bit form for the opcode that this core lacks, as one with Zca alone does for floats.
bool mustStayLong(Opcode opcode, const Isa& isa);

}  // namespace onnx2rv::backend
