#include "frontend/compose/block_signals.h"

#include <bit>

namespace onnx2rv::frontend {
namespace {

/// A normal float32's magnitude is its significand, with the leading one in bit 30, times 2^(field - kFieldBias).
constexpr int kFieldBias = 157;
constexpr int64_t kTopBit = int64_t{1} << 31;

Expr bitsOf(const Expr& x) { return bitCast(x, ElementType::UInt32); }
Expr fieldOf(const Expr& x) { return cast((bitsOf(x) << 1) >> 24, ElementType::Int32); }

/// Returns the field in bits 22 and up.
Expr placedFieldOf(const Expr& x) { return (bitsOf(x) >> 1) & 0x3fc00000; }

/// Returns one more than the field, in the same place. The carry out of an infinity's or a NaN's sets the top bit,
/// which no sum of two others reaches.
Expr magnitudeOf(const Expr& x) {
  return cast(cast((bitsOf(x) & 0x7f800000) + 0x800000, ElementType::Int32) >> 1, ElementType::UInt32);
}

/// A zero or a subnormal counts as a number below the least normal one.
Expr significandOf(const Expr& x) { return cast(((bitsOf(x) << 8) | kTopBit) >> 1, ElementType::Int32); }

Expr withSignOf(const Expr& x, const Expr& magnitude) {
  const Expr sign = bitCast(x, ElementType::Int32) >> 31;
  return (magnitude ^ sign) - sign;
}

/// Returns, for each column, the largest `size` of any part of any sample.
Value peaksOf(Builder& builder, const ComplexTensor& signals,
              const std::function<Expr(const Expr& sample, const Expr& time)>& size) {
  return builder.map({signals.real.dim(1)}, [&](const Indices& column) {
    return reduce(Op::Maximum, signals.real.extent(0), [&](const Expr& time) {
      const Expr real = size(signals.real({time, column[0]}), time);
      return signals.imaginary ? max(real, size(signals.imaginary({time, column[0]}), time)) : real;
    });
  });
}

/// Multiplies by the window on the significands, which spares a product of floats.
BlockSignals blocksOfFields(Builder& builder, const ComplexTensor& signals, const Value& window) {
  const auto ofWindow = [&](const std::function<Expr(const Expr&)>& part) {
    return window ? elementwise(builder, window, part) : Value();
  };
  const Value fields = ofWindow(placedFieldOf);
  const Value significands =
      ofWindow([](const Expr& x) { return select(equal(fieldOf(x), 0), 0, withSignOf(x, significandOf(x))); });
  const auto withWindow = [=](const Expr& magnitude, const Expr& time) {
    return window ? magnitude + fields({time}) : magnitude;
  };
  const Value peaks =
      peaksOf(builder, signals, [&](const Expr& x, const Expr& time) { return withWindow(magnitudeOf(x), time); });
  const auto mantissaOf = [=](const Expr& x, const Expr& time, const Expr& column) {
    const Expr size = window ? upperWordOf(significandOf(x), significands({time})) : significandOf(x) >> 1;
    const Expr belowPeak = (peaks({column}) - (1 << 22) - withWindow(placedFieldOf(x), time)) >> 22;
    return withSignOf(x, size >> min(belowPeak, 31));
  };

  const Value loudestTap = builder.map({}, [&](const Indices&) {
    if (!window) return literal(ElementType::Int32, 0);
    return reduce(Op::Maximum, window.extent(0), [&](const Expr& time) { return fieldOf(window({time})); });
  });
  const int bias = window ? 2 * kFieldBias - 32 : kFieldBias - 1;
  return {mantissaOf, elementwise(builder, peaks, [&](const Expr& peak) {
            const Expr field = cast(peak >> 22, ElementType::Int32) - 1;
            const Expr isFinite = (peak < kTopBit) & (onlyElement(loudestTap) < 255);
            // Silence has significands too, and stays silent through an exponent that leaves nothing of them.
            const Expr exponent = select(field > onlyElement(loudestTap), field - bias, -4 * kFieldBias);
            return select(isFinite, exponent, 2 * kLeastNanExponent);
          })};
}

BlockSignals blocksOfSteps(Builder& builder, const ComplexTensor& signals, const Value& window) {
  const auto stepsOf = [window](const Expr& x, const Expr& time) {
    return saturate(cast((window ? x * window({time}) : x) * 65536, ElementType::Int64), ElementType::Int32);
  };
  const Value peaks = peaksOf(builder, signals, [&](const Expr& x, const Expr& time) {
    const Expr steps = stepsOf(x, time);
    return steps ^ (steps >> 31);
  });
  const Value room = elementwise(
      builder, peaks, [](const Expr& peak) { return clamp(apply(Op::LeadingZeros, {peak | 1}) - 1, 0, 30); });
  const auto mantissaOf = [=](const Expr& x, const Expr& time, const Expr& column) {
    return (stepsOf(x, time) << (room({column}) & 31)) >> 1;
  };
  return {mantissaOf, elementwise(builder, room, [](const Expr& shift) { return 1 - 16 - shift; })};
}

}  // namespace

ComplexTensor windowed(Builder& builder, const ComplexTensor& signals, const Value& window) {
  if (!window) return signals;
  return signals.withEachPart([&](const Value& part) {
    return builder.map(part.shape(), [&](const Indices& at) { return part(at) * window({at[0]}); });
  });
}

BlockSignals windowedBlocks(Builder& builder, const ComplexTensor& signals, const Value& window, SignalFormat format) {
  return format == SignalFormat::FloatFields ? blocksOfFields(builder, signals, window)
                                             : blocksOfSteps(builder, signals, window);
}

Expr numberOf(const Expr& mantissa, const Expr& exponent, SignalFormat format) {
  if (format != SignalFormat::FloatFields) return ldexp(mantissa, exponent);
  // Nearly every mantissa of a spectrum is large, and one step and a small table then find its leading one.
  const Value roomAbove(generateTensor(ElementType::UInt8, {256}, [](int64_t top) {
    return Number{.integer = std::countl_zero(static_cast<uint8_t>(top))};
  }));
  const Expr sign = mantissa >> 31;
  const Expr size = cast((mantissa ^ sign) - sign, ElementType::UInt32);
  const Expr step = cast(size < (1 << 23), ElementType::UInt32) << 3;
  const Expr top = cast(((size << step) << 1) >> 24, ElementType::Int32);
  const Expr room = step + cast(roomAbove({top}), ElementType::UInt32);
  // The leading one is added to the field, which is therefore one too small.
  const Expr field = cast(exponent + (kFieldBias - 1), ElementType::UInt32);
  const Expr bits = ((field - room) << 23) + (((size << room) + 64) >> 7);
  const Expr leastUsual = select(field - 16 < 236, literal(ElementType::UInt32, 1 << 15), int64_t{UINT32_MAX});
  const Expr usual = bitCast(cast(bits, ElementType::Int32) | (sign << 31), ElementType::Float32);
  return selectRarely(size < leastUsual, ldexp(mantissa, exponent), usual);
}

BlockSignals renormalized(Builder& builder, const ComplexTensor& mantissas, const Value& exponents, int spareBits) {
  const Value peaks = peaksOf(builder, mantissas, [](const Expr& x, const Expr&) { return x ^ (x >> 31); });
  // A complex magnitude still fits where both parts are 4/3 of 2^30.
  const Value room = elementwise(builder, peaks, [&](const Expr& peak) {
    return max(apply(Op::LeadingZeros, {(peak - (peak >> 2)) | 1}) - (2 + spareBits), 0);
  });
  const auto mantissaOf = [room](const Expr& x, const Expr&, const Expr& column) { return x << (room({column}) & 31); };
  return {mantissaOf, builder.map(room.shape(), [&](const Indices& at) { return exponents(at) - room(at); })};
}

}  // namespace onnx2rv::frontend
