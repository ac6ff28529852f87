// A tensor whose values are known: a weight, a folded constant, or the data of a run.
#pragma once

#include <cstring>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "ir/number.h"
#include "support/bytes.h"
#include "support/os/memory.h"

namespace onnx2rv::ir {

using Dims = std::vector<int64_t>;

/// Elements are addressed with 32-bit indices.
constexpr int64_t kMostElements = 0x7fffffff;

/// Fails on a negative extent, and on more than kMostElements.
int64_t elementCount(std::span<const int64_t> dims);
/// Row-major, in elements.
Dims stridesOf(const Dims& dims);
/// Returns a text such as "[1, 3, 224, 224]".
std::string toString(const Dims& dims);

/// Elements as a C++ type, for loops over many of them. They need not be aligned.
template <class Native>
Native readNative(const std::byte* elements, int64_t index) {
  Native element{};
  std::memcpy(&element, elements + index * sizeof element, sizeof element);
  return element;
}
template <class Native>
void writeNative(std::byte* elements, int64_t index, Native element) {
  std::memcpy(elements + index * sizeof element, &element, sizeof element);
}

/// Calls `visit` with a zero of the C++ type that holds such an element.
template <class Visitor>
auto withNativeType(ElementType type, Visitor visit) {
  switch (type) {
    case ElementType::Int8: return visit(int8_t{});
    case ElementType::Int16: return visit(int16_t{});
    case ElementType::UInt16: return visit(uint16_t{});
    case ElementType::Int32: return visit(int32_t{});
    case ElementType::UInt32: return visit(uint32_t{});
    case ElementType::Int64: return visit(int64_t{});
    case ElementType::UInt64: return visit(uint64_t{});
    case ElementType::Float32: return visit(float{});
    case ElementType::Float64: return visit(double{});
    default: return visit(uint8_t{});
  }
}

Number readElement(const std::byte* elements, ElementType type, int64_t index);
void writeElement(std::byte* elements, ElementType type, int64_t index, Number value);

/// Immutable, row-major and little-endian. Copies share the bytes.
class Tensor {
 public:
  Tensor(ElementType type, Dims dims, SharedBytes bytes);
  Tensor(ElementType type, Dims dims, Bytes bytes);
  static Tensor ofReals(ElementType type, Dims dims, const std::vector<double>& values);
  static Tensor ofIntegers(ElementType type, Dims dims, const std::vector<int64_t>& values);

  ElementType type() const { return type_; }
  const Dims& dims() const { return dims_; }
  int64_t count() const { return bytes_.size() / bytesOf(type_); }
  std::span<const std::byte> bytes() const { return bytes_.view(); }
  const SharedBytes& sharedBytes() const { return bytes_; }

  Number at(int64_t index) const { return readElement(bytes().data(), type_, index); }
  double real(int64_t index) const {
    return type_ == ElementType::Float32 ? readNative<float>(bytes().data(), index) : realOf(at(index), type_);
  }
  int64_t integer(int64_t index) const { return convert(at(index), type_, ElementType::Int64).integer; }
  std::vector<double> reals() const;
  std::vector<int64_t> integers() const;

  Tensor reshaped(Dims dims) const;
  Tensor converted(ElementType type) const;

 private:
  ElementType type_;
  Dims dims_;
  SharedBytes bytes_;
};

/// Makes a tensor from a function of the flat index that returns a Number of the given type.
template <class Generator>
Tensor generateTensor(ElementType type, Dims dims, Generator element) {
  const int64_t count = elementCount(dims);
  Bytes bytes = zeroedBytes(count * bytesOf(type));
  for (int64_t index = 0; index < count; ++index) {
    const Number number = element(index);
    type == ElementType::Float32 ? writeNative(bytes.data(), index, static_cast<float>(number.real))
                                 : writeElement(bytes.data(), type, index, number);
  }
  return {type, std::move(dims), std::move(bytes)};
}

}  // namespace onnx2rv::ir
