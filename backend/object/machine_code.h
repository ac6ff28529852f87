// Routines as bytes, one after another, with each branch as long as its distance demands.
#pragma once

#include <span>

#include "backend/machine/listing.h"
#include "support/bytes.h"

namespace onnx2rv::backend {

struct MachineCode {
  /// A call or an address, whose distance the linker fills in.
  struct Reference {
    /// The offset of the reference's auipc.
    int64_t offset;
    Opcode opcode;
    std::string symbol;
  };

  Bytes bytes;
  /// These tell where each routine starts, and then where the last one ends.
  std::vector<int64_t> bounds;
  std::vector<Reference> references;
};

/// The bytes that GNU as makes of the routines' assembly.
MachineCode assemble(std::span<const Listing* const> routines, const Isa& isa);

}  // namespace onnx2rv::backend
