#include "backend/kernels/depthwise_strips.h"

#include <algorithm>

#include "backend/kernels/tile_work.h"
#include "support/rounding.h"

namespace onnx2rv::backend {
namespace {

int64_t findFewestRowsInside(const Layer& layer) {
  const ir::WindowAxis& rows = layer.operation.rows;
  int64_t fewest = rows.size;
  for (int64_t output = 0; output < layer.outputRows; ++output) {
    const auto tapsAbove = [&](int64_t row) {
      return std::clamp<int64_t>(ceilDivide(row - rows.position(output, 0), rows.dilation), 0, rows.size);
    };
    fewest = std::min(fewest, tapsAbove(layer.inputRows) - tapsAbove(0));
  }
  return fewest;
}

/// The output columns at which a tap enters or leaves the image, and the end of the row.
std::set<int64_t> tapEdgesOf(const Layer& layer) {
  const ir::WindowAxis& columns = layer.operation.columns;
  std::set<int64_t> edges{layer.outputColumns};
  for (int64_t tap = 0; tap < columns.size; ++tap) {
    for (const int64_t column : {int64_t{0}, layer.inputColumns}) {
      const int64_t output = ceilDivide(column - columns.position(0, tap), columns.stride);
      if (output > 0 && output < layer.outputColumns) edges.insert(output);
    }
  }
  return edges;
}

}  // namespace

DepthwiseStrips::DepthwiseStrips(const Layer& layer)
    : layer_(layer),
      traits_(layer.traits),
      rows_(layer.operation.rows),
      columns_(layer.operation.columns),
      tapEdges_(tapEdgesOf(layer)),
      fewestRowsInside_(findFewestRowsInside(layer)) {}

std::vector<StripShape> DepthwiseStrips::shapes() const {
  // Each strip at a border has code of its own, which for a long padded filter would come to megabytes.
  constexpr int64_t kMostProductsInCode = 8192;
  if (fewestRowsInside_ == 0 || std::ssize(tapEdges_) * columns_.size > kMostProductsInCode) return {};

  // Wider strips reload the weights less often, but a strip's code grows with its products.
  constexpr int64_t kMostProducts = 80;
  const int64_t widestCode = std::clamp<int64_t>(kMostProducts / columns_.size, 1, 16);
  std::vector<StripShape> shapes;
  for (const int64_t channels : layer_.usesVectors() ? layer_.laneChoices(layer_.channels) : std::vector<int64_t>{1}) {
    const StripShape widest = widestFor(channels);
    for (int64_t width = 1; width <= std::min({widest.width, widestCode, layer_.outputColumns}); ++width)
      shapes.push_back({channels, widest.heldWeights, width});
  }
  return shapes;
}

StripShape DepthwiseStrips::widestFor(int64_t channels) const {
  const auto heldOf = [&](int64_t free) {
    return std::clamp<int64_t>(free / 2, 1, std::min<int64_t>(columns_.size, 7));
  };
  const int64_t taken = traits_.temporaries + layer_.scaleRegisters();
  if (!layer_.usesVectors()) {
    const int64_t pointers = traits_.bank == Bank::Integer ? 7 : 0;
    const int64_t free = std::ssize(allocatableRegisters(layer_.target.isa, traits_.bank)) - pointers - taken - 2;
    return {1, heldOf(free), std::max<int64_t>(free - heldOf(free), 1)};
  }
  const auto registers = [&](int bytes) { return layer_.registersFor(channels, bytes); };
  const int64_t groups = kVectorRegisters / registers(traits_.sumBytes) - taken;
  const int64_t held = heldOf(groups);
  // One more factor is the input, and one that is widened needs room as it was loaded too.
  const int64_t factors = (held + (traits_.factorBytes > layer_.weightBytes ? 2 : 1)) * registers(traits_.factorBytes);
  return {channels, held, groups - ceilDivide(factors, registers(traits_.sumBytes))};
}

Strip DepthwiseStrips::stripAt(int64_t first, const StripShape& shape) const {
  Strip strip{std::min(shape.width, layer_.outputColumns - first),
              std::vector<Products>(ceilDivide(columns_.size, shape.heldWeights))};
  for (int64_t output = 0; output < strip.width; ++output) {
    for (int64_t tap = 0; tap < columns_.size; ++tap) {
      const int64_t column = columns_.position(first + output, tap);
      if (column < 0 || column >= layer_.inputColumns) continue;
      strip.parts[tap / shape.heldWeights][column - first * columns_.stride].emplace_back(output, tap);
    }
  }
  return strip;
}

std::vector<StripRun> DepthwiseStrips::runsOf(const StripShape& shape) const {
  std::vector<StripRun> runs;
  for (int64_t column = 0; column < layer_.outputColumns; column += runs.back().count * shape.width) {
    const int64_t alike = (*tapEdges_.upper_bound(column) - column) / shape.width;
    runs.push_back({stripAt(column, shape), std::max<int64_t>(alike, 1)});
  }
  return runs;
}

Work DepthwiseStrips::workOfStrip(const Strip& strip, int64_t channels) const {
  constexpr double kSetUp = 20;
  const auto registers = [&](int bytes) { return real(layer_.registersFor(channels, bytes)); };
  const auto loading = [&](int bytes, const Work& preparing) {
    if (!layer_.usesVectors()) return scalarLoad(bytes) + preparing;
    const Work widening = Work::of(InstructionClass::VectorAlu, traits_.factorBytes > bytes ? 1 : 0);
    return arithmeticInstructions(1) + Work::of(InstructionClass::VectorLoad).repeated(registers(bytes)) +
           (preparing + widening).repeated(registers(traits_.factorBytes));
  };
  const Work input = loading(traits_.inputBytes, traits_.input + traits_.factor);
  const Work product = traits_.product.repeated(registers(traits_.sumBytes));

  Work row = real(columns_.size) * loading(layer_.weightBytes, layer_.codec.decoding()) + arithmeticInstructions(3);
  for (const Products& part : strip.parts) {
    for (const auto& [column, uses] : part) row += input + real(std::ssize(uses)) * product;
  }
  Work rows = row.repeated(real(rows_.size));
  if (peelsFirstRow()) rows.code += row.code;
  return rows + real(strip.width) * traits_.output.repeated(registers(traits_.sumBytes)) +
         arithmeticInstructions(kSetUp);
}

Work DepthwiseStrips::workOf(const StripShape& shape) const {
  const int64_t rows = layer_.images * layer_.outputRows;
  Work work;
  for (const StripRun& run : runsOf(shape)) {
    for (const Run& channels : piecesOf(layer_.channels, shape.channels)) {
      if (channels.count > 0)
        work += workOfStrip(run.strip, channels.size).repeated(real(rows * run.count * channels.count));
    }
  }
  // The output must stay this far behind the input that it overwrites.
  work.scratchBytes = real(shape.width * layer_.outputPixelBytes());
  noteWeightPasses(work, layer_, rows * ceilDivide(layer_.outputColumns, shape.width));
  return work;
}

}  // namespace onnx2rv::backend
