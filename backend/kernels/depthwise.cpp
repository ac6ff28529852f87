// Depthwise convolution. No input serves two channels, so a tile is a strip of one row of one channel instead.
//
//   for each output row:            find the window's rows that lie inside the image
//     for each strip of the row:    those at the borders are unrolled, without the taps in the padding
//       for each channel:         or each vector of channels
//         for each window row:      its weights are held while the inputs slide past, each loaded once
#include <fmt/format.h>

#include "backend/kernels/depthwise_strips.h"
#include "backend/kernels/plan.h"
#include "backend/kernels/tile_work.h"

namespace onnx2rv::backend {
namespace {

using enum Opcode;

class DepthwiseGenerator {
 public:
  DepthwiseGenerator(MachineBuilder& code, const Layer& layer, const StripShape& shape)
      : code_(code),
        layer_(layer),
        traits_(layer.traits),
        rows_(layer.operation.rows),
        columns_(layer.operation.columns),
        strips_(layer),
        shape_(shape) {}

  void emit(const ContractionPointers& pointers) {
    code_.sweep(pointers.input, layer_.inputRows * layer_.inputRowBytes(), layer_.images, [&] {
      const Reg top = code_.plus(kZero, -rows_.padding);
      code_.sweep(top, rows_.stride, layer_.outputRows, [&] { emitRow(top, pointers); });
    });
  }

  EmittedLayer layout() const {
    PackedWeights packed(layer_.outputs * layer_.reductionSize * layer_.weightBytes);
    for (int64_t index = 0; index < layer_.outputs * layer_.reductionSize; ++index) {
      const int64_t channel = layer_.usesVectors() ? index % layer_.outputs : index / layer_.reductionSize;
      const int64_t term = layer_.usesVectors() ? index / layer_.outputs : index % layer_.reductionSize;
      layer_.packWeight(packed, layer_.operation.weightIndex(0, channel, term), term % columns_.size % 2 == 1);
    }
    return {.method = fmt::format("{}strip_{}", layer_.usesVectors() ? "vector_" : "", shape_.width),
            .packedWeights = std::move(packed).finish(),
            .overlapLead = layer_.overlapLead(shape_.width)};
  }

 private:
  /// A vector finds one tap of neighbouring channels together, and a scalar the taps of one channel.
  Strides weightStrides() const {
    const int64_t bytes = layer_.weightBytes;
    return layer_.usesVectors() ? Strides{bytes, layer_.channels * bytes}
                                : Strides{layer_.reductionSize * bytes, bytes};
  }
  int64_t windowRowBytes() const { return columns_.size * weightStrides().along; }

  /// Returns how many of the window's rows lie inside the image, on average over the output's rows.
  double meanRowsInside() const {
    int64_t inside = 0;
    for (int64_t row = 0; row < layer_.outputRows; ++row) {
      for (int64_t tap = 0; tap < rows_.size; ++tap)
        inside += rows_.position(row, tap) >= 0 && rows_.position(row, tap) < layer_.inputRows ? 1 : 0;
    }
    return std::max(real(inside) / real(layer_.outputRows), 1.0);
  }

  /// `top` is the input row of the window's first tap. Leaves the output pointers at the next row.
  void emitRow(Reg top, ContractionPointers pointers) {
    code_.comment("leave out the window rows that lie in the padding");
    const Reg first = code_.copy(top);
    const Reg last = code_.plus(top, rows_.span() - 1);
    const Reg count = code_.constant(rows_.size);
    pointers.weights = code_.copy(pointers.weights);
    const auto dropWhile = [&](const Condition& outside, const MachineBuilder::Body& drop) {
      code_.when(outside, [&] {
        code_.loop(1, [&] {
          drop();
          code_.advance(count, -1);
          return outside;
        });
      });
    };
    if (rows_.padding > 0) {
      dropWhile({Blt, first}, [&] {
        code_.advance(first, rows_.dilation);
        code_.advance(pointers.weights, windowRowBytes());
      });
    }
    if (rows_.position(layer_.outputRows - 1, rows_.size - 1) >= layer_.inputRows) {
      dropWhile({Bge, last, code_.constant(layer_.inputRows)}, [&] { code_.advance(last, -rows_.dilation); });
    }
    pointers.input = code_.scaledSum(pointers.input, first, layer_.inputRowBytes());
    const Reg rowsBytes = code_.scaledSum(kZero, count, windowRowBytes());

    for (const StripRun& run : strips_.runsOf(shape_)) {
      code_.sweep(pointers.input, run.strip.width * columns_.stride * layer_.inputPixelBytes(), run.count,
                  [&] { emitChannels(run.strip, rowsBytes, pointers); });
    }
  }

  /// Leaves the output pointers at the next strip.
  void emitChannels(const Strip& strip, Reg rowsBytes, ContractionPointers pointers) {
    for (Reg* pointer : {&pointers.input, &pointers.weights, &pointers.parameters}) *pointer = code_.copy(*pointer);
    pointers.blocks = pointers.blocks.copied(code_);
    const auto emitRun = [&](int64_t channels, int64_t times) {
      code_.sweep(pointers.input, channels * traits_.inputBytes, times, [&] {
        emitStrip(strip, layer_.lanesFor(channels), rowsBytes, pointers);
        code_.advance(pointers.weights, channels * weightStrides().across);
        code_.advance(pointers.parameters, channels * traits_.channelBytes);
        pointers.blocks.advance(code_, channels);
        pointers.advanceOutputs(code_, channels * traits_.outputBytes);
      });
    };
    emitRun(shape_.channels, layer_.channels / shape_.channels);
    if (const int64_t rest = layer_.channels % shape_.channels) emitRun(rest, 1);
    pointers.advanceOutputs(code_, (strip.width - 1) * layer_.outputPixelBytes());
  }

  /// `rowsBytes` is the size of the weights of the window rows that lie inside the image.
  void emitStrip(const Strip& strip, const std::optional<Lanes>& lanes, Reg rowsBytes,
                 const ContractionPointers& pointers) {
    code_.comment(fmt::format("a strip of {} pixels", strip.width));
    layer_.arithmetic.beginInputs(code_);
    const Reg start = lanes ? Reg{} : layer_.arithmetic.loadStart(code_, {pointers.parameters});
    std::vector<Reg> sums =
        lanes ? layer_.startVectorSums(code_, strip.width, *lanes, pointers.parameters) : std::vector<Reg>(strip.width);
    const BlockScale scale = layer_.loadScale(code_, pointers.blocks, 0, lanes);
    const Reg input = code_.copy(pointers.input);
    const Reg weights = code_.copy(pointers.weights);
    const Condition more{Bne, weights, code_.op(Add, weights, rowsBytes)};
    const auto emitNextRow = [&] {
      emitWindowRow(strip, sums, start, Address{input}.across(lanes, traits_.inputBytes),
                    Address{weights}.across(lanes, layer_.weightBytes), scale);
      code_.advance(input, rows_.dilation * layer_.inputRowBytes());
      code_.advance(weights, windowRowBytes());
      return more;
    };
    if (strips_.peelsFirstRow()) emitNextRow();
    for (Reg& sum : sums) sum = sum ? sum : code_.copy(start);
    if (rows_.size > 1) {
      const auto emitRest = [&] { code_.loop(meanRowsInside() - (strips_.peelsFirstRow() ? 1 : 0), emitNextRow); };
      if (strips_.peelsFirstRow() && strips_.fewestRowsInside() == 1) {
        code_.when(more, emitRest, std::min(meanRowsInside() - 1, 1.0));
      } else {
        emitRest();
      }
    }
    layer_.finishTile(code_, {sums}, pointers);
  }

  /// A sum that does not exist yet begins at `start`.
  void emitWindowRow(const Strip& strip, std::vector<Reg>& sums, Reg start, const Address& input,
                     const Address& weightRow, const BlockScale& scale) {
    Arithmetic& arithmetic = layer_.arithmetic;
    std::vector<Reg> weights(columns_.size);
    for (const Products& part : strip.parts) {
      for (const auto& [column, uses] : part) {
        const Reg factor =
            arithmetic.factorOf(code_, arithmetic.loadInput(code_, input + column * layer_.inputPixelBytes()));
        for (const auto& [output, tap] : uses) {
          const bool odd = tap % 2 == 1;
          if (!weights[tap])
            weights[tap] = layer_.loadWeight(code_, weightRow + tap * weightStrides().along, odd, scale);
          const Reg from = sums[output] ? sums[output] : start;
          if (!sums[output]) sums[output] = code_.variable(traits_.bank);
          arithmetic.multiplyAdd(code_, sums[output], from, factor, weights[tap], odd);
        }
      }
    }
  }

  MachineBuilder& code_;
  const Layer& layer_;
  const Arithmetic::Traits& traits_;
  const ir::WindowAxis& rows_;
  const ir::WindowAxis& columns_;
  DepthwiseStrips strips_;
  StripShape shape_;
};

}  // namespace

Plans offerDepthwise(const Layer& layer) {
  const bool isDepthwise = layer.operation.isDepthwise() && !(layer.isPointwise() && layer.channels == 1);
  if (!isDepthwise || !layer.constantWeights || layer.sets > 1 || layer.isCounted() || layer.inLanes == InLanes::Pixels)
    return {};

  const DepthwiseStrips strips(layer);
  Plans plans;
  for (const StripShape& shape : strips.shapes()) {
    const auto emit = [shape](MachineBuilder& code, const Layer& emitted, const ContractionPointers& pointers) {
      DepthwiseGenerator generator(code, emitted, shape);
      generator.emit(pointers);
      return generator.layout();
    };
    plans.push_back({strips.workOf(shape), emit});
  }
  return plans;
}

}  // namespace onnx2rv::backend
