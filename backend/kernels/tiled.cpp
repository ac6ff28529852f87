// The register-tiled contraction: every convolution and matrix product that is not depthwise.
//
//   for each set of weights, and each group:
//     for each few pixels:          gather their inputs into a panel, unless they can be read in place
//       for each few channels:      a tile of sums, held in registers
//         for each term:            one input for each pixel times one weight for each channel
//
// At vector width the channels of a tile are the lanes of one vector, and its inputs stay scalars.
#include "backend/kernels/tiled.h"

#include <fmt/format.h>

#include "backend/kernels/skipping.h"

namespace onnx2rv::backend {
namespace {

using enum Opcode;

class TiledGenerator {
 public:
  TiledGenerator(MachineBuilder& code, const Layer& layer, const Tiling& tiling)
      : code_(code), layer_(layer), traits_(layer.traits), arithmetic_(layer.arithmetic), tiling_(tiling) {}

  void emit(const ContractionPointers& pointers) {
    const int64_t groups = layer_.operation.groups;
    const int64_t pixels = layer_.pixelsPerSet();
    const int64_t setWeights = layer_.outputs * layer_.outputWeightBytes();
    code_.repeat(layer_.sets, [&] {
      const ContractionPointers group = pointers.copied(code_);
      code_.repeat(groups, [&] {
        forEachFewPixels(code_, layer_, tiling_.source(), group.copied(code_),
                         [&](int64_t rows, const ContractionPointers& few) { emitPixels(rows, few); });
        code_.advance(group.input, layer_.inputPixelBytes() / groups);
        code_.advance(group.weights, channelsToWeights(layer_.groupOutputs()));
        advanceChannels(group, layer_.groupOutputs());
      });
      code_.advance(pointers.input, layer_.inputRows * layer_.inputRowBytes());
      code_.advance(pointers.weights, setWeights);
      pointers.blocks.advance(code_, layer_.outputs);
      pointers.advanceOutputs(code_, pixels * layer_.outputPixelBytes());
    });
  }

  EmittedLayer layout() const {
    EmittedLayer layout{
        fmt::format("{}tile_{}x{}", layer_.usesVectors() ? "vector_" : "", tiling_.rows, tiling_.columns), {}};
    if (tiling_.skipsZeros) layout.method += "_skipping";
    if (tiling_.mostNonzeros) layout.method += fmt::format("_or_1x{}_skipping", tiling_.slab);
    if (layer_.constantWeights)
      layout.packedWeights = layer_.packWeightsForTiles(layer_.operation.tied ? 1 : tiling_.slab);
    if (tiling_.usesIm2col) layout.scratchBytes = tiling_.rows * layer_.reductionSize * traits_.panelBytes;
    if (layer_.operation.groups == 1) layout.overlapLead = layer_.overlapLead(tiling_.usesIm2col ? 0 : tiling_.rows);
    return layout;
  }

 private:
  Strides weightStrides(int64_t columns) const {
    const ir::Contraction& operation = layer_.operation;
    if (operation.tied) return {layer_.outputWeightBytes(), layer_.weightBytes};
    if (operation.weights.isConstant()) return {layer_.weightBytes, columns * layer_.weightBytes};
    return {operation.weightIndex(0, 1, 0) * layer_.weightBytes, operation.weightIndex(0, 0, 1) * layer_.weightBytes};
  }

  /// How far the weights move for whole tiles of this many channels.
  int64_t channelsToWeights(int64_t channels) const {
    return channels * (layer_.operation.weights.isConstant() ? layer_.outputWeightBytes() : weightStrides(1).across);
  }

  Strides inputStrides() const { return tiling_.source().stridesIn(layer_); }

  void advanceChannels(const ContractionPointers& pointers, int64_t channels) {
    code_.advance(pointers.parameters, channels * traits_.channelBytes);
    pointers.blocks.advance(code_, channels);
    pointers.advanceOutputs(code_, channels * traits_.outputBytes);
  }

  void emitPixels(int64_t rows, const ContractionPointers& pointers) {
    if (!tiling_.mostNonzeros || rows < tiling_.rows) return emitChannels(rows, pointers);
    const auto emitOneByOne = [&] {
      TiledGenerator skipping(code_, layer_, tiling_.skipping());
      code_.sweep(pointers.input, inputStrides().across, rows, [&] {
        skipping.emitChannels(1, pointers.copied(code_));
        pointers.advanceOutputs(code_, layer_.outputPixelBytes());
      });
    };
    const Reg nonzeros = countNonzeros(code_, layer_, tiling_.source(), pointers.input);
    code_.choose(
        {Bge, code_.constant(*tiling_.mostNonzeros), nonzeros}, emitOneByOne,
        [&] { emitChannels(rows, pointers.copied(code_)); }, 1);
  }

  void emitChannels(int64_t rows, const ContractionPointers& pointers) {
    const int64_t slabs = layer_.blockOutputs / tiling_.slab;
    const int64_t rest = layer_.blockOutputs % tiling_.slab;
    const auto emitWhole = [&] {
      emitSlab(rows, tiling_.slab, pointers);
      advanceChannels(pointers, tiling_.slab);
    };
    if (!pointers.outputs) {
      code_.repeat(slabs, emitWhole);
      if (rest > 0) emitSlab(rows, rest, pointers);
      return;
    }
    // The last tile may run on into the gap, where nobody looks.
    const Reg done = code_.copy(kZero);
    const Reg end = code_.copy(pointers.outputs);
    code_.lowerTo(end, code_.constant(slabs * tiling_.slab));
    code_.whileHolds({Blt, done, end}, slabs, [&] {
      emitWhole();
      code_.advance(done, tiling_.slab);
    });
    if (rest > 0)
      code_.when(
          {Blt, done, pointers.outputs}, [&] { emitSlab(rows, rest, pointers); }, 1);
  }

  /// Leaves `pointers.weights` at the next slab's.
  void emitSlab(int64_t rows, int64_t width, const ContractionPointers& pointers) {
    if (width <= tiling_.columns) return emitTile(rows, width, width, pointers);
    const ContractionPointers inside = pointers.copied(code_);
    code_.advance(pointers.weights, channelsToWeights(width));
    code_.repeat(width / tiling_.columns, [&] {
      emitTile(rows, tiling_.columns, width, inside);
      advanceChannels(inside, tiling_.columns);
    });
    if (const int64_t rest = width % tiling_.columns) emitTile(rows, rest, width, inside);
  }

  struct Tile {
    /// The sums are indexed by column and row.
    std::vector<std::vector<Reg>> sums;
    std::optional<Lanes> lanes;
    Strides weightSteps;
    /// Each reaches the inputs of `rowsPerPointer` pixels.
    std::vector<Reg> inputs{};
    int64_t rowsPerPointer = 1;
    /// A vector load has no offset, so there the weights' pointer moves on with every load: by this, if it is far.
    Reg farStep{};
    /// Each column has the scale of the block in hand.
    std::vector<BlockScale> scales{};
  };

  /// Leaves `pointers.weights` at the next tile's.
  void emitTile(int64_t rows, int64_t columns, int64_t slab, const ContractionPointers& pointers) {
    code_.comment(fmt::format("a tile of {} pixels by {} channels", rows, columns));
    Tile tile{{}, layer_.lanesFor(columns), weightStrides(slab)};
    tile.sums.resize(tile.lanes ? 1 : columns, std::vector<Reg>(rows));
    if (tile.lanes) tile.sums[0] = layer_.startVectorSums(code_, rows, *tile.lanes, pointers.parameters);
    tile.rowsPerPointer = rowsPerPointer(layer_, inputStrides().across);
    for (int64_t row = 0; row < rows; row += tile.rowsPerPointer)
      tile.inputs.push_back(code_.plus(pointers.input, row * inputStrides().across));
    if (!tiling_.usesIm2col) arithmetic_.beginInputs(code_);

    const int64_t along = tile.weightSteps.along;
    if (tile.lanes && !fitsImmediate(along)) tile.farStep = code_.constant(along);
    tile.scales.resize(tile.sums.size());
    const int64_t toNextTile = columns < slab ? columns * tile.weightSteps.across : channelsToWeights(columns);
    if (pointers.reductionSize) {
      const Reg nextTile = code_.plus(pointers.weights, toNextTile);
      emitCountedTerms(tile, pointers);
      code_.move(pointers.weights, nextTile);
    } else {
      const bool inBlocks = layer_.codec.scaled() != nullptr || layer_.codec.sharesBytes() || tiling_.skipsZeros;
      const int64_t termsPassed = inBlocks ? emitBlocks(tile, pointers) : emitAllTerms(tile, pointers);
      code_.advance(pointers.weights, toNextTile - weightOffsetOf(tile, termsPassed));
    }
    layer_.finishTile(code_, tile.sums, pointers);
  }

  /// The first terms start the sums. Returns how many terms the weights' pointer has moved past.
  int64_t emitAllTerms(Tile& tile, const ContractionPointers& pointers) {
    const int64_t tripCount = tiling_.tripCount(layer_.reductionSize);
    const int64_t leading = layer_.reductionSize - tripCount * tiling_.unroll;
    emitTerms(tile, 0, leading, pointers);
    emitTrips(tile, leading, tripCount, pointers);
    return layer_.reductionSize - (tile.lanes ? 0 : leading);
  }

  /// Runs block after block of terms, each with its scales. Returns the same as `emitAllTerms`.
  int64_t emitBlocks(Tile& tile, const ContractionPointers& pointers) {
    const ScaledWeights* scaled = layer_.codec.scaled();
    const int64_t length = scaled != nullptr ? scaled->table().blockLength : layer_.reductionSize;
    const ScalePointers blocks = pointers.blocks.copied(code_);
    const auto emitBlock = [&](int64_t terms) {
      for (int64_t column = 0; column < std::ssize(tile.scales); ++column)
        tile.scales[column] = layer_.loadScale(code_, blocks, column, tile.lanes);
      emitTrips(tile, 0, terms / tiling_.unroll, pointers);
      emitTerms(tile, 0, terms % tiling_.unroll, pointers);
      moveOn(tile, terms % tiling_.unroll, tile.inputs, pointers);
      blocks.advance(code_, layer_.sets * layer_.outputs);
    };
    if (!tile.lanes) startSums(tile, pointers.parameters);
    code_.repeat(layer_.reductionSize / length, [&] { emitBlock(length); });
    if (const int64_t rest = layer_.reductionSize % length) emitBlock(rest);
    return layer_.reductionSize;
  }

  /// Runs as many terms as the kernel is told.
  void emitCountedTerms(Tile& tile, const ContractionPointers& pointers) {
    if (!tile.lanes) startSums(tile, pointers.parameters);
    const Reg left = code_.copy(pointers.reductionSize);
    for (const int64_t terms : {tiling_.unroll, int64_t{1}}) {
      const int64_t tripCount = terms > 1 ? tiling_.tripCount(layer_.reductionSize) : tiling_.unroll / 2;
      code_.whileHolds({Bge, left, code_.constant(terms)}, tripCount, [&] {
        emitTerms(tile, 0, terms, pointers);
        moveOn(tile, terms, tile.inputs, pointers);
        code_.advance(left, -terms);
      });
    }
  }

  void emitTrips(Tile& tile, int64_t firstTerm, int64_t tripCount, const ContractionPointers& pointers) {
    code_.sweep(tile.inputs[0], tiling_.unroll * inputStrides().along, tripCount, [&] {
      emitTerms(tile, firstTerm, tiling_.unroll, pointers);
      moveOn(tile, tiling_.unroll, std::span(tile.inputs).subspan(1), pointers);
    });
  }

  void emitTerms(Tile& tile, int64_t first, int64_t count, const ContractionPointers& pointers) {
    for (int64_t term = first; term < first + count; ++term) {
      if (tiling_.skipsZeros) {
        emitTermUnlessZero(tile, term, pointers);
      } else {
        emitTerm(tile, term, pointers, std::vector<Reg>(tile.sums[0].size()));
      }
      if (!tile.lanes || (term + 1) % layer_.termsPerLoad() != 0) continue;
      if (tile.farStep) {
        code_.assign(pointers.weights, Add, pointers.weights, tile.farStep);
      } else {
        code_.advance(pointers.weights, tile.weightSteps.along);
      }
    }
  }

  void moveOn(const Tile& tile, int64_t terms, std::span<const Reg> inputs, const ContractionPointers& pointers) {
    if (!tile.lanes) code_.advance(pointers.weights, weightOffsetOf(tile, terms));
    for (const Reg input : inputs) code_.advance(input, terms * inputStrides().along);
  }

  int64_t weightOffsetOf(const Tile& tile, int64_t term) const {
    return term / layer_.termsPerLoad() * tile.weightSteps.along;
  }

  /// Starts the sums of a tile that may have no first term to start them.
  void startSums(Tile& tile, Reg parameters) {
    for (int64_t column = 0; column < std::ssize(tile.sums); ++column) {
      const Reg start = arithmetic_.loadStart(code_, {parameters, column * traits_.channelBytes});
      for (Reg& sum : tile.sums[column]) sum = code_.copy(start);
    }
  }

  /// A float is tested by its bits, and loaded again if it is needed.
  void emitTermUnlessZero(Tile& tile, int64_t term, const ContractionPointers& pointers) {
    const Address address{tile.inputs[0], term * inputStrides().along};
    const bool isFloat = traits_.bank == Bank::Float;
    const Reg input = isFloat ? code_.load(loadOpcode(Bank::Integer, traits_.inputBytes), address)
                              : tiling_.source().load(code_, layer_, address);
    const auto emitProducts = [&] {
      emitTerm(tile, term, pointers, {isFloat ? Reg{} : arithmetic_.factorOf(code_, input)});
    };
    code_.when({Bne, input}, emitProducts, 1 - kUsualShareOfZeros);
  }

  /// It loads those of the `inputs` that are still missing.
  void emitTerm(Tile& tile, int64_t term, const ContractionPointers& pointers, std::vector<Reg> inputs) {
    const int64_t columns = std::ssize(tile.sums);
    const int64_t rows = std::ssize(tile.sums[0]);
    const bool odd = term % 2 == 1;
    const bool starts = !tile.sums[0][0];
    const Strides inputSteps = inputStrides();
    const Address firstWeight = Address{pointers.weights, tile.lanes ? 0 : weightOffsetOf(tile, term)}.across(
        tile.lanes, tile.weightSteps.across);
    const Reg parameters = starts ? code_.copy(pointers.parameters) : Reg{};
    std::vector<Reg> weights(columns);
    std::vector<Reg> beginnings(columns);
    const auto loadWeight = [&](int64_t column) {
      weights[column] =
          layer_.loadWeight(code_, firstWeight + column * tile.weightSteps.across, odd, tile.scales[column]);
      if (starts) beginnings[column] = arithmetic_.loadStart(code_, {parameters, column * traits_.channelBytes});
    };
    if (tile.lanes) loadWeight(0);
    for (const auto& [row, column] : productsInOrder(rows, columns)) {
      if (!inputs[row]) {
        const Address address{tile.inputs[row / tile.rowsPerPointer],
                              row % tile.rowsPerPointer * inputSteps.across + term * inputSteps.along};
        inputs[row] = arithmetic_.factorOf(code_, tiling_.source().load(code_, layer_, address));
      }
      if (!weights[column]) loadWeight(column);
      Reg& sum = tile.sums[column][row];
      if (starts) sum = code_.variable(traits_.bank);
      arithmetic_.multiplyAdd(code_, sum, starts ? beginnings[column] : sum, inputs[row], weights[column], odd);
    }
  }

  MachineBuilder& code_;
  const Layer& layer_;
  const Arithmetic::Traits& traits_;
  Arithmetic& arithmetic_;
  Tiling tiling_;
};

}  // namespace

Plan planOf(const Layer& layer, const Tiling& tiling) {
  const auto emit = [tiling](MachineBuilder& code, const Layer& emitted, const ContractionPointers& pointers) {
    TiledGenerator generator(code, emitted, tiling);
    generator.emit(pointers);
    return generator.layout();
  };
  return {.work = workOf(layer, tiling),
          .emit = emit,
          .weightOrder = WeightOrder{tiling.slab},
          .gathering = workOf(layer.withoutOutputs(), tiling)};
}

Plans offerTiles(const Layer& layer) {
  if (layer.inLanes == InLanes::Pixels) return {};
  Plans plans;
  for (const Tiling& tiling : tilingsFor(layer)) plans.push_back(planOf(layer, tiling));
  return plans;
}

}  // namespace onnx2rv::backend
