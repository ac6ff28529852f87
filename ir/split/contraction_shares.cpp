// A contraction is cut by its pixels, where the harts share the weights, or by its output channels, where they share
// the input: whichever leaves the busiest hart less to do.
#include <algorithm>

#include "ir/split/harts.h"
#include "support/rounding.h"

namespace onnx2rv::ir {
namespace {

void addTo(Share& share, Part part) {
  share.instructions += estimateInstructions(part.instruction);
  share.parts.push_back(std::move(part));
}

/// Where each pixel reads only itself, the pixels that meet one set of weights become the rows of one image.
Part withPixelsAsRows(Instruction instruction) {
  auto& operation = std::get<Contraction>(instruction.operation);
  if (!isPointwise(operation, instruction.result) || operation.groups == operation.input.dim(3)) return {instruction};
  const int64_t sets = operation.weights.dim(0);
  for (Value* value : {&operation.input, &instruction.result})
    *value = value->reshaped({sets, value->count() / sets / value->dim(3), 1, value->dim(3)});
  return {instruction};
}

/// A line is a row of an image, or a column where there is only one row.
std::vector<Share> shareByLines(const Instruction& instruction, Harts harts) {
  const Part whole = withPixelsAsRows(instruction);
  const Value& result = whole.instruction.result;
  const Value& weights = whole.contraction().weights;
  const Axis axis = whole.contraction().input.dim(1) == 1 && result.dim(1) == 1 ? Axis::Columns : Axis::Rows;
  const int64_t lines = result.dim(static_cast<int64_t>(axis));
  // Cutting through an image that has constant weights of its own would store them twice.
  const int64_t linesInUnit = weights.dim(0) > 1 && weights.isConstant() ? lines : 1;
  const int64_t units = result.dim(0) * lines / linesInUnit;

  std::vector<Share> shares(harts.neededFor(estimateInstructions(instruction), units));
  for (int64_t index = 0; index < std::ssize(shares); ++index) {
    const Range piece = pieceOf(units, std::ssize(shares), index);
    for (int64_t line = piece.first * linesInUnit; line < piece.end() * linesInUnit;) {
      const int64_t left = piece.end() * linesInUnit - line;
      const Range images{line / lines, line % lines == 0 ? std::max<int64_t>(left / lines, 1) : 1};
      const Range inImage{line % lines, std::min(left, lines - line % lines)};
      const Part ofImages = cut(whole, Axis::Images, images);
      addTo(shares[index], inImage.count < lines ? cut(ofImages, axis, inImage) : ofImages);
      line += images.count * inImage.count;
    }
  }
  return shares;
}

std::vector<Share> shareByChannels(const Instruction& instruction, Harts harts) {
  constexpr int64_t kChannelsInUnit = 4;
  constexpr int64_t kInstructionsToGatherInput = 2;
  const Part whole{instruction};
  const Contraction& operation = whole.contraction();
  const int64_t outputs = operation.outputs();
  const int64_t pixels = instruction.result.count() / outputs;
  const bool weightsCanBeCut = operation.weights.isConstant() || !operation.outputsLast;
  if (operation.groups > 1 || operation.weights.dim(0) > 1 || !weightsCanBeCut || (pixels > 1 && operation.residual))
    return {};

  const int64_t units = ceilDivide(outputs, kChannelsInUnit);
  std::vector<Share> shares(harts.neededFor(estimateInstructions(instruction), units));
  for (int64_t index = 0; index < std::ssize(shares); ++index) {
    const Range piece = pieceOf(units, std::ssize(shares), index);
    const int64_t first = piece.first * kChannelsInUnit;
    const Range channels{first, std::min(piece.count * kChannelsInUnit, outputs - first)};
    Share& share = shares[index];
    addTo(share, cutChannels(whole, channels));
    if (pixels == 1) continue;
    share.bufferBytes = share.parts[0].instruction.result.bytes();
    addTo(share, scatterChannels(whole, channels));
    // Every hart gathers the whole input.
    share.instructions += static_cast<double>(kInstructionsToGatherInput * pixels * operation.reductionSize());
  }
  return shares;
}

}  // namespace

/// Beside the products, each input and each weight is loaded once for about every fifth of them, and at least once.
double estimateInstructions(const Contraction& contraction, const Value& result) {
  constexpr int64_t kTileSide = 5;
  constexpr double kInstructionsForOutput = 4;
  const int64_t outputs = contraction.outputs();
  const int64_t pixels = result.count() / outputs;
  const auto reductionSize = static_cast<double>(contraction.reductionSize());
  const auto loads =
      static_cast<double>(pixels * ceilDivide(outputs, kTileSide) + outputs * ceilDivide(pixels, kTileSide));
  return static_cast<double>(result.count()) * (reductionSize + kInstructionsForOutput) + loads * reductionSize;
}

std::vector<Share> shareContraction(const Instruction& instruction, Harts harts) {
  // The kernel of such a product is told its own numbers of terms and outputs, which a part would need changed.
  if (std::get<Contraction>(instruction.operation).lengths.any()) return {};
  const double whole = estimateInstructions(instruction);
  const auto longest = [&](const std::vector<Share>& shares) {
    return shares.size() < 2 ? whole : std::ranges::max_element(shares, {}, &Share::instructions)->instructions;
  };
  std::vector<Share> byLines = shareByLines(instruction, harts);
  // Lines need no buffer and no second copy of anything, so channels must be clearly better.
  constexpr double kClearlyLess = 0.93;
  if (longest(byLines) * kClearlyLess < whole / harts.count) return byLines;
  std::vector<Share> byChannels = shareByChannels(instruction, harts);
  return longest(byChannels) < kClearlyLess * longest(byLines) ? std::move(byChannels) : std::move(byLines);
}

}  // namespace onnx2rv::ir
