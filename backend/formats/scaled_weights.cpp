#include "backend/formats/scaled_weights.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "support/rounding.h"

namespace onnx2rv::backend {
namespace {

/// Calls `visit` for each weight with its output among those of all the sets, its term, and its entry in the encoding.
template <class Visit>
void forEachEntry(const ir::Contraction& contraction, Visit visit) {
  const ir::Dims dims = contraction.weights.dims();
  ir::BlockCursor cursor(contraction.weights.encoding());
  for (int64_t first = 0; first < dims[0] * contraction.outputs(); first += contraction.outputs()) {
    for (int64_t row = 0; row < dims[1]; ++row) {
      for (int64_t column = 0; column < dims[2]; ++column) {
        visit(first + (contraction.outputsLast ? column : row), contraction.outputsLast ? row : column, cursor.next());
      }
    }
  }
}

/// Returns the greatest length that divides every term at which an output's scale or zero point changes.
int64_t blockLengthOf(const ir::Contraction& contraction, int64_t outputs) {
  const ir::Encoding& encoding = contraction.weights.encoding();
  std::vector<size_t> lastEntries(outputs);
  int64_t length = 0;
  forEachEntry(contraction, [&](int64_t output, int64_t term, size_t entry) {
    const size_t last = std::exchange(lastEntries[output], entry);
    if (last == entry) return;
    if (encoding.scales[last] != encoding.scales[entry] || encoding.zeroPoints[last] != encoding.zeroPoints[entry])
      length = std::gcd(length, term);
  });
  return length > 0 ? length : contraction.reductionSize();
}

}  // namespace

std::optional<BlockTable> blockTableOf(const ir::Contraction& contraction, const ir::Packing& packing) {
  constexpr int64_t kShortestBlock = 4;
  const int64_t outputs = contraction.weights.dim(0) * contraction.outputs();
  const int64_t length = blockLengthOf(contraction, outputs);
  const int64_t blocks = ceilDivide(contraction.reductionSize(), length);
  if (blocks > 1 && (length < kShortestBlock || length % 2 == 1 || contraction.isDepthwise())) return std::nullopt;

  const ir::Encoding& encoding = contraction.weights.encoding();
  BlockTable table{length, outputs, std::vector<double>(blocks * outputs), std::vector<int64_t>(blocks * outputs)};
  forEachEntry(contraction, [&](int64_t output, int64_t term, size_t entry) {
    if (term % length != 0) return;
    table.scales[term / length * outputs + output] = encoding.scales[entry];
    table.zeroPoints[term / length * outputs + output] = encoding.zeroPoints[entry] - packing.offset;
  });
  const auto [least, most] = std::ranges::minmax(table.zeroPoints);
  if (!ir::Interval{least, most}.fits(ir::ElementType::Int8)) return std::nullopt;
  if (least == 0 && most == 0) table.zeroPoints.clear();
  return table;
}

Bytes ScaledWeights::packTable() const {
  Bytes packed;
  for (const double scale : table_.scales) {
    if (bank_ == Bank::Float) {
      append(packed, static_cast<float>(scale));
    } else {
      append(packed, static_cast<int32_t>(scale));
    }
  }
  for (const int64_t zeroPoint : table_.zeroPoints) append(packed, static_cast<int8_t>(zeroPoint));
  return packed;
}

ScalePointers ScaledWeights::pointInto(MachineBuilder& code, const Address& table) const {
  return {code.pointerTo(table), hasZeroPoints() ? code.pointerTo(table + 4 * std::ssize(table_.scales)) : Reg{}};
}

BlockScale ScaledWeights::loadScale(MachineBuilder& code, const ScalePointers& pointers, int64_t column,
                                    const std::optional<Lanes>& lanes) const {
  // The zero points come first, since widening a vector of them takes a register that the scales then have.
  BlockScale block;
  if (hasZeroPoints()) {
    const Address address = Address{pointers.zeroPoints, column}.across(lanes, 1);
    block.zeroPoint = loadCentred(code, ir::ElementType::Int8, address, 0, 4);
  }
  block.scale = code.load(loadOpcode(bank_, 4), Address{pointers.scales, 4 * column}.across(lanes, 4));
  return block;
}

}  // namespace onnx2rv::backend
