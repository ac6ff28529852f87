// Winograd's F(2x2, 3x3): a block of 2x2 outputs from 16 products for each input channel, in place of 36.
//
// Along one axis, four inputs d and three weights g become four points each, and the points' products m two outputs:
//
//   inputs    d0 - d2     d1 + d2               d2 - d1               d1 - d3
//   weights   g0          (g0 + g1 + g2) / 2    (g0 - g1 + g2) / 2    g2
//   outputs   m0 + m1 + m2                      m1 - m2 - m3
//
//   for each few blocks:          transform their inputs into a panel, [point][channel][block]
//     for each few channels:
//       for each of 16 points:    a tile of sums over the input channels, stored
//       for each block:           transform the sums, and finish them as any others
#include <algorithm>

#include "backend/kernels/plan.h"
#include "backend/kernels/stored_tile.h"
#include "support/rounding.h"

namespace onnx2rv::backend {
namespace {

using enum Opcode;

constexpr int64_t kPoints = 16;

/// What the gathering notes about a block, by byte offset: how far its first output is from the result's start, and
/// whether it has a second column and a second row, which the last block of an odd axis lacks.
enum BlockNote : uint8_t { kOutputOffset = 0, kHasColumn = 8, kHasRow = 12, kNoteBytes = 16 };

std::array<double, 4> weightPoints(double first, double middle, double last) {
  return {first, (first + middle + last) / 2, (first - middle + last) / 2, last};
}

/// Returns the transformed weights in the order in which the tiles read them.
Bytes transformedWeights(const Layer& layer, int64_t tileColumns) {
  const ir::Contraction& operation = layer.operation;
  const ir::Tensor weights = operation.weights.constant();
  const double zero = layer.zeroWeight();
  const int64_t termStride = operation.weightIndex(0, 0, 1);
  const int64_t outputStride = operation.weightIndex(0, 1, 0);
  PackedWeights packed(kPoints * layer.channels * layer.outputs * layer.weightBytes);
  std::vector<double> points;
  for (int64_t first = 0; first < layer.outputs; first += tileColumns) {
    const int64_t columns = std::min(tileColumns, layer.outputs - first);
    const int64_t filters = layer.channels * columns;
    points.resize(kPoints * filters);
    for (int64_t filter = 0; filter < filters; ++filter) {
      const int64_t start = (first + filter % columns) * outputStride + filter / columns * termStride;
      const auto tap = [&](int64_t index) { return weights.real(start + index * layer.channels * termStride) - zero; };
      const auto row = [&](int64_t index) { return weightPoints(tap(index), tap(index + 1), tap(index + 2)); };
      const std::array rows{row(0), row(3), row(6)};
      for (int64_t across = 0; across < 4; ++across) {
        const std::array column = weightPoints(rows[0][across], rows[1][across], rows[2][across]);
        for (int64_t down = 0; down < 4; ++down) points[(4 * down + across) * filters + filter] = column[down];
      }
    }
    const double* next = points.data();
    for (int64_t term = 0; term < kPoints * layer.channels; ++term) {
      const bool odd = term % layer.channels % 2 == 1;
      for (int64_t column = 0; column < columns; ++column) layer.codec.pack(packed, *next++, odd);
    }
  }
  return std::move(packed).finish();
}

class WinogradGenerator {
 public:
  WinogradGenerator(MachineBuilder& code, const Layer& layer, const StoredTile& tile,
                    const ContractionPointers& pointers)
      : code_(code),
        layer_(layer),
        traits_(layer.traits),
        arithmetic_(layer.arithmetic),
        tile_(tile),
        pointers_(pointers),
        rows_(layer.operation.rows),
        columns_(layer.operation.columns),
        blockRows_(ceilDivide(layer.outputRows, 2)),
        blockColumns_(ceilDivide(layer.outputColumns, 2)),
        sums_{pointers.scratch, tile.rows() * kNoteBytes},
        panel_(sums_ + kPoints * tile.columns * tile.rows() * traits_.sumBytes),
        paddingRow_(panel_ + kPoints * layer.channels * tile.termBytes(traits_)) {}

  void emit() {
    if (reachesPaddingRows()) fillPaddingRow();
    window_ = code_.plus(pointers_.input,
                         -rows_.padding * layer_.inputRowBytes() - columns_.padding * layer_.inputPixelBytes());
    row_ = code_.plus(kZero, -rows_.padding);
    column_ = code_.plus(kZero, -columns_.padding);
    outputOffset_ = code_.copy(kZero);

    // A last, narrower panel runs the same tiles, and their sums of stale inputs are never read.
    const int64_t blocks = blockCount();
    const Reg remaining = code_.constant(blocks);
    code_.loop(panelCount(), [&] {
      const Reg count = code_.constant(tile_.rows());
      if (blocks % tile_.rows() > 0) code_.lowerTo(count, remaining);
      notesEnd_ = code_.scaledSum(pointers_.scratch, count, kNoteBytes);
      gatherBlocks();
      packFields(code_, layer_, tile_, code_.pointerTo(panel_), kPoints * layer_.channels);
      emitChannels();
      code_.advance(remaining, -tile_.rows());
      return Condition{Blt, kZero, remaining};
    });
  }

  EmittedLayer layout() const {
    // The blocks before one have written nothing from the pixel below its first onwards.
    return {fmt::format("{}winograd_{}x{}", tile_.fields > 1 ? "packed_" : "", tile_.rows(), tile_.columns),
            transformedWeights(layer_, tile_.columns),
            paddingRow_.offset + (reachesPaddingRows() ? 4 * layer_.inputPixelBytes() : 0),
            // A single panel has taken in all of the input before anything is stored.
            panelCount() == 1 ? 0 : layer_.overlapLead(layer_.outputColumns)};
  }

 private:
  using Four = std::array<Reg, 4>;

  int64_t blockCount() const { return layer_.images * blockRows_ * blockColumns_; }
  double panelCount() const { return real(ceilDivide(blockCount(), tile_.rows())); }

  Reg add(Reg a, Reg b) { return code_.op(traits_.bank == Bank::Float ? atWidth(FaddS, traits_.sumBytes) : Add, a, b); }
  Reg subtract(Reg a, Reg b) {
    return code_.op(traits_.bank == Bank::Float ? atWidth(FsubS, traits_.sumBytes) : Sub, a, b);
  }

  /// Whether this row of a block's inputs lies in the padding for some block.
  bool mayBePadding(int64_t tap) const {
    return rows_.position(0, tap) < 0 || rows_.position(2 * blockRows_ - 2, tap) >= layer_.inputRows;
  }
  bool reachesPaddingRows() const { return mayBePadding(0) || mayBePadding(3); }

  /// Four pixels that stand in for any row outside the image.
  void fillPaddingRow() {
    const Reg padding = arithmetic_.padding(code_);
    const Reg target = code_.pointerTo(paddingRow_);
    code_.sweep(target, 4 * traits_.inputBytes, layer_.channels, [&] {
      for (int64_t index = 0; index < 4; ++index)
        code_.store(storeOpcode(traits_.bank, traits_.inputBytes), padding, {target, index * traits_.inputBytes});
    });
  }

  void gatherBlocks() {
    code_.comment("transform the inputs of the next blocks of 2x2 outputs");
    const Reg note = code_.copy(pointers_.scratch);
    const Reg target = code_.pointerTo(panel_ + tile_.unpackedOffset(traits_, kPoints * layer_.channels));
    arithmetic_.beginInputs(code_);
    code_.loop(real(blockCount()) / panelCount(), [&] {
      writeNote(note);
      Four sources;
      for (int64_t tap = 0; tap < 4; ++tap) {
        sources[tap] = code_.plus(window_, tap * layer_.inputRowBytes());
        if (!mayBePadding(tap)) continue;
        // Taken as unsigned, a negative position is too large.
        code_.when({Bgeu, code_.plus(row_, tap), code_.constant(layer_.inputRows)},
                   [&] { code_.move(sources[tap], code_.pointerTo(paddingRow_)); });
      }
      gatherFrom(0, sources, target);
      nextBlock();
      code_.advance(target, traits_.panelBytes);
      code_.advance(note, kNoteBytes);
      return Condition{Bne, note, notesEnd_};
    });
  }

  void writeNote(Reg note) {
    code_.store(storeOpcode(Bank::Integer, code_.isa().wordBytes()), outputOffset_, {note, kOutputOffset});
    const auto noteSecond = [&](Reg position, const ir::WindowAxis& axis, int64_t outputs, BlockNote field) {
      if (outputs % 2 == 1) code_.store(Sw, code_.plus(position, -axis.position(outputs - 1, 0)), {note, field});
    };
    noteSecond(column_, columns_, layer_.outputColumns, kHasColumn);
    noteSecond(row_, rows_, layer_.outputRows, kHasRow);
  }

  /// Which of the four columns of a block's inputs lie inside the image.
  std::array<bool, 4> columnsInside(int64_t block) const {
    std::array<bool, 4> inside{};
    for (int64_t tap = 0; tap < 4; ++tap) {
      const int64_t position = columns_.position(2 * block, tap);
      inside[tap] = position >= 0 && position < layer_.inputColumns;
    }
    return inside;
  }

  /// Each run of blocks along a row that meet the padding alike has a loop of its own: as a rule, three.
  void gatherFrom(int64_t block, const Four& sources, Reg target) {
    const std::array<bool, 4> inside = columnsInside(block);
    int64_t next = block + 1;
    while (next < blockColumns_ && columnsInside(next) == inside) ++next;
    if (next == blockColumns_) return transformInputs(inside, sources, target);
    code_.choose(
        {Blt, column_, code_.constant(columns_.position(2 * next, 0))},
        [&] { transformInputs(inside, sources, target); }, [&] { gatherFrom(next, sources, target); },
        real(next - block) / real(blockColumns_ - block));
  }

  void transformInputs(const std::array<bool, 4>& inside, const Four& sources, Reg first) {
    const int64_t channelStep = tile_.rows() * traits_.panelBytes;
    const Reg padding = arithmetic_.padding(code_);
    const Reg target = code_.copy(first);
    const auto pointsOfRow = [&](int64_t row) {
      Four inputs;
      for (const int64_t tap : {0, 2, 1, 3}) {
        inputs[tap] =
            inside[tap] ? arithmetic_.loadInput(code_, {sources[row], tap * layer_.inputPixelBytes()}) : padding;
      }
      return Four{subtract(inputs[0], inputs[2]), add(inputs[1], inputs[2]), subtract(inputs[2], inputs[1]),
                  subtract(inputs[1], inputs[3])};
    };
    const auto storeRow = [&](int64_t row, const Four& left, bool adds, const Four& right) {
      Four points;
      for (int64_t index = 0; index < 4; ++index)
        points[index] = adds ? add(left[index], right[index]) : subtract(left[index], right[index]);
      for (int64_t index = 0; index < 4; ++index) {
        code_.store(storeOpcode(traits_.bank, traits_.panelBytes), points[index],
                    {target, (4 * row + index) * layer_.channels * channelStep});
      }
    };
    // In this order no more than three rows are held at once.
    code_.sweep(target, channelStep, layer_.channels, [&] {
      const Four third = pointsOfRow(2);
      storeRow(0, pointsOfRow(0), false, third);
      const Four second = pointsOfRow(1);
      storeRow(1, second, true, third);
      storeRow(2, third, false, second);
      storeRow(3, second, false, pointsOfRow(3));
      for (const Reg source : sources) code_.advance(source, traits_.inputBytes);
    });
  }

  void nextBlock() {
    // Steps along one axis, and at its end goes back to the start, and on to `next`.
    const auto step = [&](Reg position, const ir::WindowAxis& axis, int64_t blocks, int64_t inputBytes,
                          int64_t outputBytes, const MachineBuilder::Body& next) {
      const auto move = [&](int64_t distance) {
        code_.advance(position, distance);
        code_.advance(window_, distance * inputBytes);
        code_.advance(outputOffset_, distance * outputBytes);
      };
      move(2);
      code_.when(
          {Beq, position, code_.constant(axis.position(2 * blocks, 0))},
          [&] {
            move(-2 * blocks);
            next();
          },
          1 / real(blocks));
    };
    step(column_, columns_, blockColumns_, layer_.inputPixelBytes(), layer_.outputPixelBytes(), [&] {
      step(row_, rows_, blockRows_, layer_.inputRowBytes(), outputRowBytes(), [&] {
        code_.advance(window_, layer_.inputRows * layer_.inputRowBytes());
        code_.advance(outputOffset_, layer_.outputRows * outputRowBytes());
      });
    });
  }

  void emitChannels() {
    ContractionPointers channels = pointers_;
    for (Reg* pointer : {&channels.output, &channels.weights, &channels.parameters, &channels.residual}) {
      if (*pointer) *pointer = code_.copy(*pointer);
    }
    repeatForChannels(code_, tile_, layer_.blockOutputs, [&](const StoredTile& part) {
      const Reg panel = code_.pointerTo(panel_);
      const Reg sums = code_.pointerTo(sums_);
      code_.sweep(sums, pointBytes(part), kPoints,
                  [&] { emitStoredTile(code_, layer_, part, layer_.channels, panel, channels.weights, sums); });
      finishBlocks(part, channels);
      code_.advance(channels.parameters, part.columns * traits_.channelBytes);
      for (const Reg pointer : {channels.output, channels.residual}) {
        if (pointer) code_.advance(pointer, part.columns * traits_.outputBytes);
      }
    });
  }

  void finishBlocks(const StoredTile& part, const ContractionPointers& channels) {
    code_.comment("transform the sums into outputs");
    const Reg note = code_.copy(pointers_.scratch);
    const Reg sums = code_.pointerTo(sums_);
    arithmetic_.beginOutputs(code_);
    code_.loop(real(blockCount()) / panelCount(), [&] {
      finishBlock(part, channels, note, code_.copy(sums));
      code_.advance(sums, traits_.sumBytes);
      code_.advance(note, kNoteBytes);
      return Condition{Bne, note, notesEnd_};
    });
  }

  void finishBlock(const StoredTile& part, const ContractionPointers& channels, Reg note, Reg sums) {
    const Reg offset = code_.load(loadOpcode(Bank::Integer, code_.isa().wordBytes()), {note, kOutputOffset});
    const auto bothRows = [&](Reg base) {
      const Reg upper = base ? code_.op(Add, base, offset) : Reg{};
      return std::array{upper, base ? code_.plus(upper, outputRowBytes()) : Reg{}};
    };
    const std::array outputs = bothRows(channels.output);
    const std::array residuals = bothRows(channels.residual);
    const Reg hasColumn = layer_.outputColumns % 2 == 1 ? code_.load(Lw, {note, kHasColumn}) : Reg{};
    const Reg hasRow = layer_.outputRows % 2 == 1 ? code_.load(Lw, {note, kHasRow}) : Reg{};
    const auto provided = [&](Reg flag, const MachineBuilder::Body& body) {
      if (!flag) return body();
      code_.when({Bne, flag}, body, 1);
    };
    const Reg parameters = code_.copy(channels.parameters);
    code_.sweep(sums, part.rows() * traits_.sumBytes, part.columns, [&] {
      const Four block = transformSums(sums, pointBytes(part), parameters);
      const auto storeOutputs = [&](size_t first, size_t count) {
        const auto addressIn = [&](const std::array<Reg, 2>& rows, size_t index) {
          return Address{rows[index / 2], static_cast<int64_t>(index % 2) * layer_.outputPixelBytes()};
        };
        for (size_t index = first; channels.residual && index < first + count; ++index)
          arithmetic_.addResidual(code_, block[index], addressIn(residuals, index));
        arithmetic_.clamp(code_, std::span(block).subspan(first, count));
        for (size_t index = first; index < first + count; ++index)
          code_.store(storeOpcode(traits_.bank, traits_.outputBytes), block[index], addressIn(outputs, index));
      };
      // Outputs that are sure to exist together are finished together.
      const size_t together = hasColumn ? 1 : (hasRow ? 2 : 4);
      for (size_t first = 0; first < block.size(); first += std::max<size_t>(together, 2)) {
        provided(first == 0 ? Reg{} : hasRow, [&] {
          storeOutputs(first, together);
          if (hasColumn)
            code_.when(
                {Bne, hasColumn}, [&] { storeOutputs(first + 1, 1); }, 1);
        });
      }
      code_.advance(parameters, traits_.channelBytes);
      for (const Reg pointer : {outputs[0], outputs[1], residuals[0], residuals[1]}) {
        if (pointer) code_.advance(pointer, traits_.outputBytes);
      }
    });
  }

  /// Returns one channel of a block, rescaled, row by row.
  Four transformSums(Reg sums, int64_t pointStep, Reg parameters) {
    const auto outputsOf = [&](const Four& points) {
      const Reg sum = add(points[1], points[2]);
      const Reg difference = subtract(points[1], points[2]);
      return std::array{add(sum, points[0]), subtract(difference, points[3])};
    };
    Four left;
    Four right;
    for (int64_t row = 0; row < 4; ++row) {
      Four points;
      for (const int64_t index : {1, 2, 0, 3})
        points[index] = code_.load(loadOpcode(traits_.bank, traits_.sumBytes), {sums, (4 * row + index) * pointStep});
      const auto [first, second] = outputsOf(points);
      left[row] = first;
      right[row] = second;
    }
    const Reg start = arithmetic_.loadStart(code_, {parameters});
    const auto [upperLeft, lowerLeft] = outputsOf(left);
    const auto [upperRight, lowerRight] = outputsOf(right);
    Four block{upperLeft, upperRight, lowerLeft, lowerRight};
    for (const Reg sum : block) arithmetic_.unscale(code_, sum);
    for (Reg& sum : block) sum = add(sum, start);
    arithmetic_.rescale(code_, block, {parameters});
    return block;
  }

  int64_t pointBytes(const StoredTile& part) const { return part.columns * part.rows() * traits_.sumBytes; }
  int64_t outputRowBytes() const { return layer_.outputColumns * layer_.outputPixelBytes(); }

  MachineBuilder& code_;
  const Layer& layer_;
  const Arithmetic::Traits& traits_;
  Arithmetic& arithmetic_;
  StoredTile tile_;
  ContractionPointers pointers_;
  ir::WindowAxis rows_, columns_;
  int64_t blockRows_, blockColumns_;
  /// The scratch holds the blocks' notes, and then these.
  Address sums_, panel_, paddingRow_;
  /// The next block's first input: its address, and its row and column, which may lie in the padding.
  Reg window_, row_, column_;
  Reg outputOffset_;
  Reg notesEnd_;
};

/// `layer` has the arithmetic of Winograd's form, and its own weights have `plainWeightBytes` each.
Work workOfWinograd(const Layer& layer, const StoredTile& tile, int plainWeightBytes) {
  constexpr double kBlockSetUp = 40;
  constexpr double kFinishingSetUp = 20;
  constexpr double kOtherCode = 150;
  const Arithmetic::Traits& traits = layer.traits;
  const InstructionClass adds = traits.bank == Bank::Float ? InstructionClass::FloatArithmetic : InstructionClass::Alu;
  // These two transform one channel of one block, and include their loops.
  const Work input = kPoints * (scalarLoad(traits.inputBytes) + traits.input + Work::of(InstructionClass::Store)) +
                     Work::of(adds, 32) + arithmeticInstructions(10);
  const Work output = kPoints * scalarLoad(traits.sumBytes) + Work::of(adds, 24) +
                      4 * (traits.output + Work::of(adds, 2)) + arithmeticInstructions(8);
  const Work block =
      real(layer.channels) * input + real(layer.outputs) * output +
      arithmeticInstructions(kBlockSetUp + real(ceilDivide(layer.outputs, tile.columns)) * kFinishingSetUp);

  const int64_t blocks = layer.images * ceilDivide(layer.outputRows, 2) * ceilDivide(layer.outputColumns, 2);
  const int64_t panels = ceilDivide(blocks, tile.rows());
  Work work = workOfPanel(layer, tile, layer.channels).repeated(real(kPoints * panels)) +
              block.withoutCode().repeated(real(blocks));
  // The blocks at the two ends of a row have code of their own, and so has a last, narrower tile of channels.
  work.code += 3 * input.code + (layer.outputs % tile.columns > 0 ? 2 : 1) * output.code + kOtherCode;
  work.scratchBytes =
      real(kPoints * (layer.channels * tile.termBytes(traits) + tile.rows() * tile.columns * traits.sumBytes) +
           layer.outputColumns * layer.outputPixelBytes());
  work.weightBytes = real(kPoints * layer.channels * layer.outputs * layer.weightBytes);
  work.weightBytesRead = work.weightBytes * real(panels);
  work.addedWeightBytes = work.weightBytes - real(layer.reductionSize * layer.outputs * plainWeightBytes);
  return work;
}

}  // namespace

Plans offerWinograd(const Layer& layer) {
  const auto suits = [](const ir::WindowAxis& axis) {
    return axis.size == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  if (!suitsStoredTiles(layer) || layer.goal.plainWeights || !suits(layer.operation.rows) ||
      !suits(layer.operation.columns))
    return {};
  const std::shared_ptr<Arithmetic> arithmetic = layer.arithmetic.forWinograd();
  if (!arithmetic) return {};

  const Layer transformed = layer.with(*arithmetic);
  Plans plans;
  for (const StoredTile& tile : storedTilesFor(transformed, 1)) {
    const auto emit = [tile](MachineBuilder& code, const Layer& emitted, const ContractionPointers& pointers) {
      WinogradGenerator generator(code, emitted, tile, pointers);
      generator.emit();
      return generator.layout();
    };
    plans.push_back({workOfWinograd(transformed, tile, layer.weightBytes), emit,
                     WeightOrder{tile.columns, WeightOrder::Form::Winograd}, true, arithmetic,
                     workOfWinograd(transformed.withoutOutputs(), tile, layer.weightBytes)});
  }
  return plans;
}

}  // namespace onnx2rv::backend
