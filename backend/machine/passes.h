// The passes that take a routine as a generator wrote it to one that can be listed.
#pragma once

#include "backend/machine/routine.h"
#include "support/error.h"
#include "target/target.h"

namespace onnx2rv::backend {

/// Drops unreachable blocks and instructions whose results nothing needs, so generators may compute freely.
void removeDeadCode(Routine& routine);

/// Adds the vsetvli that vector instructions need, and no others.
void addVectorSettings(Routine& routine, const Isa& isa);

/// Reorders each block so that results are not used before they are ready, as far as the registers allow.
void schedule(Routine& routine, const Target& target);

/// Gives a register to each jump and branch whose target may be out of a jump's reach.
void lengthenFarJumps(Routine& routine);

/// Vectors are never spilled, so this returns false if there are too few registers for them.
[[nodiscard]] bool allocateVectorRegisters(Routine& routine, const Isa& isa);

/// Replaces the other virtual registers by physical ones, spilling those that matter least.
void allocateRegisters(Routine& routine, const Isa& isa);

/// Adds the prologue and the epilogues, and returns the registers that a call of the routine overwrites.
RegisterSet addFrame(Routine& routine, const Isa& isa);

/// Holds a finished routine to the instructions, registers and immediates that `isa` has.
void verify(const Routine& routine, const Isa& isa);

/// Runs the first two of these passes. Kernels that are equal after them are stored once.
void prepare(Routine& routine, const Isa& isa);

/// Runs all the others, in order. It returns the registers that a call overwrites, or nothing if the vectors do not
/// fit.
std::optional<RegisterSet> finish(Routine& routine, const Target& target);

}  // namespace onnx2rv::backend
