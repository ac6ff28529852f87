#include "backend/machine/listing.h"

#include <unordered_set>

namespace onnx2rv::backend {
namespace {

void appendTo(Listing& listing, const MachineInstruction& instruction) {
  if (!instruction.comment.empty()) listing.comments.push_back({listing.instructions.size(), instruction.comment});
  BareInstruction bare{instruction.opcode, instruction.result, instruction.sources, instruction.immediate};
  if (bare.takesSymbol()) {
    bare.immediate = std::ssize(listing.symbols);
    listing.symbols.push_back(instruction.symbol);
  }
  listing.instructions.push_back(bare);
}

}  // namespace

Listing listingOf(const Routine& routine) {
  std::unordered_set<int64_t> targets;
  size_t count = 0;
  for (const MachineBlock& block : routine.blocks) {
    if (block.instructions.empty()) continue;
    count += block.instructions.size();
    const MachineInstruction& last = block.instructions.back();
    if (last.form() == Form::Branch || last.form() == Form::Jump) targets.insert(last.immediate);
  }
  Listing listing;
  listing.instructions.reserve(count);
  for (const bool cold : {false, true}) {
    for (const MachineBlock& block : routine.blocks) {
      if (block.cold != cold) continue;
      if (targets.contains(block.label)) listing.labels.push_back({listing.instructions.size(), block.label});
      for (const MachineInstruction& instruction : block.instructions) appendTo(listing, instruction);
    }
  }
  return listing;
}

}  // namespace onnx2rv::backend
