#include "backend/machine/passes.h"

namespace onnx2rv::backend {

void prepare(Routine& routine, const Isa& isa) {
  removeDeadCode(routine);
  addVectorSettings(routine, isa);
}

std::optional<RegisterSet> finish(Routine& routine, const Target& target) {
  schedule(routine, target);
  if (!allocateVectorRegisters(routine, target.isa)) return std::nullopt;
  lengthenFarJumps(routine);
  allocateRegisters(routine, target.isa);
  const RegisterSet clobbers = addFrame(routine, target.isa);
  verify(routine, target.isa);
  return clobbers;
}

}  // namespace onnx2rv::backend
