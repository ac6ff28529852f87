// From a routine as a generator wrote it to one that can be listed.
#pragma once

#include "backend/machine/routine.h"
#include "ir/error.h"

namespace onnx2rv::backend {

/// Drops unreachable blocks and instructions whose results nothing needs, so generators may compute freely.
void removeDeadCode(Routine& routine);

/// Adds the vsetvli that vector instructions need, and no others.
void addVectorSettings(Routine& routine, const Isa& isa);

/// Reorders each block so that results are not used before they are ready, as far as the registers allow.
void schedule(Routine& routine, const Isa& isa);

/// Gives a register to each jump and branch whose target may be out of a jump's reach.
void lengthenFarJumps(Routine& routine);

/// Vectors are never spilled. A generator that cannot count its vectors beforehand catches this, and tries shorter
/// ones.
class OutOfVectorRegisters : public InternalError {
 public:
  OutOfVectorRegisters() : InternalError("a routine needs more vector registers than there are") {}
};
void allocateVectorRegisters(Routine& routine, const Isa& isa);

/// Replaces the other virtual registers by physical ones, spilling those that matter least.
void allocateRegisters(Routine& routine, const Isa& isa);

/// Adds the prologue and the epilogues, and returns the registers that a call of the routine overwrites.
RegisterSet addFrame(Routine& routine, const Isa& isa);

/// Holds a finished routine to the instructions, registers and immediates that `isa` has.
void verify(const Routine& routine, const Isa& isa);

}  // namespace onnx2rv::backend
