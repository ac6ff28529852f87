// The splitter's policy for a contraction whose images or rows only the run can count. Kernels have fixed shapes, so a
// loop repeats them: image by image, through the very kernel that a fixed batch of 1 would have, and then in blocks of
// 16 rows and what is left in blocks of 8, 4, 2 and 1. No kernel ever sees an element past a length.
#pragma once

#include "ir/split/harts.h"

namespace onnx2rv::ir {

/// The first block of one size. The loop moves each of its views on by `units` steps.
struct Block {
  int64_t units;
  Part part;
};

struct BlockLoop {
  Axis axis;
  /// This is the number of images or rows to get through.
  Extent count;
  /// The largest comes first, and the last has one unit. All have views of the same tensors, in the same order.
  std::vector<Block> blocks;
  /// This many harts take the blocks in turn. With one, the harts are still free to share each block.
  int64_t takers = 1;
};

/// Returns nothing for an instruction that needs no such loop. With `fewSizes`, blocks have 4 rows or 1, to save code.
std::optional<BlockLoop> loopOverBlocks(const Instruction& instruction, Harts harts, bool fewSizes);

}  // namespace onnx2rv::ir
