// Writes what a plan's holding asks for around its generator's code.
//
//   for each block of output channels:     prefetch its weights, or copy them to scratch
//     the generator's loops over all the pixels
#pragma once

#include "backend/kernels/plan.h"

namespace onnx2rv::backend {

/// Points `pointers` at a copy of the layer's parameters, if the holding wants one. Returns the scratch that this
/// takes.
int64_t holdParameters(MachineBuilder& code, const Layer& layer, const Plan& plan, int64_t bytes,
                       ContractionPointers& pointers);

EmittedLayer emitWithHeldWeights(MachineBuilder& code, const Layer& layer, const Plan& plan,
                                 const ContractionPointers& pointers);

}  // namespace onnx2rv::backend
