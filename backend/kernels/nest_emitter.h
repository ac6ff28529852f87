// The strided loop nest: machine code for any fused elementwise expression, view, reduction, gather or scatter.
#pragma once

#include <unordered_map>

#include "backend/kernels/nest_widths.h"
#include "backend/machine/module.h"
#include "ir/nest.h"
#include "target/goal.h"

namespace onnx2rv::backend {

/// The `nests` share their axes, and are lowered and legalized. `bases` points to each tensor that they load, and to
/// `result`. Returns whether the stores come in another order than the nest's.
bool emitNests(MachineBuilder& code, Module& module, std::span<const ir::Nest> nests, const ir::Value& result,
               const std::unordered_map<ir::Value, Reg>& bases, Goal goal, const WidthLimits& limits);

}  // namespace onnx2rv::backend
