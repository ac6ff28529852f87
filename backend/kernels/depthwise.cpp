// Depthwise convolution. No input serves two channels, so a tile is a strip of one row of one channel instead.
//
//   for each output row:            find the window's rows that lie inside the image
//     for each strip of the row:    those at the borders are written out apart, without the taps in the padding
//       for each channel:         or each vector of channels
//         for each window row:      its weights are held while the inputs slide past, each loaded once
#include <fmt/format.h>

#include <map>
#include <set>

#include "backend/kernels/layer.h"

namespace onnx2rv::backend {
namespace {

using enum Opcode;

/// The products of one window row for a strip: for each input column, the (output, tap) pairs that use it.
/// Both columns and outputs count from the strip's start.
using Products = std::map<int64_t, std::vector<std::pair<int64_t, int64_t>>>;

struct Strip {
  int64_t width;
  /// A wide window comes in several parts, each with few enough weights to hold.
  std::vector<Products> parts;
};

/// Neighbouring strips that are alike.
struct StripRun {
  Strip strip;
  int64_t count;
};

/// The least number of a window's rows that lie inside the image, for any output row.
int64_t fewestRowsInside(const Layer& layer) {
  const ir::WindowAxis& rows = layer.operation.rows;
  int64_t fewest = rows.size;
  for (int64_t output = 0; output < layer.outputRows; ++output) {
    const auto tapsAbove = [&](int64_t row) {
      return std::clamp<int64_t>(ceilDivide(row - rows.position(output, 0), rows.dilation), 0, rows.size);
    };
    fewest = std::min(fewest, tapsAbove(layer.inputRows) - tapsAbove(0));
  }
  return fewest;
}

/// The output columns at which a tap enters or leaves the image, and the end of the row.
std::set<int64_t> tapEdgesOf(const Layer& layer) {
  const ir::WindowAxis& columns = layer.operation.columns;
  std::set<int64_t> edges{layer.outputColumns};
  for (int64_t tap = 0; tap < columns.size; ++tap) {
    for (const int64_t column : {int64_t{0}, layer.inputColumns}) {
      const int64_t output = ceilDivide(column - columns.position(0, tap), columns.stride);
      if (output > 0 && output < layer.outputColumns) edges.insert(output);
    }
  }
  return edges;
}

class DepthwiseGenerator {
 public:
  DepthwiseGenerator(MachineBuilder& code, const Layer& layer)
      : code_(code),
        layer_(layer),
        traits_(layer.traits),
        rows_(layer.operation.rows),
        columns_(layer.operation.columns),
        tapEdges_(tapEdgesOf(layer)),
        fewestRowsInside_(fewestRowsInside(layer)) {
    // Wider strips reload the weights less often, but a strip's code grows with its products.
    constexpr int64_t kMostProducts = 80;
    double least = std::numeric_limits<double>::infinity();
    for (const int64_t channels :
         layer.usesVectors() ? layer.laneChoices(layer.channels, code.isa()) : std::vector<int64_t>{1}) {
      const Shape widest = widestFor(channels);
      const int64_t most =
          std::min({widest.width, std::clamp<int64_t>(kMostProducts / columns_.size, 1, 16), layer.outputColumns});
      for (Shape shape{channels, widest.heldWeights, 1}; shape.width <= most; ++shape.width) {
        if (const double cost = costOf(shape); cost < least) std::tie(least, shape_) = std::pair(cost, shape);
      }
    }
  }

  void emit(const ContractionPointers& pointers) {
    code_.sweep(pointers.input, layer_.inputRows * layer_.inputRowBytes(), layer_.images, [&] {
      const Reg top = code_.plus(kZero, -rows_.padding);
      code_.sweep(top, rows_.stride, layer_.outputRows, [&] { emitRow(top, pointers); });
    });
  }

  LayerLayout layout() const {
    PackedWeights packed(layer_.outputs * layer_.terms * layer_.traits.weightBytes);
    for (int64_t index = 0; index < layer_.outputs * layer_.terms; ++index) {
      const int64_t channel = layer_.usesVectors() ? index % layer_.outputs : index / layer_.terms;
      const int64_t term = layer_.usesVectors() ? index / layer_.outputs : index % layer_.terms;
      layer_.arithmetic.packWeight(packed, layer_.operation.weightIndex(0, channel, term),
                                   term % columns_.size % 2 == 1);
    }
    return {.packedWeights = std::move(packed).finish(), .overlapLead = layer_.overlapLead(shape_.width)};
  }

 private:
  struct Shape {
    /// More than one only in the lanes of a vector.
    int64_t channels;
    int64_t heldWeights;
    /// Of a strip, in pixels.
    int64_t width;
  };

  /// A vector finds one tap of neighbouring channels together, and a scalar the taps of one channel.
  Strides weightStrides() const {
    const int64_t bytes = traits_.weightBytes;
    return layer_.usesVectors() ? Strides{bytes, layer_.channels * bytes} : Strides{layer_.terms * bytes, bytes};
  }
  int64_t windowRowBytes() const { return columns_.size * weightStrides().along; }

  /// As far as the registers go.
  Shape widestFor(int64_t channels) const {
    const auto heldOf = [&](int64_t free) {
      return std::clamp<int64_t>(free / 2, 1, std::min<int64_t>(columns_.size, 7));
    };
    if (!layer_.usesVectors()) {
      const int64_t pointers = traits_.bank == Bank::Integer ? 7 : 0;
      const int64_t free =
          std::ssize(allocatableRegisters(code_.isa(), traits_.bank)) - pointers - traits_.temporaries - 2;
      return {1, heldOf(free), std::max<int64_t>(free - heldOf(free), 1)};
    }
    const auto registers = [&](int bytes) { return layer_.registersFor(channels, bytes, code_.isa()); };
    const int64_t groups = kVectorRegisters / registers(traits_.sumBytes) - traits_.temporaries;
    const int64_t held = heldOf(groups);
    // One more factor is the input, and one that is widened needs room as it was loaded too.
    const int64_t factors =
        (held + (traits_.factorBytes > traits_.weightBytes ? 2 : 1)) * registers(traits_.factorBytes);
    return {channels, held, groups - ceilDivide(factors, registers(traits_.sumBytes))};
  }

  /// Of one window row of a strip, and of what is done once for it.
  std::pair<double, double> costsOf(const Strip& strip, int64_t channels) const {
    const auto cycles = [&](int bytes) {
      return static_cast<double>(layer_.registersFor(channels, bytes, code_.isa()));
    };
    const auto loading = [&](int bytes, double preparing) {
      if (!layer_.usesVectors()) return 1 + preparing;
      return 1 + cycles(bytes) + (preparing + (traits_.factorBytes > bytes ? 1 : 0)) * cycles(traits_.factorBytes);
    };
    const double product = std::min(traits_.productCost, 5.0) * cycles(traits_.sumBytes);
    double row = static_cast<double>(columns_.size) * loading(traits_.weightBytes, traits_.weightCost) + 3;
    for (const Products& part : strip.parts) {
      for (const auto& input : part)
        row += loading(traits_.inputBytes, traits_.inputCost) + static_cast<double>(input.second.size()) * product;
    }
    return {row, static_cast<double>(strip.width) * traits_.outputCost * cycles(traits_.sumBytes) + 20};
  }

  double costOf(const Shape& shape) const {
    const auto count = [](int64_t number) { return static_cast<double>(number); };
    const Prices prices = pricesFor(layer_.goal);
    double cost = count(shape.width * layer_.outputPixelBytes()) * prices.ramByte;
    for (const StripRun& run : runsOf(shape)) {
      const auto add = [&](int64_t channels, int64_t times) {
        const auto [row, once] = costsOf(run.strip, channels);
        cost += (row * count(rows_.size) + once) * count(layer_.images * layer_.outputRows * run.count * times);
        const auto [rowCode, onceCode] = costsOf(run.strip, 1);
        cost += (rowCode * (peelsFirstRow() ? 2 : 1) + onceCode) * prices.codeInstruction;
      };
      add(shape.channels, layer_.channels / shape.channels);
      if (const int64_t rest = layer_.channels % shape.channels) add(rest, 1);
    }
    return cost;
  }

  /// Writing the first window row out apart saves setting each sum to its start, which a vector cannot be spared.
  bool peelsFirstRow() const { return (!layer_.goal.size && !layer_.usesVectors()) || rows_.size == 1; }

  Strip stripAt(int64_t first, const Shape& shape) const {
    Strip strip{std::min(shape.width, layer_.outputColumns - first),
                std::vector<Products>(ceilDivide(columns_.size, shape.heldWeights))};
    for (int64_t output = 0; output < strip.width; ++output) {
      for (int64_t tap = 0; tap < columns_.size; ++tap) {
        const int64_t column = columns_.position(first + output, tap);
        if (column < 0 || column >= layer_.inputColumns) continue;
        strip.parts[tap / shape.heldWeights][column - first * columns_.stride].emplace_back(output, tap);
      }
    }
    return strip;
  }

  /// The strips of a row. Between two edges they are alike, so a long row costs no more to plan than a short one.
  std::vector<StripRun> runsOf(const Shape& shape) const {
    std::vector<StripRun> runs;
    for (int64_t column = 0; column < layer_.outputColumns; column += runs.back().count * shape.width) {
      const int64_t alike = (*tapEdges_.upper_bound(column) - column) / shape.width;
      runs.push_back({stripAt(column, shape), std::max<int64_t>(alike, 1)});
    }
    return runs;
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

    for (const StripRun& run : runsOf(shape_)) {
      code_.sweep(pointers.input, run.strip.width * columns_.stride * layer_.inputPixelBytes(), run.count,
                  [&] { emitChannels(run.strip, rowsBytes, pointers); });
    }
  }

  /// Leaves the output pointers at the next strip.
  void emitChannels(const Strip& strip, Reg rowsBytes, ContractionPointers pointers) {
    for (Reg* pointer : {&pointers.input, &pointers.weights, &pointers.parameters}) *pointer = code_.copy(*pointer);
    const auto emitRun = [&](int64_t channels, int64_t times) {
      code_.sweep(pointers.input, channels * traits_.inputBytes, times, [&] {
        emitStrip(strip, layer_.lanesFor(channels, code_.isa()), rowsBytes, pointers);
        code_.advance(pointers.weights, channels * weightStrides().across);
        code_.advance(pointers.parameters, channels * traits_.channelBytes);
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
    const Reg input = code_.copy(pointers.input);
    const Reg weights = code_.copy(pointers.weights);
    const Condition more{Bne, weights, code_.op(Add, weights, rowsBytes)};
    const auto emitNextRow = [&] {
      emitWindowRow(strip, sums, start, Address{input}.across(lanes, traits_.inputBytes),
                    Address{weights}.across(lanes, traits_.weightBytes));
      code_.advance(input, rows_.dilation * layer_.inputRowBytes());
      code_.advance(weights, windowRowBytes());
      return more;
    };
    if (peelsFirstRow()) emitNextRow();
    for (Reg& sum : sums) sum = sum ? sum : code_.copy(start);
    if (rows_.size > 1) {
      const auto emitRest = [&] { code_.loop(rows_.size, emitNextRow); };
      if (peelsFirstRow() && fewestRowsInside_ == 1) {
        code_.when(more, emitRest);
      } else {
        emitRest();
      }
    }
    layer_.finishTile(code_, {sums}, pointers);
  }

  /// A sum that does not exist yet begins at `start`.
  void emitWindowRow(const Strip& strip, std::vector<Reg>& sums, Reg start, const Address& input,
                     const Address& weightRow) {
    Arithmetic& arithmetic = layer_.arithmetic;
    std::vector<Reg> weights(columns_.size);
    for (const Products& part : strip.parts) {
      for (const auto& [column, uses] : part) {
        const Reg factor = arithmetic.loadInput(code_, input + column * layer_.inputPixelBytes());
        for (const auto& [output, tap] : uses) {
          const bool odd = tap % 2 == 1;
          if (!weights[tap]) weights[tap] = arithmetic.loadWeight(code_, weightRow + tap * weightStrides().along, odd);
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
  std::set<int64_t> tapEdges_;
  int64_t fewestRowsInside_;
  Shape shape_{};
};

}  // namespace

bool suitsDepthwise(const Layer& layer) {
  // Each strip at a border has code of its own, which for a long padded filter would come to megabytes.
  constexpr int64_t kMostProductsInCode = 8192;
  const ir::Contraction& operation = layer.operation;
  return operation.groups == layer.channels && layer.outputs == layer.channels &&
         !(layer.isPointwise() && layer.channels == 1) && operation.weights.isConstant() && layer.sets == 1 &&
         fewestRowsInside(layer) > 0 && std::ssize(tapEdgesOf(layer)) * operation.columns.size <= kMostProductsInCode;
}

LayerLayout emitDepthwise(MachineBuilder& code, const Layer& layer, const ContractionPointers& pointers) {
  DepthwiseGenerator generator(code, layer);
  generator.emit(pointers);
  return generator.layout();
}

}  // namespace onnx2rv::backend
