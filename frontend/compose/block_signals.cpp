#include "frontend/compose/block_signals.h"

namespace onnx2rv::frontend {
namespace {

/// A normal float32's magnitude is its significand, with the leading one in bit 30, times 2^(field - kFieldBias).
constexpr int kFieldBias = 157;
/// This stands for the field of an infinity or a NaN, and is above any sum of two other fields.
constexpr int kNanField = 1 << 10;

Expr fieldOf(const Expr& x) { return cast((bitCast(x, ElementType::UInt32) << 1) >> 24, ElementType::Int32); }
Expr markedFieldOf(const Expr& x) { return select(equal(fieldOf(x), 255), kNanField, fieldOf(x)); }

/// A subnormal counts as a zero.
Expr significandOf(const Expr& x) {
  const Expr normal = ((bitCast(x, ElementType::UInt32) << 8) | (int64_t{1} << 31)) >> 1;
  return select(equal(fieldOf(x), 0), 0, cast(normal, ElementType::Int32));
}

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
  Value windowFields;
  Value windowSignificands;
  if (window) {
    windowFields =
        elementwise(builder, window, [](const Expr& x) { return cast(markedFieldOf(x), ElementType::Int16); });
    windowSignificands = elementwise(builder, window, [](const Expr& x) { return withSignOf(x, significandOf(x)); });
  }
  const auto withWindow = [&](const Expr& field, const Expr& time) {
    return window ? field + cast(windowFields({time}), ElementType::Int32) : field;
  };
  const Value peaks =
      peaksOf(builder, signals, [&](const Expr& x, const Expr& time) { return withWindow(markedFieldOf(x), time); });
  const ComplexTensor mantissas = signals.withEachPart([&](const Value& part) {
    return builder.map(part.shape(), [&](const Indices& at) {
      const Expr x = part(at);
      const Expr size = window ? upperWordOf(significandOf(x), windowSignificands({at[0]})) : significandOf(x) >> 1;
      const Expr belowPeak = cast(peaks({at[1]}) - withWindow(fieldOf(x), at[0]), ElementType::UInt32);
      return withSignOf(x, size >> min(belowPeak, 31));
    });
  });
  const int bias = window ? 2 * kFieldBias - 32 : kFieldBias - 1;
  return {mantissas, elementwise(builder, peaks, [&](const Expr& peak) {
            return select(peak < kNanField, peak - bias, 2 * kLeastNanExponent);
          })};
}

BlockSignals blocksOfSteps(Builder& builder, const ComplexTensor& signals) {
  const auto stepsOf = [](const Expr& x) { return saturate(cast(x * 65536, ElementType::Int64), ElementType::Int32); };
  const Value peaks =
      peaksOf(builder, signals, [&](const Expr& x, const Expr&) { return stepsOf(x) ^ (stepsOf(x) >> 31); });
  const Value room = elementwise(
      builder, peaks, [](const Expr& peak) { return clamp(apply(Op::LeadingZeros, {peak | 1}) - 1, 0, 30); });
  const ComplexTensor mantissas = signals.withEachPart([&](const Value& part) {
    return builder.map(part.shape(),
                       [&](const Indices& at) { return (stepsOf(part(at)) << (room({at[1]}) & 31)) >> 1; });
  });
  return {mantissas, elementwise(builder, room, [](const Expr& shift) { return 1 - 16 - shift; })};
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
                                             : blocksOfSteps(builder, windowed(builder, signals, window));
}

BlockSignals renormalized(Builder& builder, const BlockSignals& blocks, int spareBits) {
  const Value peaks = peaksOf(builder, blocks.mantissas, [](const Expr& x, const Expr&) { return x ^ (x >> 31); });
  // A complex magnitude still fits where both parts are 4/3 of 2^30.
  const Value room = elementwise(builder, peaks, [&](const Expr& peak) {
    return max(apply(Op::LeadingZeros, {(peak - (peak >> 2)) | 1}) - (2 + spareBits), 0);
  });
  const ComplexTensor mantissas = blocks.mantissas.withEachPart([&](const Value& part) {
    return builder.map(part.shape(), [&](const Indices& at) { return part(at) << (room({at[1]}) & 31); });
  });
  return {mantissas, builder.map(room.shape(), [&](const Indices& at) { return blocks.exponents(at) - room(at); })};
}

}  // namespace onnx2rv::frontend
