#include "ir/tensor.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <bit>

#include "support/algorithms.h"
#include "support/error.h"

namespace onnx2rv::ir {

static_assert(std::endian::native == std::endian::little, "tensors are copied to and from RISC-V byte for byte");

int64_t elementCount(std::span<const int64_t> dims) {
  constexpr size_t kMostAxes = 64;
  require(dims.size() <= kMostAxes, "a shape has {} axes, and a tensor may have {}", dims.size(), kMostAxes);
  int64_t count = 1;
  for (const int64_t extent : dims) {
    if (extent < 0) fail("the shape [{}] has a negative extent", fmt::join(dims, ", "));
    if (extent > kMostElements || count * std::max<int64_t>(extent, 1) > kMostElements) {
      fail("the shape [{}] has more than the {} elements that a tensor may hold", fmt::join(dims, ", "), kMostElements);
    }
    count *= std::max<int64_t>(extent, 1);
  }
  return contains(dims, 0) ? 0 : count;
}

Dims stridesOf(const Dims& dims) {
  Dims strides(dims.size(), 1);
  for (size_t axis = dims.size(); axis > 1; --axis) strides[axis - 2] = strides[axis - 1] * dims[axis - 1];
  return strides;
}

std::string toString(const Dims& dims) { return fmt::format("[{}]", fmt::join(dims, ", ")); }

Number readElement(const std::byte* elements, ElementType type, int64_t index) {
  return withNativeType(type, [&]<class Native>(Native) -> Number {
    const auto element = readNative<Native>(elements, index);
    if constexpr (std::is_floating_point_v<Native>) return {.real = element};
    return {.integer = type == ElementType::Bool ? element != 0 : static_cast<int64_t>(element)};
  });
}

void writeElement(std::byte* elements, ElementType type, int64_t index, Number value) {
  withNativeType(type, [&]<class Native>(Native) {
    writeNative(
        elements, index,
        std::is_floating_point_v<Native> ? static_cast<Native>(value.real) : static_cast<Native>(value.integer));
  });
}

Tensor::Tensor(ElementType type, Dims dims, SharedBytes bytes)
    : type_(type), dims_(std::move(dims)), bytes_(std::move(bytes)) {
  ensure(bytes_.size() == elementCount(dims_) * bytesOf(type), "a tensor's bytes do not match its shape");
}

Tensor::Tensor(ElementType type, Dims dims, Bytes bytes)
    : Tensor(type, std::move(dims), SharedBytes::owning(std::move(bytes))) {}

Tensor Tensor::ofReals(ElementType type, Dims dims, const std::vector<double>& values) {
  ensure(std::ssize(values) == elementCount(dims), "a tensor's values do not match its shape");
  return generateTensor(type, std::move(dims),
                        [&](int64_t index) { return convert({.real = values[index]}, ElementType::Float64, type); });
}

Tensor Tensor::ofIntegers(ElementType type, Dims dims, const std::vector<int64_t>& values) {
  ensure(std::ssize(values) == elementCount(dims), "a tensor's values do not match its shape");
  return generateTensor(type, std::move(dims),
                        [&](int64_t index) { return convert({.integer = values[index]}, ElementType::Int64, type); });
}

std::vector<double> Tensor::reals() const {
  std::vector<double> values(count());
  for (int64_t index = 0; index < std::ssize(values); ++index) values[index] = real(index);
  return values;
}

std::vector<int64_t> Tensor::integers() const {
  std::vector<int64_t> values(count());
  for (int64_t index = 0; index < std::ssize(values); ++index) values[index] = integer(index);
  return values;
}

Tensor Tensor::reshaped(Dims dims) const {
  ensure(elementCount(dims) == count(), "a reshape changes the number of elements");
  Tensor view = *this;
  view.dims_ = std::move(dims);
  return view;
}

Tensor Tensor::converted(ElementType type) const {
  if (type == type_) return *this;
  return generateTensor(type, dims_, [&](int64_t index) { return convert(at(index), type_, type); });
}

}  // namespace onnx2rv::ir
