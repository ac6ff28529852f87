// This is for embeddings and their like. A small constant, or one whose elements are each read many times, is stored as
// float32, since decoding it would cost more than its bytes are worth.
#include <algorithm>
#include <cmath>

#include "ir/loads.h"
#include "ir/packed_constants.h"
#include "ir/passes/passes.h"
#include "ir/traverse.h"

namespace onnx2rv::ir {
namespace {

using enum ElementType;

constexpr int64_t kLeastElements = 2048;

/// A constant in its packed form, with the small tables that decode it.
class PackedTable {
 public:
  PackedTable(const Value& constant, const Packing& packing)
      : encoding_(constant.encoding()), packing_(packing), elements_(packedElements(constant.stored(), packing)) {
    if (packing.holdsFloats()) units_ = unitsOfExponents();
    if (!encoding_.isScaled()) return;
    const Dims blocks{std::ssize(encoding_.scales)};
    std::vector<int64_t> zeroPoints = encoding_.zeroPoints;
    for (int64_t& zeroPoint : zeroPoints) zeroPoint -= packing.offset;
    scales_ = Value(Tensor::ofReals(Float32, blocks, encoding_.scales));
    zeroPoints_ = Value(Tensor::ofIntegers(elements_.type(), blocks, zeroPoints));
  }

  Expr at(const Expr& address) const {
    const Expr bits = bitsAt(address);
    if (!encoding_.isScaled()) return floatOf(bits);
    const Expr block = blockAt(encoding_, address);
    const auto ofBlock = [&](const Value& table) {
      return table.uniformValue() ? literal(table.type(), *table.uniformValue()) : load(table, block);
    };
    const Expr steps = packing_.holdsFloats() ? floatOf(bits) : cast(bits - cast(ofBlock(zeroPoints_), Int32), Float32);
    return steps * ofBlock(scales_);
  }

 private:
  const NarrowFloat& layout() const { return *factsOf(packing_.type).narrowFloat; }

  /// Returns the element's bits, extended by their sign.
  Expr bitsAt(const Expr& address) const {
    if (packing_.type != DataType::Int4) return cast(load(elements_, address), Int32);
    const Expr pair = cast(load(elements_, address >> 1), Int32);
    return (pair << (28 - (address & 1) * 4)) >> 28;
  }

  /// A table serves every number format, where moving the bits of a float would not. It ends at the largest exponent
  /// in use.
  Value unitsOfExponents() const {
    const Tensor elements = elements_.constant();
    int64_t largest = 0;
    for (int64_t index = 0, count = elements.count(); index < count; ++index)
      largest = std::max(largest, (elements.integer(index) & INT16_MAX) >> layout().mantissaBits);
    return Value(generateTensor(Float32, {largest + 1}, [&](int64_t exponent) {
      const int normal = std::max(static_cast<int>(exponent), 1);
      return Number{.real = std::ldexp(1.0, normal - layout().bias - layout().mantissaBits)};
    }));
  }

  Expr floatOf(const Expr& bits) const {
    const int mantissaBits = layout().mantissaBits;
    const Expr exponent = min((bits & INT16_MAX) >> mantissaBits, units_.count() - 1);
    const Expr significand = (bits & ((1 << mantissaBits) - 1)) + (min(exponent, 1) << mantissaBits);
    const Expr magnitude = cast(significand, Float32) * load(units_, exponent);
    return select(bits < 0, -magnitude, magnitude);
  }

  Encoding encoding_;
  Packing packing_;
  Value elements_;
  Value units_;
  Value scales_;
  Value zeroPoints_;
};

/// Returns how often the nest computes one of its nodes.
double evaluationsOf(const Expr& node) {
  double evaluations = 1;
  for (const Expr& below : nodesOf(node)) {
    if (below.op() == Op::Variable) evaluations *= static_cast<double>(below.tripCount());
  }
  return evaluations;
}

/// A look-up reads a row for each of its indices, which may be more than there are rows.
bool readsSparingly(const Nest& nest, const Expr& element) {
  const bool looksUp = hasLoads(element.operand(0));
  const double evaluations = std::max(evaluationsOf(element), evaluationsOf(nest.address));
  return looksUp || evaluations <= static_cast<double>(element.source().count());
}

}  // namespace

Function decodeTables(Function function) {
  std::unordered_map<Value, std::optional<PackedTable>> tables;
  const auto tableOf = [&](const Value& constant) -> const std::optional<PackedTable>& {
    const auto [entry, isNew] = tables.try_emplace(constant);
    if (const std::optional<Packing> packing = isNew ? packingOf(constant) : std::nullopt)
      entry->second.emplace(constant, *packing);
    return entry->second;
  };
  for (BasicBlock& block : function.blocks) {
    for (Instruction& instruction : block.instructions) {
      auto* compute = std::get_if<Compute>(&instruction.operation);
      if (compute == nullptr) continue;
      for (Nest& nest : compute->nests) {
        Rewriter decode([&](const Expr& node) {
          const bool isCandidate = node.op() == Op::Load && node.type() == Float32 && node.source().isConstant() &&
                                   node.source().count() >= kLeastElements && readsSparingly(nest, node);
          return isCandidate && tableOf(node.source()) ? tableOf(node.source())->at(node.operand(0)) : node;
        });
        nest = rewritten(nest, decode);
      }
    }
  }
  return function;
}

}  // namespace onnx2rv::ir
