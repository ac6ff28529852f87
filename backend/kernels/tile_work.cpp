#include "backend/kernels/tile_work.h"

#include "support/rounding.h"

namespace onnx2rv::backend {

std::vector<std::pair<int64_t, int64_t>> productsInOrder(int64_t rows, int64_t columns) {
  std::vector<std::pair<int64_t, int64_t>> products(rows * columns);
  for (int64_t index = 0; index < rows * columns; ++index)
    products[index] =
        rows <= columns ? std::pair(index % rows, index / rows) : std::pair(index / columns, index % columns);
  return products;
}

Work workOfScalarTerm(const Layer& layer, int64_t rows, int64_t columns, const Work& input) {
  const Work weight = scalarLoad(layer.weightBytes) + layer.codec.decoding();
  return real(rows) * (input + layer.traits.factor) + real(columns) * weight +
         real(rows * columns) * layer.traits.product;
}

Work workOfTerms(const Work& term, int64_t terms, int64_t unroll) {
  const int64_t trips = tripsOverTerms(terms, unroll);
  const Work leading = real(terms - trips * unroll) * term;
  if (trips == 0) return leading;
  return leading + (real(unroll) * term + Work::ofLoopTrip().withoutCode()).repeated(real(trips));
}

Work workOfPanels(const Layer& layer) {
  constexpr double kCode = 40;
  const Work copy = scalarLoad(layer.traits.inputBytes) + layer.traits.input + Work::of(InstructionClass::Store) +
                    arithmeticInstructions(0.3);
  Work pixel = arithmeticInstructions(8);
  if (layer.usesVectors()) {
    const int64_t registers = ceilDivide(layer.reductionSize * layer.traits.panelBytes, layer.target.isa.vectorBytes());
    pixel += real(registers) * copy + arithmeticInstructions(4 * real(layer.operation.rows.size));
  } else {
    pixel += real(layer.reductionSize) * copy;
  }
  pixel.code = kCode;
  return pixel.repeated(real(layer.pixelsPerSet()));
}

void noteWeightPasses(Work& work, const Layer& layer, int64_t passes) {
  work.weightBytes = real(layer.sets * layer.outputs * layer.outputWeightBytes());
  work.weightBytesRead = work.weightBytes * real(passes);
}

}  // namespace onnx2rv::backend
