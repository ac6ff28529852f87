#include "ir/data_type.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "support/error.h"
#include "support/rounding.h"

namespace onnx2rv::ir {
namespace {

using Held = ElementType;
using enum NarrowFloat::Specials;

constexpr auto kDataTypes = std::to_array<DataTypeFacts>({
    {DataType::Float32, "float32", 32, Held::Float32},
    {DataType::Float64, "float64", 64, Held::Float64},
    {DataType::Bool, "bool", 8, Held::Bool},
    {DataType::Int8, "int8", 8, Held::Int8},
    {DataType::UInt8, "uint8", 8, Held::UInt8},
    {DataType::Int16, "int16", 16, Held::Int16},
    {DataType::UInt16, "uint16", 16, Held::UInt16},
    {DataType::Int32, "int32", 32, Held::Int32},
    {DataType::UInt32, "uint32", 32, Held::UInt32},
    {DataType::Int64, "int64", 64, Held::Int64},
    {DataType::UInt64, "uint64", 64, Held::UInt64},
    {DataType::Float16, "float16", 16, Held::Float32, NarrowFloat{5, 10, 15, Ieee}},
    {DataType::BFloat16, "bfloat16", 16, Held::Float32, NarrowFloat{8, 7, 127, Ieee}},
    {DataType::Float8E4M3FN, "float8_e4m3fn", 8, Held::Float32, NarrowFloat{4, 3, 7, NanIsAllOnes}},
    {DataType::Float8E4M3FNUZ, "float8_e4m3fnuz", 8, Held::Float32, NarrowFloat{4, 3, 8, NanIsMinusZero}},
    {DataType::Float8E5M2, "float8_e5m2", 8, Held::Float32, NarrowFloat{5, 2, 15, Ieee}},
    {DataType::Float8E5M2FNUZ, "float8_e5m2fnuz", 8, Held::Float32, NarrowFloat{5, 2, 16, NanIsMinusZero}},
    {DataType::Float8E8M0, "float8_e8m0fnu", 8, Held::Float32, NarrowFloat{8, 0, 127, NanIsAllOnes}},
    {DataType::Float4E2M1, "float4_e2m1fn", 4, Held::Float32, NarrowFloat{2, 1, 1, None}},
    {DataType::Int4, "int4", 4, Held::Int8},
    {DataType::UInt4, "uint4", 4, Held::UInt8},
    {DataType::Int2, "int2", 2, Held::Int8},
    {DataType::UInt2, "uint2", 2, Held::UInt8},
    {DataType::String, "string", 0, std::nullopt},
    {DataType::Complex64, "complex64", 64, std::nullopt},
    {DataType::Complex128, "complex128", 128, std::nullopt},
});

/// This is also the mask of everything but the sign.
uint32_t allOnesOf(const NarrowFloat& format) { return (1U << (format.exponentBits + format.mantissaBits)) - 1; }

uint32_t largestBitsOf(const NarrowFloat& format) {
  return allOnesOf(format) - (format.specials == Ieee           ? 1U << format.mantissaBits
                              : format.specials == NanIsAllOnes ? 1
                                                                : 0);
}

}  // namespace

double NarrowFloat::largest() const { return decode(largestBitsOf(*this)); }
double NarrowFloat::smallestNormal() const { return std::ldexp(1, (isExponentOnly() ? 0 : 1) - bias); }

double NarrowFloat::decode(uint32_t bits) const {
  const uint32_t size = bits & allOnesOf(*this);
  const double sign = bits > size ? -1 : 1;
  if (specials == NanIsMinusZero && size == 0 && sign < 0) return NAN;
  if (size > largestBitsOf(*this))
    return sign * (specials == Ieee && size == largestBitsOf(*this) + 1 ? INFINITY : NAN);
  const auto exponent = static_cast<int>(size >> mantissaBits);
  const double mantissa = std::ldexp(size & ((1U << mantissaBits) - 1), -mantissaBits);
  return sign *
         (exponent == 0 && !isExponentOnly() ? mantissa * smallestNormal() : std::ldexp(1 + mantissa, exponent - bias));
}

uint32_t NarrowFloat::encode(double value) const {
  const uint32_t signBit = allOnesOf(*this) + 1;
  const uint32_t sign = std::signbit(value) && !isExponentOnly() ? signBit : 0;
  const uint32_t nan = specials == NanIsMinusZero || specials == None ? signBit
                       : specials == Ieee ? largestBitsOf(*this) + 1 + (1U << (mantissaBits - 1))
                                          : allOnesOf(*this);
  if (std::isnan(value)) return nan;
  // Counting in steps of the number's own binade carries into the exponent by itself.
  const double size = std::min(std::abs(value), 0x1p200);
  const int exponent = std::ilogb(std::max(size, smallestNormal()));
  const double steps = std::nearbyint(std::ldexp(size, mantissaBits - exponent));
  const auto bits = static_cast<uint32_t>(std::max(std::ldexp(exponent + bias - 1, mantissaBits) + steps, 0.0));
  if (bits <= largestBitsOf(*this)) return bits == 0 && specials == NanIsMinusZero ? 0 : sign | bits;
  return specials == Ieee ? sign | (largestBitsOf(*this) + 1) : specials == None ? sign | largestBitsOf(*this) : nan;
}

const DataTypeFacts& factsOf(DataType type) {
  const auto* const facts = std::ranges::find(kDataTypes, type, &DataTypeFacts::type);
  require(facts != kDataTypes.end(), "the element type {} is not one of ONNX's", static_cast<int>(type));
  return *facts;
}

std::optional<DataType> dataTypeNamed(std::string_view name) {
  const auto* const facts = std::ranges::find(kDataTypes, name, &DataTypeFacts::name);
  return facts == kDataTypes.end() ? std::nullopt : std::optional(facts->type);
}

Held heldTypeOf(DataType type) {
  const DataTypeFacts& facts = factsOf(type);
  require(facts.held.has_value(), "{} tensors are not supported; only real numbers and bools can be compiled",
          facts.name);
  return *facts.held;
}

DataType dataTypeOf(Held type) { return std::ranges::find(kDataTypes, type, &DataTypeFacts::held)->type; }
bool isNarrow(DataType type) { return factsOf(type).bits < bitsOf(heldTypeOf(type)); }

Interval rangeOf(DataType type) {
  const Interval held = Interval::of(heldTypeOf(type));
  const int unused = bitsOf(heldTypeOf(type)) - factsOf(type).bits;
  return {held.low >> unused, held.high >> unused};
}

Tensor decodeElements(DataType type, const Dims& dims, std::span<const std::byte> raw) {
  return decodeElements(type, dims, SharedBytes::owning(Bytes(raw.begin(), raw.end())));
}

Tensor decodeElements(DataType type, const Dims& dims, const SharedBytes& raw) {
  const DataTypeFacts& facts = factsOf(type);
  const Held held = heldTypeOf(type);
  const int64_t count = elementCount(dims);
  const int64_t needed = ceilDivide(count * facts.bits, 8);
  require(raw.size() == needed, "it holds {} bytes, but {} of shape {} takes {}", raw.size(), facts.name,
          toString(dims), needed);
  if (!isNarrow(type) && held != Held::Bool) return {held, dims, raw};

  const int64_t patterns = int64_t{1} << facts.bits;
  const auto decode = [&](int64_t bits) {
    if (facts.narrowFloat) return Number{.real = facts.narrowFloat->decode(bits)};
    return wrappedTo(held, !isUnsigned(held) && bits >= patterns / 2 ? bits - patterns : bits);
  };
  // With more elements than patterns, each pattern is decoded once.
  std::vector<Number> table(count > patterns ? patterns : 0);
  for (int64_t bits = 0; bits < std::ssize(table); ++bits) table[bits] = decode(bits);
  return generateTensor(held, dims, [&, bytes = raw.view().data()](int64_t index) {
    const int64_t word = facts.bits == 16 ? readNative<uint16_t>(bytes, index)
                                          : static_cast<int>(bytes[index * facts.bits / 8]) >> (index * facts.bits % 8);
    const int64_t bits = word & (patterns - 1);
    return table.empty() ? decode(bits) : table[bits];
  });
}

Bytes encodeElements(DataType type, const Tensor& values) {
  if (!isNarrow(type)) return {values.bytes().begin(), values.bytes().end()};
  const DataTypeFacts& facts = factsOf(type);
  Bytes raw(ceilDivide(values.count() * facts.bits, 8));
  for (int64_t index = 0; index < values.count(); ++index) {
    const int64_t bits = facts.narrowFloat ? facts.narrowFloat->encode(values.real(index))
                                           : values.integer(index) & ((1 << facts.bits) - 1);
    if (facts.bits == 16) writeElement(raw.data(), Held::UInt16, index, {.integer = bits});
    if (facts.bits < 16) raw[index * facts.bits / 8] |= static_cast<std::byte>(bits << (index * facts.bits % 8));
  }
  return raw;
}

Tensor convertData(const Tensor& data, DataType type) {
  const ElementType held = heldTypeOf(type);
  if (isFloat(held)) {
    const Tensor converted = data.converted(held);
    return isNarrow(type) ? decodeElements(type, data.dims(), encodeElements(type, converted)) : converted;
  }
  const Interval range = rangeOf(type);
  if (isInteger(data.type()) && Interval::of(data.type()).within(range)) return data.converted(held);
  for (int64_t index = 0; index < data.count(); ++index) {
    const double real = data.real(index);
    const bool whole = real == std::trunc(real) && std::abs(real) < 0x1p65;
    const Wide exact =
        isInteger(data.type()) ? wideOf(data.at(index), data.type()) : static_cast<Wide>(whole ? real : 0);
    require(whole && exact >= range.low && exact <= range.high,
            "element {} is {}, which {} cannot hold; save the data as {}", index, real, nameOf(type), nameOf(type));
  }
  return data.converted(held);
}

}  // namespace onnx2rv::ir
