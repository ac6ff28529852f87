// Fourier transforms and their windows.
#include <numbers>

#include "frontend/compose/fourier.h"
#include "frontend/compose/lengths.h"
#include "frontend/compose/loops.h"
#include "frontend/compose/tables.h"
#include "frontend/compose/window.h"
#include "frontend/operators/families.h"

namespace onnx2rv::frontend {
namespace {

/// The length of a transform or a window, whose tables grow with it.
int64_t signalLength(int64_t length, std::string_view name, int64_t least = 1) {
  constexpr int64_t kLongest = int64_t{1} << 20;
  require(length >= least && length <= kLongest, "{} must be from {} to {}, not {}", name, least, kLongest, length);
  return length;
}

/// ONNX ends a signal's shape in 1 for real numbers, and in 2 for complex ones.
void requireSignal(const Value& x) {
  require(isFloat(x.type()) && x.rank() >= 2 && (x.dim(-1) == 1 || x.dim(-1) == 2),
          "a signal must be floats whose shape ends in 1 or 2, not {} {}", nameOf(x.type()), toString(x.bounds()));
}

/// The signals that `sample` defines, as columns. Its indices are the time, the two of `others`, and the part.
ComplexTensor signalColumns(Builder& builder, int64_t length, const Dims& others, int64_t parts,
                            const Formula& sample) {
  const auto plane = [&](int64_t part) {
    return reshaped(
        builder.map({length, others[0], others[1]}, [&](const Indices& at) { return sample(joined(at, {part})); }),
        {length, elementCount(others)});
  };
  return {plane(0), parts == 2 ? plane(1) : Value()};
}

/// The columns as ONNX has them: the bins and the two axes of `others` in this order, and then the parts.
Value interleavedParts(Builder& builder, const ComplexTensor& spectra, const Dims& others, const Axes& order) {
  const auto plane = [&](const Value& part) {
    return transposed(builder, reshaped(part, {part.dim(0), others[0], others[1], 1}), joined(order, {3}));
  };
  return spectra.imaginary ? concatenated(builder, {plane(spectra.real), plane(spectra.imaginary)}, 3)
                           : plane(spectra.real);
}

Results dft(Node& node) {
  Builder& builder = node.builder();
  const Value input = node.input(0);
  requireSignal(input);
  const int64_t axis =
      normalizedAxis(node.opset() < 20 ? node.integer("axis", 1) : node.constantInteger(2, -2), input.rank());
  require(axis < input.rank() - 1, "the last axis holds real and imaginary parts, and cannot be transformed");
  const bool inverse = node.flag("inverse");
  const bool onesided = node.flag("onesided");
  const bool mirrors = inverse && onesided;
  const int64_t given = input.dim(axis);
  const int64_t length = signalLength(node.constantInteger(1, mirrors ? 2 * (given - 1) : given), "dft_length");
  const Dims others{elementCount(pick(input.dims(), axisRange(0, axis))),
                    elementCount(pick(input.dims(), axisRange(axis + 1, input.rank() - 1)))};
  const Value x = reshaped(input, {others[0], given, others[1], input.dim(-1)});

  const ComplexTensor signals = signalColumns(builder, length, others, x.dim(3), [&](const Indices& at) {
    if (given == 0) return literal(x.type(), 0);
    // The upper half of a real signal's spectrum is the conjugate of the lower.
    const Expr time = mirrors ? min(at[0], length - at[0]) : at[0];
    const Expr sample = select(time < given, x({at[1], min(time, given - 1), at[2], at[3]}), 0);
    return mirrors && at[3].isLiteral(1) ? select(time < at[0], -sample, sample) : sample;
  });
  const int64_t bins = onesided && !inverse ? length / 2 + 1 : length;
  ComplexTensor spectra = fourierTransform(builder, signals, bins, {node.signalFormat(), inverse});
  if (mirrors) spectra.imaginary = {};
  const Value result = interleavedParts(builder, spectra, others, {1, 0, 2});
  return reshaped(result, with(with(input.dims(), axis, bins), input.rank() - 1, result.dim(3)));
}

/// [signals, frames, bins, parts] for these numbers of signals and frames. A sample's indices are as in signalColumns.
using FrameTransform = std::function<Value(const Dims& others, const Formula& sample)>;

/// A transform has fixed shapes, so where the run counts the frames, a loop takes a few at a time.
Value transformedInBlocks(Builder& builder, ElementType type, const Shape& shape, const FrameTransform& transform,
                          const Formula& sample) {
  constexpr int64_t kBlockFrames = 8;
  const Expr frames = lengthOf(shape[1]);
  const Expr blocks = max((frames + (kBlockFrames - 1)) / kBlockFrames, 1);
  const auto addBlock = [&](const Expr& iteration, const std::vector<Value>& carried) {
    const Expr signal = iteration / blocks;
    // The last block is filled up with its last frame.
    const auto frame = [&](const Expr& index) {
      return min(iteration % blocks * kBlockFrames + index, max(frames - 1, 0));
    };
    const Value spectra = transform({1, kBlockFrames}, [&](const Indices& at) {
      return sample({at[0], signal, frame(at[2]), at[3]});
    });
    return std::vector{builder.update(carried[0], spectra.shape(), [&](const Indices& at, const Value&) {
      return Assignment{{signal, frame(at[1]), at[2], at[3]}, spectra(at)};
    })};
  };
  return repeat(builder, extentOf(builder, lengthOf(shape[0]) * blocks), {zeros(builder, type, shape)}, addBlock)[0];
}

Results stft(Node& node) {
  Builder& builder = node.builder();
  // PyTorch leaves out a real signal's last axis.
  const Value x = node.input(0).rank() == 2 ? unsqueezed(node.input(0), 2) : node.input(0, 3);
  requireSignal(x);
  const int64_t step = node.constantInteger(1);
  require(step > 0 && step <= kMostElements, "frame_step must be positive, not {}", step);
  const Value window = node.hasInput(2) ? node.input(2, 1) : Value();
  const int64_t length = signalLength(node.hasInput(3) ? node.constantInteger(3)
                                      : window         ? window.dim(0)
                                                       : x.dim(1),
                                      "frame_length");
  if (window) {
    require(window.dim(0) == length, "a window of {} does not suit frames of {}", window.dim(0), length);
    require(window.type() == x.type(), "a window of {} does not suit a signal of {}", nameOf(window.type()),
            nameOf(x.type()));
  }
  require(length <= x.extent(1).bound(), "a frame has {} samples, but the signal only {}; is the input's shape right?",
          length, x.extent(1).bound());

  const int64_t bins = node.flag("onesided", true) ? length / 2 + 1 : length;
  const FourierOptions options{.format = node.signalFormat(), .window = window};
  const Formula framed = [&](const Indices& at) { return x({at[1], at[2] * step + at[0], at[3]}); };
  const FrameTransform transform = [&](const Dims& others, const Formula& sample) {
    const ComplexTensor frames = signalColumns(builder, length, others, x.dim(2), sample);
    return interleavedParts(builder, fourierTransform(builder, frames, bins, options), others, {1, 2, 0});
  };
  if (x.extent(1).isFixed()) return transform({x.dim(0), (x.dim(1) - length) / step + 1}, framed);
  const Extent frames = windowsAlong(builder, x.extent(1), {length, step}, 0, false);
  return transformedInBlocks(builder, x.type(), {x.extent(0), frames, bins, 2}, transform, framed);
}

DataType outputDatatype(Node& node) {
  const int64_t number = node.integer("output_datatype", 1);
  require(number > 0 && number <= INT32_MAX, "output_datatype {} is not one of ONNX's types", number);
  return static_cast<DataType>(number);
}

/// The window constant - first * cos(angle) + second * cos(2 angle), over one turn.
std::function<Results(Node&)> cosineWindow(double constant, double first, double second) {
  return [=](Node& node) {
    const DataType type = outputDatatype(node);
    const int64_t size = signalLength(node.constantInteger(0), "size", 0);
    reserveTable(node.builder(), 2 * size);
    const auto period = static_cast<double>(node.flag("periodic", true) ? size : size - 1);
    const Tensor window = generateTensor(ElementType::Float64, {size}, [&](int64_t index) {
      const double angle = 2 * std::numbers::pi * (period > 0 ? static_cast<double>(index) / period : 0.5);
      return Number{.real = constant - first * std::cos(angle) + second * std::cos(2 * angle)};
    });
    return Entry(Value(window.converted(heldTypeOf(type))), type);
  };
}

/// The bins of the spectrum at which the triangles start, peak and end. They are evenly spaced in mels, which are a
/// logarithm of 700 Hz more than the frequency.
Value melCorners(Node& node, int64_t count, int64_t dftLength) {
  constexpr double kKnee = 700;
  const auto number = [&](size_t index) { return cast(onlyElement(node.input(index)), ElementType::Float64); };
  return node.builder().map({count}, [&](const Indices& at) {
    const Expr span = log((number(4) + kKnee) / (number(3) + kKnee));
    const Expr hertz = number(3) + (number(3) + kKnee) * (exp(span * cast(at[0], span.type()) / count) - 1);
    return cast(floor(hertz * (dftLength + 1) / number(2)), ElementType::Int32);
  });
}

Results melWeightMatrix(Node& node) {
  const DataType type = outputDatatype(node);
  const int64_t bands = signalLength(node.constantInteger(0), "num_mel_bins", 0);
  const int64_t dftLength = signalLength(node.constantInteger(1), "dft_length");
  const Value corners = melCorners(node, bands + 2, dftLength);
  const ElementType real = isFloat(heldTypeOf(type)) ? heldTypeOf(type) : ElementType::Float32;
  const Value weights = node.builder().map({dftLength / 2 + 1, bands}, [&](const Indices& at) {
    const Expr peak = corners({at[1] + 1});
    const Expr foot = select(at[0] < peak, corners({at[1]}), corners({at[1] + 2}));
    const Expr width = max(abs(foot - peak), 1);
    return cast(cast(max(width - abs(at[0] - peak), 0), real) / cast(width, real), heldTypeOf(type));
  });
  return Entry(weights, type);
}

}  // namespace

Operators signalOperators() {
  return {
      {"BlackmanWindow", cosineWindow(0.42, 0.5, 0.08)},
      {"DFT", dft},
      {"HammingWindow", cosineWindow(25.0 / 46, 21.0 / 46, 0)},
      {"HannWindow", cosineWindow(0.5, 0.5, 0)},
      {"MelWeightMatrix", melWeightMatrix},
      {"STFT", stft},
  };
}

}  // namespace onnx2rv::frontend
