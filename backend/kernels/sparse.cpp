// A contraction whose constant weights are mostly zero, as those of a pruned layer or a filter bank are.
//
//   for each few pixels:             gather their inputs into a panel, unless they can be read in place
//     for each channel:              a sum for each pixel, held in registers
//       for each weight in its list: the input at that weight's offset for each pixel, times the weight
//
// A channel's list is its number of entries, and then those. An entry has two offsets and two weights, an even term's
// and an odd one's.
#include <fmt/format.h>

#include "backend/kernels/im2col.h"
#include "backend/kernels/plan.h"
#include "backend/kernels/tile_work.h"

namespace onnx2rv::backend {
namespace {

using enum Opcode;

/// These are the terms that each output channel keeps.
using KeptTerms = std::vector<std::vector<int64_t>>;

/// A sample is enough to tell an ordinary layer, which is then not gone through.
bool seemsSparse(const Layer& layer) {
  constexpr int64_t kSamples = 512;
  constexpr double kLeastShareOfZeros = 0.25;
  const int64_t count = layer.constantWeights->count();
  // The golden ratio spreads the samples evenly over the rows and the columns of any shape.
  constexpr double kGoldenRatio = 1.618033988749895;
  int64_t zeros = 0;
  for (int64_t sample = 0; sample < kSamples; ++sample) {
    const auto index = static_cast<int64_t>(std::fmod(real(sample) * kGoldenRatio, 1) * real(count));
    zeros += layer.constantWeights->real(index) == layer.zeroWeight() ? 1 : 0;
  }
  return real(zeros) >= kLeastShareOfZeros * kSamples;
}

/// A zero makes an odd number of terms even. Where a channel has none, its last term stands twice.
KeptTerms keptTermsOf(const Layer& layer) {
  KeptTerms kept(layer.outputs);
  for (int64_t output = 0; output < layer.outputs; ++output) {
    int64_t filler = layer.reductionSize - 1;
    for (int64_t term = 0; term < layer.reductionSize; ++term) {
      if (layer.constantWeights->real(layer.operation.weightIndex(0, output, term)) == layer.zeroWeight()) {
        filler = term;
      } else {
        kept[output].push_back(term);
      }
    }
    if (kept[output].size() % 2 == 1) kept[output].push_back(filler);
  }
  return kept;
}

/// The layout of the lists.
struct ListFormat {
  ListFormat(const Layer& layer, const PixelSource& source)
      : termBytes(source.stridesIn(layer).along),
        offsetBytes(layer.reductionSize * termBytes <= UINT16_MAX ? 2 : 4),
        alignment(std::max(offsetBytes, layer.weightBytes)),
        weightsAt(roundUp(2 * offsetBytes, alignment)),
        entryBytes(weightsAt + roundUp(2 * layer.weightBytes, alignment)) {}

  int64_t termBytes;
  /// This is the size of the number of entries too.
  int offsetBytes;
  int alignment;
  int64_t weightsAt;
  int64_t entryBytes;

  int64_t bytesOf(int64_t channels, int64_t entries) const { return channels * alignment + entries * entryBytes; }
};

int64_t entriesIn(const KeptTerms& kept) {
  int64_t entries = 0;
  for (const std::vector<int64_t>& terms : kept) entries += std::ssize(terms) / 2;
  return entries;
}

Bytes packLists(const Layer& layer, const KeptTerms& kept, const ListFormat& format) {
  PackedWeights packed(format.bytesOf(layer.outputs, entriesIn(kept)));
  const auto appendNumber = [&](int64_t number) {
    format.offsetBytes == 2 ? packed.append(static_cast<uint16_t>(number))
                            : packed.append(static_cast<uint32_t>(number));
  };
  for (int64_t output = 0; output < layer.outputs; ++output) {
    appendNumber(std::ssize(kept[output]) / 2);
    packed.alignTo(format.alignment);
    for (size_t first = 0; first < kept[output].size(); first += 2) {
      const int64_t even = kept[output][first];
      const int64_t odd = kept[output][first + 1];
      appendNumber(even * format.termBytes);
      appendNumber(odd * format.termBytes);
      packed.alignTo(format.alignment);
      layer.packWeight(packed, layer.operation.weightIndex(0, output, even), false);
      const double second = layer.constantWeights->real(layer.operation.weightIndex(0, output, odd));
      layer.codec.pack(packed, odd == even ? layer.zeroWeight() : second, true);
      packed.alignTo(format.alignment);
    }
  }
  return std::move(packed).finish();
}

void emitList(MachineBuilder& code, const Layer& layer, const PixelSource& source, double meanEntries, int64_t rows,
              const ContractionPointers& pointers) {
  const ListFormat format(layer, source);
  const Opcode loadNumber = format.offsetBytes == 2 ? Lhu : Lw;
  Arithmetic& arithmetic = layer.arithmetic;
  const Reg start = arithmetic.loadStart(code, {pointers.parameters});
  std::vector<Reg> sums(rows);
  for (Reg& sum : sums) sum = code.copy(start);
  if (!source.usesIm2col) arithmetic.beginInputs(code);

  const Reg left = code.load(loadNumber, {pointers.weights});
  code.advance(pointers.weights, format.alignment);
  const auto emitEntry = [&] {
    for (const int64_t half : {0, 1}) {
      const Reg inputs =
          code.op(Add, pointers.input, code.load(loadNumber, {pointers.weights, half * format.offsetBytes}));
      const Reg weight =
          layer.loadWeight(code, {pointers.weights, format.weightsAt + half * layer.weightBytes}, half == 1);
      for (int64_t row = 0; row < rows; ++row) {
        const Reg input = source.load(code, layer, {inputs, row * source.stridesIn(layer).across});
        arithmetic.multiplyAdd(code, sums[row], sums[row], arithmetic.factorOf(code, input), weight, half == 1);
      }
    }
    code.advance(pointers.weights, format.entryBytes);
    code.advance(left, -1);
    return Condition{Bne, left};
  };
  code.when(
      {Bne, left}, [&] { code.loop(meanEntries, emitEntry); }, std::min(meanEntries, 1.0));
  layer.finishTile(code, {sums}, pointers);
}

EmittedLayer emitSparse(MachineBuilder& code, const Layer& layer, const KeptTerms& kept, const PixelSource& source,
                        const ContractionPointers& pointers) {
  forEachFewPixels(code, layer, source, pointers.copied(code), [&](int64_t rows, const ContractionPointers& few) {
    code.comment(fmt::format("{} pixels by the {} weights that are kept", rows, 2 * entriesIn(kept)));
    code.repeat(layer.outputs, [&] {
      emitList(code, layer, source, real(entriesIn(kept)) / real(layer.outputs), rows, few);
      code.advance(few.parameters, layer.traits.channelBytes);
      few.advanceOutputs(code, layer.traits.outputBytes);
    });
  });
  return {fmt::format("sparse_{}x1", source.rows), packLists(layer, kept, ListFormat(layer, source)),
          source.usesIm2col ? source.rows * layer.reductionSize * layer.traits.panelBytes : 0,
          layer.overlapLead(source.usesIm2col ? 0 : source.rows)};
}

Work workOfSparse(const Layer& layer, int64_t entries, const PixelSource& source) {
  constexpr double kChannelSetUp = 14;
  constexpr int64_t kOffsetReach = 2048;
  const ListFormat format(layer, source);
  const int64_t pixels = layer.pixelsPerSet();
  Work work = source.usesIm2col ? workOfPanels(layer) : Work();
  for (const Run& rows : piecesOf(pixels, source.rows)) {
    if (rows.count == 0) continue;
    // An address waits for its offset, and each stretch beyond an offset's reach needs one more.
    const int64_t farStretches =
        std::min(rows.size - 1, (rows.size - 1) * source.stridesIn(layer).across / kOffsetReach);
    const Work addresses = scalarLoad(format.offsetBytes) + arithmeticInstructions(2 + 3 * real(farStretches));
    const Work entry =
        2 * (addresses + workOfScalarTerm(layer, rows.size, 1, source.workOfLoad(layer))) + Work::ofLoopTrip();
    const Work channel =
        real(rows.size) * (layer.traits.output + arithmeticInstructions(1)) + arithmeticInstructions(kChannelSetUp);
    work += (entry.repeated(real(entries)) + channel.repeated(real(layer.outputs))).repeated(real(rows.count));
  }
  const int64_t lead = std::min(source.rows, pixels - source.rows) * layer.outputPixelBytes();
  work.scratchBytes = real(source.usesIm2col ? source.rows * layer.reductionSize * layer.traits.panelBytes
                                             : 2 * std::max<int64_t>(lead, 0));
  work.weightBytes = real(format.bytesOf(layer.outputs, entries));
  work.weightBytesRead = work.weightBytes * real(ceilDivide(pixels, source.rows));
  work.addedWeightBytes = work.weightBytes - real(layer.outputs * layer.outputWeightBytes());
  return work;
}

}  // namespace

Plans offerSparse(const Layer& layer) {
  const bool isOneMatrix =
      layer.constantWeights && layer.sets == 1 && layer.operation.groups == 1 && !layer.operation.tied;
  if (!isOneMatrix || layer.usesVectors() || layer.isCounted() || layer.codec.scaled() != nullptr ||
      layer.codec.sharesBytes() || !seemsSparse(layer))
    return {};
  const auto kept = std::make_shared<const KeptTerms>(keptTermsOf(layer));
  const int64_t entries = entriesIn(*kept);
  // Beside the sums it needs an input, the next one and a weight, and with integers four pointers and a count.
  const int64_t mostRows = std::ssize(allocatableRegisters(layer.target.isa, layer.traits.bank)) - 3 -
                           layer.traits.temporaries - (layer.traits.bank == Bank::Integer ? 5 : 0);
  const int64_t pixels = layer.weightOrder ? mostRows : layer.pixelsPerSet();
  Plans plans;
  for (const bool usesIm2col : {false, true}) {
    if (!usesIm2col && !layer.isPointwise()) continue;
    for (int64_t rows = 1; rows <= std::max<int64_t>(std::min(mostRows, pixels), 1); ++rows) {
      const PixelSource source{rows, usesIm2col};
      const auto emit = [kept, source](MachineBuilder& code, const Layer& emitted,
                                       const ContractionPointers& pointers) {
        return emitSparse(code, emitted, *kept, source, pointers);
      };
      const Work work = workOfSparse(layer, entries, source);
      if ((layer.goal.plainWeights || layer.goal.size) && work.addedWeightBytes > 0) continue;
      plans.push_back({.work = work,
                       .emit = emit,
                       .weightOrder = WeightOrder{1, WeightOrder::Form::Sparse, source.stridesIn(layer).along},
                       .isShortcut = true});
    }
  }
  return plans;
}

}  // namespace onnx2rv::backend
