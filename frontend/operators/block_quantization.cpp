// ONNX Runtime's operators on weights of a few bits, with a scale for each block. Language models come with them.
#include "frontend/compose/formulas.h"
#include "frontend/compose/products.h"
#include "frontend/compose/scaling.h"
#include "frontend/operators/families.h"
#include "support/rounding.h"

namespace onnx2rv::frontend {
namespace {

/// Returns the integers of `bits` bits that are packed into the bytes of a constant input, as a tensor of `dims`. Each
/// of its rows begins a new run of bytes, and in a byte the lowest bits come first.
Value unpackedInput(Node& node, size_t index, int64_t bits, const Dims& dims) {
  require(bits == 2 || bits == 4 || bits == 8, "bits is {}, and must be 2, 4 or 8", bits);
  const Tensor packed = node.constant(index);
  const int64_t length = dims.back();
  const int64_t rows = length > 0 ? elementCount(dims) / length : 0;
  const int64_t rowBytes = rows > 0 ? packed.count() / rows : 0;
  require(packed.type() == ElementType::UInt8 && rowBytes * rows == packed.count() && 8 * rowBytes >= length * bits,
          "input {} has the shape {} of {}, which does not hold {} integers of {} bits in bytes", index,
          toString(packed.dims()), nameOf(packed.type()), toString(dims), bits);
  const Tensor elements = generateTensor(ElementType::UInt8, dims, [&](int64_t element) {
    const int64_t bit = element % length * bits;
    const auto byte = readNative<uint8_t>(packed.bytes().data(), element / length * rowBytes + bit / 8);
    return Number{.integer = (byte >> (bit % 8)) & ((1 << bits) - 1)};
  });
  return {elements, {bits == 8 ? DataType::UInt8 : bits == 4 ? DataType::UInt4 : DataType::UInt2}};
}

/// Packed integers without a zero point are centred on the middle of their range.
Value packedZeroPoints(Node& node, size_t index, int64_t bits, const Dims& dims) {
  if (node.hasInput(index)) return unpackedInput(node, index, bits, dims);
  return Value(Tensor::ofIntegers(ElementType::UInt8, {}, {int64_t{1} << (bits - 1)}));
}

Results matMulNBits(Node& node) {
  const int64_t outputs = node.integer("N");
  const int64_t terms = node.integer("K");
  const int64_t bits = node.integer("bits", 4);
  const int64_t blockSize = node.integer("block_size");
  // It allows a runtime to round the activations too, which nothing obliges it to do.
  node.integer("accuracy_level", 0);
  require(outputs > 0 && terms > 0 && blockSize > 0, "N, K and block_size must be positive");
  const Value steps = unpackedInput(node, 1, bits, {outputs, terms});
  const Dims blocks{outputs, ceilDivide(terms, blockSize)};
  const auto ofBlocks = [&](size_t index) {
    require(node.input(index).count() == elementCount(blocks), "input {} has {} elements for {} blocks", index,
            node.input(index).count(), toString(blocks));
    return reshaped(node.input(index), blocks);
  };
  const bool hasRealZeroPoints = node.hasInput(3) && isFloat(node.input(3).type());
  Scaling scaling{ofBlocks(2), hasRealZeroPoints ? ofBlocks(3) : packedZeroPoints(node, 3, bits, blocks), 1, blockSize};

  Builder& builder = node.builder();
  Value weights;
  if (hasRealZeroPoints || node.hasInput(4)) {
    // Neither a fraction in a zero point nor a block that is scattered over the terms fits an encoding.
    weights = builder.map(steps.shape(), [&](const Indices& at) {
      const Indices block{at[0], node.hasInput(4) ? node.input(4, 1)({at[1]}) : at[1] / blockSize};
      const Expr zeroPoint = scaling.zero.rank() == 0 ? onlyElement(scaling.zero) : scaling.zero(block);
      return (cast(steps(at), ElementType::Float32) - cast(zeroPoint, ElementType::Float32)) * scaling.scale(block);
    });
  } else {
    weights = dequantized(builder, steps, scaling);
  }
  const Value product = matrixProduct(builder, node.input(0), weights, true);
  if (!node.hasInput(5)) return product;
  requireBroadcastsTo(node.input(5), product.shape());
  return builder.map(product.shape(), [&](const Indices& at) { return product(at) + node.input(5).broadcast(at); });
}

Results gatherBlockQuantized(Node& node) {
  Value data = node.input(0);
  const int64_t bits = node.integer("bits", 4);
  const int64_t gatherAxis = normalizedAxis(node.integer("gather_axis", 0), data.rank());
  Scaling scaling{node.input(2), node.optionalInput(3), normalizedAxis(node.integer("quantize_axis", 1), data.rank()),
                  node.integer("block_size", 128)};
  require(scaling.blockSize > 0, "block_size must be positive");
  if (node.inputType(0) == DataType::UInt8) {
    require(bits == 2 || bits == 4 || bits == 8, "bits is {}, and must be 2, 4 or 8", bits);
    require(scaling.scale.rank() == data.rank(), "the scales must have the data's rank");
    data = unpackedInput(node, 0, bits, with(data.dims(), data.rank() - 1, data.dim(-1) * (8 / bits)));
    scaling.zero = packedZeroPoints(node, 3, bits, scaling.scale.dims());
  }
  // Gather takes its first axis, so the chosen one goes there, and back in the result.
  Builder& builder = node.builder();
  const Value table = dequantized(builder, data, scaling);
  const Axes before = axisRange(0, gatherAxis);
  const Value rows =
      transposed(builder, table, joined(joined({gatherAxis}, before), axisRange(gatherAxis + 1, table.rank())));
  const Value picked = node.applyStandard("Gather", {rows, node.entry(1)})[0].tensor;
  const int64_t indexRank = node.input(1).rank();
  const Axes order = joined(joined(axisRange(indexRank, indexRank + gatherAxis), axisRange(0, indexRank)),
                            axisRange(indexRank + gatherAxis, picked.rank()));
  return Entry(transposed(builder, picked, order), node.inputType(2));
}

}  // namespace

Operators blockQuantizationOperators() {
  const std::string microsoft = "com.microsoft";
  return {
      {"GatherBlockQuantized", gatherBlockQuantized, 1, microsoft},
      {"MatMulNBits", matMulNBits, 1, microsoft},
  };
}

}  // namespace onnx2rv::frontend
