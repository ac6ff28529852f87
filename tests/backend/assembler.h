// GNU as, which the encoder and the decoder are held to, and instructions to give it.
#pragma once

#include "backend/machine/listing.h"
#include "support/bytes.h"

namespace onnx2rv::tests {

/// Unless it is linked, a call, an address and a far jump have zeros for their distances.
Bytes assembled(const std::string& text, const std::string& march, bool link = false);

/// `row` with each kind of operand that it takes. `number` gives the registers: the result's, and then the sources'.
std::vector<backend::BareInstruction> examplesOf(const backend::OpcodeFacts& row, std::array<int, 4> number);

/// As a routine of its own. A branch goes to itself, and a call to the symbol `elsewhere`.
backend::Listing alone(const backend::BareInstruction& instruction);
std::string assemblyOf(const std::vector<backend::Listing>& listings);

}  // namespace onnx2rv::tests
