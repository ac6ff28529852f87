// The signals are columns, so that the innermost loops run across them with one twiddle factor in hand.
#include "frontend/compose/fourier.h"

#include <complex>
#include <numbers>

#include "frontend/compose/tables.h"

namespace onnx2rv::frontend {
namespace {

struct Complex {
  Expr real;
  Expr imaginary;

  Complex conjugate() const { return {real, -imaginary}; }
};

/// Leaves out what is known to be zero.
Expr times(const Expr& a, const Expr& b) { return a.isLiteral(0) ? a : b.isLiteral(0) ? b : a * b; }

Complex multiplyAdd(const Complex& a, const Complex& b, const Complex& sum) {
  return {sum.real + times(a.real, b.real) - times(a.imaginary, b.imaginary),
          sum.imaginary + times(a.real, b.imaginary) + times(a.imaginary, b.real)};
}

Complex multiply(const Complex& a, const Complex& b) { return multiplyAdd(a, b, {0, 0}); }
Complex scaled(const Complex& x, double factor) { return {x.real * factor, x.imaginary * factor}; }

Complex elementOf(const ComplexTensor& tensor, const Indices& at) {
  return {tensor.real(at), tensor.imaginary ? tensor.imaginary(at) : literal(tensor.real.type(), 0)};
}

ComplexTensor inShape(const ComplexTensor& tensor, const Dims& dims) {
  return {reshaped(tensor.real, dims), tensor.imaginary ? reshaped(tensor.imaginary, dims) : Value()};
}

ComplexTensor complexMap(Builder& builder, const Dims& dims, const std::function<Complex(const Indices&)>& formula) {
  return {builder.map(shapeOf(dims), [&](const Indices& at) { return formula(at).real; }),
          builder.map(shapeOf(dims), [&](const Indices& at) { return formula(at).imaginary; })};
}

ComplexTensor complexTable(ElementType type, const Dims& dims,
                           const std::function<std::complex<double>(int64_t)>& element) {
  return {Value(generateTensor(type, dims, [&](int64_t index) { return roundedTo(type, element(index).real()); })),
          Value(generateTensor(type, dims, [&](int64_t index) { return roundedTo(type, element(index).imag()); }))};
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

/// One stage of Stockham's algorithm, which needs no reordering. `partial` holds transforms of length `done`, of
/// interleaved parts of the signals. Each `radix` of them merge into one.
ComplexTensor merged(Builder& builder, const ComplexTensor& partial, int64_t done, int64_t radix, bool inverse) {
  const int64_t rest = partial.real.count() / (done * radix);
  const ComplexTensor parts = inShape(partial, {done, radix, rest});
  reserveTable(builder, 2 * radix * done * (radix - 1));
  const ComplexTensor twiddles = complexTable(parts.real.type(), {radix, done, radix - 1}, [&](int64_t index) {
    return rotation(index / (radix - 1) * (index % (radix - 1) + 1), done * radix, inverse);
  });
  return complexMap(builder, {radix, done, rest}, [&](const Indices& at) {
    Complex sum = elementOf(parts, {at[1], 0, at[2]});
    for (int64_t part = 1; part < radix; ++part)
      sum = multiplyAdd(elementOf(parts, {at[1], part, at[2]}), elementOf(twiddles, {at[0], at[1], part - 1}), sum);
    // Dividing at every stage keeps fixed point from overflowing on the way.
    return inverse ? scaled(sum, 1 / static_cast<double>(radix)) : sum;
  });
}

ComplexTensor stockham(Builder& builder, ComplexTensor signals, bool inverse) {
  const Dims dims = signals.real.dims();
  const Dims radices = radicesOf(dims[0]).value_or(Dims());
  int64_t done = 1;
  for (const int64_t radix : radices) {
    signals = merged(builder, signals, done, radix, inverse);
    done *= radix;
  }
  return inShape(signals, dims);
}

/// Bluestein's algorithm, for a length with a large prime factor. Between two products with a chirp, the transform is
/// a convolution with one, and that can be done at any sufficient length.
ComplexTensor bluestein(Builder& builder, const ComplexTensor& signals, int64_t bins, bool inverse) {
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
  const ComplexTensor filter = stockham(builder, taps, false);

  const ComplexTensor padded = complexMap(builder, dims, [&](const Indices& at) {
    const Expr index = min(at[0], length - 1);
    const Complex x = multiply(elementOf(signals, {index, at[1]}), elementOf(chirp, {index}));
    return Complex{select(at[0] < length, x.real, 0), select(at[0] < length, x.imaginary, 0)};
  });
  const ComplexTensor spectra = stockham(builder, padded, false);
  const ComplexTensor filtered = complexMap(builder, dims, [&](const Indices& at) {
    return multiply(elementOf(spectra, at), elementOf(filter, {at[0], 0}));
  });
  const ComplexTensor convolved = stockham(builder, filtered, true);
  return complexMap(builder, {bins, dims[1]}, [&](const Indices& at) {
    return scaled(multiply(elementOf(convolved, at), elementOf(chirp, {at[0]})),
                  inverse ? gain / static_cast<double>(length) : gain);
  });
}

/// Real signals of even length take half the work: the odd samples become the imaginary parts of the even ones, and
/// symmetry tells their two spectra apart again.
ComplexTensor transformInPairs(Builder& builder, const Value& signals, int64_t bins, bool inverse) {
  const int64_t half = signals.dim(0) / 2;
  const ComplexTensor pairs = complexMap(builder, {half, signals.dim(1)}, [&](const Indices& at) {
    return Complex{signals({at[0] * 2, at[1]}), signals({at[0] * 2 + 1, at[1]})};
  });
  const ComplexTensor mixed = fourierTransform(builder, pairs, half, inverse);
  const auto weights = [&](double sign) {
    return complexTable(signals.type(), {bins}, [&](int64_t bin) {
      return (1.0 + std::complex(0.0, sign) * rotation(bin, 2 * half, inverse)) * (inverse ? 0.25 : 0.5);
    });
  };
  const ComplexTensor ownWeights = weights(-1);
  const ComplexTensor mirrorWeights = weights(1);
  return complexMap(builder, {bins, signals.dim(1)}, [&](const Indices& at) {
    const Complex own = elementOf(mixed, {at[0] % half, at[1]});
    const Complex mirror = elementOf(mixed, {(2 * half - at[0]) % half, at[1]}).conjugate();
    return multiplyAdd(mirror, elementOf(mirrorWeights, {at[0]}), multiply(own, elementOf(ownWeights, {at[0]})));
  });
}

}  // namespace

ComplexTensor fourierTransform(Builder& builder, const ComplexTensor& signals, int64_t bins, bool inverse) {
  const int64_t length = signals.real.dim(0);
  if (!signals.imaginary && length % 2 == 0) return transformInPairs(builder, signals.real, bins, inverse);
  if (!radicesOf(length)) return bluestein(builder, signals, bins, inverse);
  const ComplexTensor spectra = stockham(builder, signals, inverse);
  return complexMap(builder, {bins, signals.real.dim(1)}, [&](const Indices& at) { return elementOf(spectra, at); });
}

}  // namespace onnx2rv::frontend
