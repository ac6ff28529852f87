// Counting what the generators have in common: loads, the terms of a register tile, and the gathering of a panel.
#pragma once

#include <array>

#include "backend/kernels/layer.h"
#include "target/work.h"

namespace onnx2rv::backend {

inline double real(int64_t count) { return static_cast<double>(count); }
inline Work arithmeticInstructions(double count) { return Work::of(InstructionClass::Alu, count); }
inline Work scalarLoad(int bytes) {
  return Work::of(bytes < 4 ? InstructionClass::NarrowLoad : InstructionClass::Load);
}

/// Some things of one size.
struct Run {
  int64_t size;
  int64_t count;
};

/// Returns the whole pieces of `total`, and the smaller one that is left. Either may have a count of 0.
inline std::array<Run, 2> piecesOf(int64_t total, int64_t size) {
  return {Run{size, total / size}, Run{total % size, total % size > 0 ? 1 : 0}};
}

/// Returns the rows and the columns of a tile's products, in the order in which to form them. A factor is loaded as it
/// is first needed, so running along the shorter side keeps the fewest alive.
std::vector<std::pair<int64_t, int64_t>> productsInOrder(int64_t rows, int64_t columns);

/// Returns how often a tile's loop runs, with `unroll` terms in each trip. The terms before the loop are unrolled too.
/// There is at least one, because the first starts the sums.
inline int64_t tripsOverTerms(int64_t terms, int64_t unroll) { return (terms - 1) / unroll; }

/// Counts one term of a scalar tile. `input` is what it takes to have one input in a register.
Work workOfScalarTerm(const Layer& layer, int64_t rows, int64_t columns, const Work& input);

/// Counts all the terms of a tile, given one.
Work workOfTerms(const Work& term, int64_t terms, int64_t unroll);

/// Counts the gathering of all the pixels' inputs into panels, for one group and one set of weights.
Work workOfPanels(const Layer& layer);

/// Notes the layer's weights, and how many times a kernel goes through all of them.
void noteWeightPasses(Work& work, const Layer& layer, int64_t passes);

}  // namespace onnx2rv::backend
