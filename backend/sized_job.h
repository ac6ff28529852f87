// A contraction whose images or rows only the run can count, as loops around kernels of fixed shapes.
#pragma once

#include "backend/harts/jobs.h"

namespace onnx2rv::backend {

Job generateSizedJob(const KernelContext& context, const ir::Contraction& contraction, const ir::Value& result,
                     Crew crew);

}  // namespace onnx2rv::backend
