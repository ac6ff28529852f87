// A contraction of bytes on RV32, with two pixels in each word, so that one `mul` forms two products.
//
//   for each few pixels:          put their inputs into a panel, as a0 + (a1 << 16)
//     for each few channels:      a tile of words
//       for each run of terms:    sum their products, which still fit the halves, and add that to the tile
//       for each surplus weight:  the same for its one product
//
// The tile keeps the sum of the words, which wraps, and that of their upper halves. The second is the upper pixel's
// sum, and the first less 2^16 times the second is the lower pixel's.
#include <fmt/format.h>

#include "backend/kernels/im2col.h"
#include "backend/kernels/paired_weights.h"
#include "backend/kernels/plan.h"
#include "backend/kernels/tile_work.h"

namespace onnx2rv::backend {
namespace {

using enum Opcode;

constexpr int kHalfBits = 16;

struct PairedTile {
  /// It holds this many words, of two pixels each, for each of `columns` output channels.
  int64_t words;
  int64_t columns;

  int64_t termBytes() const { return 4 * words; }
  PixelSource sourceIn(const Layer& layer) const { return {2 * words, !layer.isPointwise()}; }
};

class PairedGenerator {
 public:
  PairedGenerator(MachineBuilder& code, const Layer& layer, const PairedTile& tile, const PairedWeights& weights)
      : code_(code), layer_(layer), tile_(tile), weights_(weights), source_(tile.sourceIn(layer)) {}

  EmittedLayer emit(ContractionPointers pointers) {
    const Reg panel = pointers.scratch;
    const int64_t panelBytes = layer_.reductionSize * tile_.termBytes();
    // Gathered inputs go to the end of the panel, so that they can be paired in place.
    if (source_.usesIm2col)
      pointers.scratch = code_.plus(panel, panelBytes - layer_.reductionSize * source_.stridesIn(layer_).along);
    forEachFewPixels(code_, layer_, source_, pointers.copied(code_), [&](int64_t rows, const ContractionPointers& few) {
      pairInputs(rows, few.input, panel);
      code_.repeat(layer_.blockOutputs / tile_.columns, [&] {
        emitTile(rows, tile_.columns, panel, few);
        code_.advance(few.parameters, tile_.columns * layer_.traits.channelBytes);
        few.advanceOutputs(code_, tile_.columns * layer_.traits.outputBytes);
      });
      if (const int64_t rest = layer_.blockOutputs % tile_.columns) emitTile(rows, rest, panel, few);
    });
    return {fmt::format("paired_{}x{}", source_.rows, tile_.columns),
            weights_.pack(layer_, tile_.columns, tile_.termBytes()), panelBytes, layer_.overlapLead(0)};
  }

 private:
  struct WordSums {
    Reg wholes;
    Reg upperHalves;
  };
  /// These are the sums of one channel, word by word.
  using Column = std::vector<WordSums>;

  void pairInputs(int64_t rows, Reg inputs, Reg panel) {
    constexpr int64_t kTermsInTrip = 2;
    code_.comment("put two inputs in each word");
    const Strides strides = source_.stridesIn(layer_);
    const Reg from = code_.copy(inputs);
    const Reg to = code_.copy(panel);
    const auto pairTerms = [&](int64_t terms) {
      for (int64_t term = 0; term < terms; ++term) {
        std::vector<Reg> values(rows);
        for (int64_t row = rows; row-- > 0;)
          values[row] = source_.load(code_, layer_, {from, term * strides.along + row * strides.across});
        for (int64_t row = 0; row + 1 < rows; row += 2)
          values[row] = code_.op(Add, values[row], code_.op(Slli, values[row + 1], kHalfBits));
        for (int64_t row = 0; row < rows; row += 2)
          code_.store(Sw, values[row], {to, term * tile_.termBytes() + 2 * row});
      }
    };
    code_.sweep(to, kTermsInTrip * tile_.termBytes(), layer_.reductionSize / kTermsInTrip, [&] {
      pairTerms(kTermsInTrip);
      code_.advance(from, kTermsInTrip * strides.along);
    });
    pairTerms(layer_.reductionSize % kTermsInTrip);
  }

  /// Leaves `pointers.weights` at the next tile's.
  void emitTile(int64_t rows, int64_t columns, Reg panel, const ContractionPointers& pointers) {
    code_.comment(fmt::format("a tile of {} pixels by {} channels", rows, columns));
    std::vector<Column> sums = startSums(ceilDivide(rows, 2), columns, code_.copy(pointers.parameters));
    half_ = code_.constant(1 << (kHalfBits - 1));
    const Reg inputs = code_.copy(panel);
    const Reg weights = code_.copy(pointers.weights);
    const int64_t run = weights_.run();
    const int64_t runBytes = run / layer_.termsPerLoad() * columns * layer_.weightBytes;
    const int64_t runs = layer_.reductionSize / run;
    code_.sweep(inputs, run * tile_.termBytes(), runs, [&] {
      addRun(sums, run, inputs, weights);
      code_.advance(weights, runBytes);
    });
    const int64_t rest = layer_.reductionSize % run;
    if (rest > 0) addRun(sums, rest, inputs, weights);
    if (weights_.entries() > 0) {
      code_.advance(weights, PairedWeights::listOffset(layer_, columns) - runs * runBytes);
      addSurplus(sums, {inputs, rest * tile_.termBytes()}, weights);
    }
    code_.advance(pointers.weights, weights_.tileBytes(layer_, tile_.columns));
    layer_.finishTile(code_, sumsOfPixels(sums, rows), pointers);
  }

  std::vector<Column> startSums(int64_t words, int64_t columns, Reg parameters) {
    std::vector<Column> sums;
    for (int64_t column = 0; column < columns; ++column) {
      const Reg start = layer_.arithmetic.loadStart(code_, {parameters, column * layer_.traits.channelBytes});
      const WordSums first{code_.op(Add, start, code_.op(Slli, start, kHalfBits)), start};
      Column& ofWords = sums.emplace_back(Column{first});
      while (std::ssize(ofWords) < words) ofWords.push_back({code_.copy(first.wholes), code_.copy(first.upperHalves)});
    }
    return sums;
  }

  /// A negative lower half has borrowed from the upper one, and half its range pays that back.
  void addWord(const WordSums& sums, Reg word) {
    code_.assign(sums.wholes, Add, sums.wholes, word);
    code_.assign(word, Add, word, half_);
    code_.assign(word, Srai, word, kHalfBits);
    code_.assign(sums.upperHalves, Add, sums.upperHalves, word);
  }

  void addRun(const std::vector<Column>& sums, int64_t terms, Reg panel, Reg weights) {
    const int64_t columns = std::ssize(sums);
    const int64_t words = std::ssize(sums[0]);
    std::vector<Reg> partials(words * columns);
    for (int64_t term = 0; term < terms; ++term) {
      const Address firstWeight{weights, term / layer_.termsPerLoad() * columns * layer_.weightBytes};
      std::vector<Reg> inputs(words);
      std::vector<Reg> factors(columns);
      for (const auto& [word, column] : productsInOrder(words, columns)) {
        if (!inputs[word]) inputs[word] = code_.load(Lw, {panel, term * tile_.termBytes() + 4 * word});
        if (!factors[column])
          factors[column] = layer_.loadWeight(code_, firstWeight + column * layer_.weightBytes, term % 2 == 1);
        const Reg product = code_.op(Mul, inputs[word], factors[column]);
        Reg& partial = partials[column * words + word];
        if (term == 0) partial = product;
        if (term > 0) code_.assign(partial, Add, partial, product);
        if (term == terms - 1) addWord(sums[column][word], partial);
      }
    }
  }

  void addSurplus(const std::vector<Column>& sums, const Address& panelEnd, Reg entry) {
    using enum PairedWeights::EntryField;
    code_.comment("add the weights that were too large for their runs");
    const double meanEntries = real(weights_.entries()) / real(layer_.outputs);
    const double chanceOfAny = 1 - std::exp(-meanEntries);
    const Reg nextColumn = code_.load(Lbu, {entry, kColumn});
    for (int64_t column = 0; column < std::ssize(sums); ++column) {
      const Condition isOurs{Beq, nextColumn, code_.constant(column)};
      const auto addEntry = [&] {
        const Reg offset = code_.load(Lh, {entry, kInputOffset});
        const Reg weight = code_.load(Lb, {entry, kWeight});
        const Address inputs{code_.op(Add, panelEnd.base, offset), panelEnd.offset};
        code_.advance(entry, kEntryBytes);
        code_.move(nextColumn, code_.load(Lbu, {entry, kColumn}));
        for (int64_t word = 0; word < std::ssize(sums[column]); ++word)
          addWord(sums[column][word], code_.op(Mul, code_.load(Lw, inputs + 4 * word), weight));
        return isOurs;
      };
      code_.when(
          isOurs, [&] { code_.loop(meanEntries / chanceOfAny, addEntry); }, chanceOfAny);
    }
  }

  std::vector<std::vector<Reg>> sumsOfPixels(const std::vector<Column>& sums, int64_t rows) {
    std::vector<std::vector<Reg>> columns;
    for (const Column& column : sums) {
      std::vector<Reg>& pixels = columns.emplace_back();
      for (const auto& [wholes, upperHalves] : column) {
        code_.assign(wholes, Sub, wholes, code_.op(Slli, upperHalves, kHalfBits));
        pixels.insert(pixels.end(), {wholes, upperHalves});
      }
      pixels.resize(rows);
    }
    return columns;
  }

  MachineBuilder& code_;
  const Layer& layer_;
  PairedTile tile_;
  const PairedWeights& weights_;
  PixelSource source_;
  Reg half_;
};

Work workOfPairedTile(const Layer& layer, const PairedWeights& weights, int64_t rows, int64_t columns) {
  constexpr double kSetUp = 16;
  const int64_t words = ceilDivide(rows, 2);
  const Work term = workOfScalarTerm(layer, words, columns, scalarLoad(4));
  const auto run = [&](int64_t terms) {
    return real(terms) * term + arithmeticInstructions(real(3 * words * columns));
  };
  Work work = (run(weights.run()) + Work::ofLoopTrip()).repeated(real(layer.reductionSize / weights.run()));
  if (const int64_t rest = layer.reductionSize % weights.run()) work += run(rest);
  if (weights.entries() > 0) {
    const Work product = scalarLoad(4) + Work::of(InstructionClass::Multiply) + arithmeticInstructions(4);
    const Work entry = 3 * scalarLoad(1) + real(words) * product + Work::ofLoopTrip();
    work += real(columns) * (entry.repeated(real(weights.entries()) / real(layer.outputs)) + arithmeticInstructions(2));
  }
  return work + real(rows * columns) * layer.traits.output +
         arithmeticInstructions(real(columns * (4 * words + 2)) + kSetUp);
}

/// The tiles are those of `layer`, which may have no outputs.
Work workOfPaired(const Layer& layer, const PairedTile& tile, const PairedWeights& weights) {
  constexpr double kPanelSetUp = 12;
  const PixelSource source = tile.sourceIn(layer);
  Work work = source.usesIm2col ? workOfPanels(layer) : Work();
  for (const Run& rows : piecesOf(layer.pixelsPerSet(), source.rows)) {
    if (rows.count == 0) continue;
    const Work pairing = real(rows.size) * source.workOfLoad(layer) +
                         arithmeticInstructions(real(rows.size / 2 * 2) + 2) +
                         Work::of(InstructionClass::Store, real(ceilDivide(rows.size, 2)));
    Work panel = pairing.repeated(real(layer.reductionSize)) + arithmeticInstructions(kPanelSetUp);
    for (const Run& columns : piecesOf(layer.outputs, tile.columns)) {
      if (columns.count > 0)
        panel += workOfPairedTile(layer, weights, rows.size, columns.size).repeated(real(columns.count));
    }
    work += panel.repeated(real(rows.count));
  }
  work.scratchBytes = real(layer.reductionSize * tile.termBytes());
  work.weightBytes = real(ceilDivide(layer.outputs, tile.columns) * weights.tileBytes(layer, tile.columns));
  work.weightBytesRead = work.weightBytes * real(ceilDivide(layer.pixelsPerSet(), source.rows));
  work.addedWeightBytes = work.weightBytes - real(layer.outputs * layer.outputWeightBytes());
  return work;
}

/// Each word of a tile takes three registers. Beside those it needs the factors of its shorter side, one of the longer
/// side's, a product, the constant half and three pointers.
std::vector<PairedTile> pairedTilesFor(const Layer& layer) {
  const int64_t available = std::ssize(allocatableRegisters(layer.target.isa, Bank::Integer)) - 6;
  const auto fits = [&](int64_t words, int64_t columns) {
    return 3 * words * columns + std::min(words, columns) <= available;
  };
  std::vector<PairedTile> tiles;
  // A list's offsets have 16 bits.
  for (int64_t words = 1; fits(words, 1) && 4 * words * layer.reductionSize <= -INT16_MIN; ++words) {
    for (int64_t columns = 1; fits(words, columns) && columns <= layer.outputs; ++columns)
      tiles.push_back({words, columns});
  }
  return tiles;
}

bool suitsPairs(const Layer& layer) {
  const ir::Contraction& operation = layer.operation;
  // A part of a layer follows the whole, however few pixels it has itself.
  const bool hasPixels = layer.pixelsPerSet() > 1 || layer.weightOrder;
  return operation.quantization && layer.traits.inputBytes == 1 && layer.constantWeights && !operation.tied &&
         layer.sets == 1 && operation.groups == 1 && hasPixels && !layer.isCounted() && !layer.usesVectors() &&
         layer.target.isa.xlen() == 32 && layer.target.isa.canMultiply();
}

}  // namespace

Plans offerPaired(const Layer& plain) {
  if (!suitsPairs(plain)) return {};
  const std::shared_ptr<Arithmetic> centred =
      plain.arithmetic.centredOn(isUnsigned(plain.operation.input.type()) ? 128 : 0);
  const Layer layer = centred ? plain.with(*centred) : plain;
  Plans plans;
  for (const int64_t run : {2, 3, 4, 5, 6, 8, 12, 16}) {
    if (run % layer.termsPerLoad() != 0 || run > layer.reductionSize) continue;
    const auto weights = std::make_shared<const PairedWeights>(layer, run);
    // Longer runs would only give up more still.
    const bool givesUpTooMuch = weights->entries() * run > layer.outputs * layer.reductionSize;
    if (givesUpTooMuch && !layer.weightOrder) break;
    for (const PairedTile& tile : pairedTilesFor(layer)) {
      const auto emit = [tile, weights](MachineBuilder& code, const Layer& emitted,
                                        const ContractionPointers& pointers) {
        return PairedGenerator(code, emitted, tile, *weights).emit(pointers);
      };
      const bool growsWeights = weights->entries() > 0 || layer.outputs % tile.columns != 0;
      if ((layer.goal.plainWeights || layer.goal.size) && growsWeights) continue;
      plans.push_back({.work = workOfPaired(layer, tile, *weights),
                       .emit = emit,
                       .weightOrder = WeightOrder{tile.columns, WeightOrder::Form::Paired, tile.termBytes(), run},
                       .isShortcut = true,
                       .arithmetic = centred,
                       .gathering = workOfPaired(layer.withoutOutputs(), tile, *weights),
                       .tileWeightBytes = weights->tileBytes(layer, tile.columns)});
    }
  }
  return plans;
}

}  // namespace onnx2rv::backend
