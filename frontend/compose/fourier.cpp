// The signals are columns, so that the innermost loops run across them with one twiddle factor in hand. The
// numbers are floats, or the int32 mantissas of block floating point, whose tables then have 32 fraction bits.
#include "frontend/compose/fourier.h"

#include <bit>
#include <complex>
#include <numbers>

#include "frontend/compose/block_signals.h"
#include "frontend/compose/tables.h"

namespace onnx2rv::frontend {
namespace {

struct Complex {
  Expr real;
  Expr imaginary;

  Complex conjugate() const { return {real, -imaginary}; }
};

/// Leaves out what is known to be zero.
Expr times(const Expr& a, const Expr& b) {
  if (a.isLiteral(0) || b.isLiteral(0)) return literal(a.type(), 0);
  return isFloat(a.type()) ? a * b : upperWordOf(a, b);
}

Complex multiplyAdd(const Complex& a, const Complex& b, const Complex& sum) {
  const Expr real = sum.real + times(a.real, b.real) - times(a.imaginary, b.imaginary);
  const Expr partial = sum.imaginary + times(a.real, b.imaginary);
  // Products of integers round down, so one of each two is subtracted, lest their errors add up to a tone.
  return {real, isFloat(real.type()) ? partial + times(a.imaginary, b.real) : partial - times(-a.imaginary, b.real)};
}

Complex multiply(const Complex& a, const Complex& b) { return multiplyAdd(a, b, {0, 0}); }
Complex scaled(const Complex& x, double factor) { return {x.real * factor, x.imaginary * factor}; }

/// Returns sum + x * (-i)^quarterTurns.
Complex plusTurned(const Complex& sum, const Complex& x, int64_t quarterTurns) {
  switch (quarterTurns % 4) {
    case 0: return {sum.real + x.real, sum.imaginary + x.imaginary};
    case 1: return {sum.real + x.imaginary, sum.imaginary - x.real};
    case 2: return {sum.real - x.real, sum.imaginary - x.imaginary};
    default: return {sum.real - x.imaginary, sum.imaginary + x.real};
  }
}

/// Returns the exponent of the least power of two that is not below `number`.
int ceilingLog2(int64_t number) { return static_cast<int>(std::bit_width(static_cast<uint64_t>(number - 1))); }

Complex elementOf(const ComplexTensor& tensor, const Indices& at) {
  return {tensor.real(at), tensor.imaginary ? tensor.imaginary(at) : literal(tensor.real.type(), 0)};
}

/// Signals as a formula, which the stage that reads them takes into its own.
struct Signals {
  ElementType type;
  int64_t length;
  int64_t columns;
  std::function<Complex(const Expr& time, const Expr& column)> at;
};

Signals signalsIn(const ComplexTensor& tensor) {
  return {tensor.real.type(), tensor.real.dim(0), tensor.real.dim(1), [tensor](const Expr& time, const Expr& column) {
            return elementOf(tensor, {time, column});
          }};
}

Signals signalsIn(const ComplexTensor& tensor, const BlockSignals& blocks) {
  const auto at = [=](const Expr& time, const Expr& column) {
    const auto partOf = [&](const Value& part) {
      return part ? blocks.mantissaOf(part({time, column}), time, column) : literal(ElementType::Int32, 0);
    };
    return Complex{partOf(tensor.real), partOf(tensor.imaginary)};
  };
  return {ElementType::Int32, tensor.real.dim(0), tensor.real.dim(1), at};
}

/// The formula of some positions along the first axis, over indices of their own.
struct ComplexRows {
  int64_t first;
  int64_t count;
  std::function<Complex(const Indices&)> formula;
  int64_t step = 1;
};

/// Returns [rows, columns], of which `dims` divides the first into several axes. One instruction makes both parts of
/// all the rows, so that the backend can run their nests in one loop.
ComplexTensor stacked(Builder& builder, const Dims& dims, const std::vector<ComplexRows>& parts) {
  std::vector<Piece> pieces;
  for (const ComplexRows& part : parts) {
    for (const int64_t plane : {0, 1}) {
      const Formula formula = [&part, plane](const Indices& at) {
        return plane == 0 ? part.formula(at).real : part.formula(at).imaginary;
      };
      pieces.push_back({with(Dims(dims.size(), 0), 0, plane * dims[0] + part.first), shapeOf(with(dims, 0, part.count)),
                        formula, with(Dims(dims.size(), 1), 0, part.step)});
    }
  }
  const int64_t rows = elementCount(std::span(dims).first(dims.size() - 1));
  const Value planes = reshaped(builder.assemble(shapeOf(with(dims, 0, 2 * dims[0])), pieces), {2 * rows, dims.back()});
  return {sliced(builder, planes, 0, 0, rows), sliced(builder, planes, 0, rows, rows)};
}

ComplexTensor complexMap(Builder& builder, const Dims& dims, const std::function<Complex(const Indices&)>& formula) {
  return stacked(builder, dims, {{0, dims[0], formula}});
}

ComplexTensor stored(Builder& builder, const Signals& signals) {
  return complexMap(builder, {signals.length, signals.columns},
                    [&](const Indices& at) { return signals.at(at[0], at[1]); });
}

/// A table of integers holds no magnitude above a half.
ComplexTensor complexTable(ElementType type, const Dims& dims,
                           const std::function<std::complex<double>(int64_t)>& element) {
  const auto entry = [&](double value) {
    if (isFloat(type)) return roundedTo(type, value);
    return Number{.integer = std::min<int64_t>(std::llround(std::ldexp(value, 32)), INT32_MAX)};
  };
  return {Value(generateTensor(type, dims, [&](int64_t index) { return entry(element(index).real()); })),
          Value(generateTensor(type, dims, [&](int64_t index) { return entry(element(index).imag()); }))};
}

/// `steps` of `period` round the unit circle: clockwise, unless for an inverse transform. Quarter turns are exact.
std::complex<double> rotation(int64_t steps, int64_t period, bool inverse) {
  const double turn = static_cast<double>(steps % period) / static_cast<double>(period);
  const std::complex<double> point = std::polar(1.0, (inverse ? 2 : -2) * std::numbers::pi * turn);
  return 4 * steps % period == 0 ? std::complex(std::round(point.real()), std::round(point.imag())) : point;
}

/// Small factors whose product is `length`, if it has such.
std::optional<Dims> radicesOf(int64_t length) {
  Dims radices;
  for (const int64_t radix : {13, 11, 7, 5, 4, 3, 2}) {
    for (; length % radix == 0; length /= radix) radices.push_back(radix);
  }
  return length == 1 ? std::optional(radices) : std::nullopt;
}

/// One stage of Stockham's algorithm, which needs no reordering. It takes transforms of length `done`, of interleaved
/// parts of the signals, and merges each `radix` of them into one.
struct FourierStage {
  ElementType type;
  int64_t done;
  int64_t radix;
  bool inverse;

  /// Dividing at every stage keeps fixed point from overflowing on the way. A transform of integers is thus always
  /// divided by the least power of two that is not below its length.
  double divisor() const {
    if (isFloat(type)) return inverse ? static_cast<double>(radix) : 1;
    return std::ldexp(1, shift());
  }
  int shift() const { return ceilingLog2(done * radix) - ceilingLog2(done); }
  Complex divided(const Complex& x) const {
    return isFloat(type) ? scaled(x, 1 / divisor()) : Complex{x.real >> shift(), x.imaginary >> shift()};
  }
  std::complex<double> twiddle(int64_t steps) const { return rotation(steps, done * radix, inverse) / divisor(); }

  /// The stage's result has these axes, and the element at some indices is merged from the `radix` parts at them.
  Dims dimsFor(const Signals& signals) const { return {radix, done, signals.length / (done * radix), signals.columns}; }
  Complex partAt(const Signals& signals, const Indices& at, int64_t part) const {
    return signals.at((at[1] * radix + part) * dimsFor(signals)[2] + at[2], at[3]);
  }
};

/// Sums each output from all the parts.
ComplexTensor mergedBySums(Builder& builder, const Signals& signals, const FourierStage& stage) {
  const int64_t others = stage.radix - 1;
  reserveTable(builder, 2 * stage.radix * stage.done * others);
  const ComplexTensor twiddles = complexTable(stage.type, {stage.radix, stage.done, others}, [&](int64_t index) {
    return stage.twiddle(index / others * (index % others + 1));
  });
  return complexMap(builder, stage.dimsFor(signals), [&](const Indices& at) {
    Complex sum = stage.divided(stage.partAt(signals, at, 0));
    for (int64_t part = 1; part < stage.radix; ++part)
      sum = multiplyAdd(stage.partAt(signals, at, part), elementOf(twiddles, {at[0], at[1], part - 1}), sum);
    return sum;
  });
}

/// With a radix of 2 or 4, the outputs differ only by quarter turns of the same products.
ComplexTensor mergedByButterflies(Builder& builder, const Signals& signals, const FourierStage& stage) {
  const int64_t others = stage.radix - 1;
  reserveTable(builder, 2 * stage.done * others);
  const ComplexTensor twiddles = complexTable(stage.type, {stage.done, others}, [&](int64_t index) {
    return stage.twiddle(index / others * (index % others + 1));
  });
  const auto term = [&](const Indices& at, int64_t part) {
    const Complex x = stage.partAt(signals, at, part);
    return part == 0 || stage.done == 1 ? stage.divided(x) : multiply(x, elementOf(twiddles, {at[1], part - 1}));
  };
  std::vector<ComplexRows> outputs;
  for (int64_t output = 0; output < stage.radix; ++output) {
    const auto butterfly = [&, output](const Indices& at) {
      if (stage.radix == 2) return plusTurned(term(at, 0), term(at, 1), 2 * output);
      // Each half serves two outputs.
      const Complex even = plusTurned(term(at, 0), term(at, 2), 2 * output);
      const Complex odd = plusTurned(term(at, 1), term(at, 3), 2 * output);
      return plusTurned(even, odd, stage.inverse ? 3 * output : output);
    };
    outputs.push_back({output, 1, butterfly});
  }
  return stacked(builder, stage.dimsFor(signals), outputs);
}

/// Says how to read what a stage has left, and may change the scale of each column.
using Rescaler = std::function<Signals(const ComplexTensor& columns, const FourierStage& stage)>;

Signals stockham(Builder& builder, Signals signals, bool inverse, const Rescaler& rescale = {}) {
  int64_t done = 1;
  for (const int64_t radix : radicesOf(signals.length).value_or(Dims())) {
    const FourierStage stage{signals.type, done, radix, inverse};
    // Sums read each element `radix` times, which is too often for more than a load.
    const auto isLoaded = [](const Complex& x) { return x.real.op() == Op::Load || x.real.isLiteral(); };
    if (radix % 2 != 0 && !isLoaded(signals.at(0, 0))) signals = signalsIn(stored(builder, signals));
    const ComplexTensor merged =
        radix % 2 == 0 ? mergedByButterflies(builder, signals, stage) : mergedBySums(builder, signals, stage);
    signals = rescale ? rescale(merged, stage) : signalsIn(merged);
    done *= radix;
  }
  return signals;
}

ComplexTensor firstRowsOf(Builder& builder, const Signals& signals, int64_t rows) {
  const auto plane = [&](Expr Complex::*part) {
    return builder.map({rows, signals.columns}, [&](const Indices& at) { return signals.at(at[0], at[1]).*part; });
  };
  return {plane(&Complex::real), plane(&Complex::imaginary)};
}

/// Bluestein's algorithm, for a length with a large prime factor. Between two products with a chirp, the transform is
/// a convolution with one, and that can be done at any sufficient length.
ComplexTensor bluestein(Builder& builder, const ComplexTensor& signals, int64_t bins, const FourierOptions& options) {
  const bool inverse = options.inverse;
  const ElementType type = signals.real.type();
  const int64_t length = signals.real.dim(0);
  int64_t size = length + bins - 1;
  while (!radicesOf(size)) ++size;
  const Dims dims{size, signals.real.dim(1)};
  const auto chirpAt = [&](int64_t index) { return rotation(index * index, 2 * length, inverse); };
  const ComplexTensor chirp = complexTable(type, {length}, chirpAt);
  // The gain keeps the filter's spectrum near 1 in magnitude.
  const double gain = std::sqrt(static_cast<double>(size));
  const ComplexTensor taps = complexTable(
      type, {size, 1}, [&](int64_t index) { return std::conj(chirpAt(index < bins ? index : size - index)) / gain; });
  const Signals filter = stockham(builder, signalsIn(taps), false);

  const ComplexTensor padded = complexMap(builder, dims, [&](const Indices& at) {
    const Expr index = min(at[0], length - 1);
    const Complex x = multiply(elementOf(signals, {index, at[1]}), elementOf(chirp, {index}));
    return Complex{select(at[0] < length, x.real, 0), select(at[0] < length, x.imaginary, 0)};
  });
  const ComplexTensor spectra = fourierTransform(builder, padded, size, {options.format});
  const ComplexTensor filtered = complexMap(
      builder, dims, [&](const Indices& at) { return multiply(elementOf(spectra, at), filter.at(at[0], 0)); });
  const ComplexTensor convolved =
      fourierTransform(builder, filtered, size, {.format = options.format, .inverse = true});
  return complexMap(builder, {bins, dims[1]}, [&](const Indices& at) {
    return scaled(multiply(elementOf(convolved, at), elementOf(chirp, {at[0]})),
                  inverse ? gain / static_cast<double>(length) : gain);
  });
}

/// Real signals of even length take half the work: the odd samples become the imaginary parts of the even ones, and
/// symmetry tells their two spectra apart again.
bool goesInPairs(const ComplexTensor& signals) { return !signals.imaginary && signals.real.dim(0) % 2 == 0; }

Signals asPairs(const Signals& signals) {
  return {signals.type, signals.length / 2, signals.columns, [signals](const Expr& time, const Expr& column) {
            return Complex{signals.at(time * 2, column).real, signals.at(time * 2 + 1, column).real};
          }};
}

/// `mixed` is the transform of the pairs. A bin and its mirror image are the sum and the difference of the same terms.
ComplexTensor spectraOfPairs(Builder& builder, const Signals& mixed, int64_t bins, bool inverse) {
  const int64_t half = mixed.length;
  const FourierStage stage{mixed.type, half, 2, inverse};
  const ComplexTensor twiddles = complexTable(
      stage.type, {half / 2 + 1}, [&](int64_t bin) { return std::complex(0.0, -1.0) * stage.twiddle(bin); });
  // Returns half the sum and half the difference. Integers cannot overflow this way, and their errors have no bias.
  const auto halves = [](const Expr& a, const Expr& b) {
    if (isFloat(a.type())) return std::pair((a + b) * 0.5, (a - b) * 0.5);
    const Expr difference = (a >> 1) - (b >> 1);
    return std::pair(difference + b, difference);
  };
  enum class Side : uint8_t { Own, Mirror };
  const auto rowsOf = [&](int64_t first, int64_t count, Side side) {
    const auto formula = [&, first, side](const Indices& at) {
      const Expr bin = at[0] + first;
      const Complex own = mixed.at(bin, at[1]);
      const Complex mirror = mixed.at(first == 0 ? bin : half - bin, at[1]);
      const auto [evenReal, oddReal] = halves(own.real, mirror.real);
      const auto [oddImaginary, evenImaginary] = halves(own.imaginary, mirror.imaginary);
      const Complex even = stage.divided({evenReal, evenImaginary});
      const Complex odd = multiply({oddReal, oddImaginary}, elementOf(twiddles, {bin}));
      return side == Side::Own ? plusTurned(even, odd, 0)
                               : Complex{even.real - odd.real, odd.imaginary - even.imaginary};
    };
    return side == Side::Own ? ComplexRows{first, count, formula} : ComplexRows{half - first, count, formula, -1};
  };
  std::vector rows{rowsOf(0, 1, Side::Own), rowsOf(0, 1, Side::Mirror)};
  if (half > 2) {
    for (const Side side : {Side::Own, Side::Mirror}) rows.push_back(rowsOf(1, (half - 1) / 2, side));
  }
  if (half % 2 == 0) rows.push_back(rowsOf(half / 2, 1, Side::Own));
  ComplexTensor oneSide = stacked(builder, {half + 1, mixed.columns}, rows);
  if (bins == half + 1) return oneSide;
  return complexMap(builder, {bins, mixed.columns}, [&](const Indices& at) {
    const Complex x = elementOf(oneSide, {clamp(min(at[0], 2 * half - at[0]), 0, half), at[1]});
    return Complex{x.real, select(at[0] <= half, x.imaginary, -x.imaginary)};
  });
}

bool suitsBlocks(const ComplexTensor& signals, const FourierOptions& options) {
  // Each doubling costs a bit, and an impulse's flat spectrum has 17 left at this length.
  constexpr int64_t kLongest = 4096;
  const Value& real = signals.real;
  return options.format != SignalFormat::Floats && real.type() == ElementType::Float32 && !real.isConstant() &&
         real.dim(0) > 1 && real.dim(0) <= kLongest && radicesOf(real.dim(0));
}

ComplexTensor transformInBlocks(Builder& builder, const ComplexTensor& signals, int64_t bins,
                                const FourierOptions& options) {
  BlockSignals blocks = windowedBlocks(builder, signals, options.window, options.format);
  const Signals samples = signalsIn(signals, blocks);
  // The first stage averages over the whole window, which frees the bits that the faint bins beside a tone need.
  const Rescaler afterFirstStage = [&](const ComplexTensor& columns, const FourierStage& stage) {
    if (stage.done > 1) return signalsIn(columns);
    // The later stages count on what an odd radix has left of its divisor.
    blocks = renormalized(builder, columns, blocks.exponents, stage.radix % 2 == 0 ? 0 : 1);
    return signalsIn(columns, blocks);
  };
  const Signals mixed =
      stockham(builder, goesInPairs(signals) ? asPairs(samples) : samples, options.inverse, afterFirstStage);
  const ComplexTensor spectra =
      goesInPairs(signals) ? spectraOfPairs(builder, mixed, bins, options.inverse) : firstRowsOf(builder, mixed, bins);

  const int64_t length = signals.real.dim(0);
  const int shift = options.inverse ? 0 : ceilingLog2(length);
  const double gain = options.inverse ? std::ldexp(1, ceilingLog2(length)) / static_cast<double>(length) : 1;
  return spectra.withEachPart([&](const Value& part) {
    return builder.map({bins, part.dim(1)}, [&](const Indices& at) {
      return numberOf(part(at), blocks.exponents({at[1]}) + shift, options.format) * gain;
    });
  });
}

}  // namespace

ComplexTensor fourierTransform(Builder& builder, const ComplexTensor& signals, int64_t bins,
                               const FourierOptions& options) {
  if (suitsBlocks(signals, options)) return transformInBlocks(builder, signals, bins, options);
  const ComplexTensor samples = windowed(builder, signals, options.window);
  const int64_t length = samples.real.dim(0);
  if (goesInPairs(samples)) {
    const ComplexTensor pairs = firstRowsOf(builder, asPairs(signalsIn(samples)), length / 2);
    const ComplexTensor mixed = fourierTransform(builder, pairs, length / 2, {options.format, options.inverse});
    return spectraOfPairs(builder, signalsIn(mixed), bins, options.inverse);
  }
  if (!radicesOf(length)) return bluestein(builder, samples, bins, options);
  return firstRowsOf(builder, stockham(builder, signalsIn(samples), options.inverse), bins);
}

}  // namespace onnx2rv::frontend
