// The routines that repeat the blocks of a contraction whose images or rows only the run can count.
#pragma once

#include "backend/jobs/job.h"
#include "ir/split/run_time_sizes.h"

namespace onnx2rv::backend {

Job generateLoopJob(KernelContext context, const ir::Instruction& whole, const ir::BlockLoop& loop, ir::Harts harts);

}  // namespace onnx2rv::backend
