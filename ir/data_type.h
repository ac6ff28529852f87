// The types in which files store elements. One that RISC-V does not compute in, such as float16 or int4, is held in a
// wider ElementType with the same values.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "ir/tensor.h"

namespace onnx2rv::ir {

/// The numbers are those that ONNX gives the types.
enum class DataType : int32_t {
  Undefined = 0,
  Float32,
  UInt8,
  Int8,
  UInt16,
  Int16,
  Int32,
  Int64,
  String,
  Bool,
  Float16,
  Float64,
  UInt32,
  UInt64,
  Complex64,
  Complex128,
  BFloat16,
  Float8E4M3FN,
  Float8E4M3FNUZ,
  Float8E5M2,
  Float8E5M2FNUZ,
  UInt4,
  Int4,
  Float4E2M1,
  Float8E8M0,
  UInt2,
  Int2,
};

/// The layout of a float that is narrower than float32.
struct NarrowFloat {
  /// What the patterns that are no finite number stand for.
  enum class Specials : uint8_t {
    Ieee,            // the top exponent holds the infinities and the NaNs
    NanIsAllOnes,    // no infinity
    NanIsMinusZero,  // no infinity
    None,
  };

  int exponentBits;
  int mantissaBits;
  int bias;
  Specials specials;

  /// Float8E8M0 alone has no sign, no zero and no subnormals.
  bool isExponentOnly() const { return mantissaBits == 0; }
  double largest() const;
  double smallestNormal() const;
  double decode(uint32_t bits) const;
  /// Rounds to nearest even. What is too large becomes infinity, or else NaN, or else the largest number.
  uint32_t encode(double value) const;
};

struct DataTypeFacts {
  DataType type;
  /// NumPy's, or that of its ml_dtypes package.
  std::string_view name;
  int bits;
  /// This is empty for strings and complex numbers, which cannot be compiled.
  std::optional<ElementType> held;
  std::optional<NarrowFloat> narrowFloat{};
};

/// Fails on a number that ONNX does not define.
const DataTypeFacts& factsOf(DataType type);
inline std::string_view nameOf(DataType type) { return factsOf(type).name; }
std::optional<DataType> dataTypeNamed(std::string_view name);
/// Fails on a type that cannot be compiled.
ElementType heldTypeOf(DataType type);
DataType dataTypeOf(ElementType type);
/// Whether it is held in a wider type.
bool isNarrow(DataType type);
/// Returns the range of an integer type.
Interval rangeOf(DataType type);

/// These convert between ONNX's raw, packed, little-endian elements and a tensor of the held type.
Tensor decodeElements(DataType type, const Dims& dims, std::span<const std::byte> raw);
/// Shares `raw` where the elements are held as they are stored.
Tensor decodeElements(DataType type, const Dims& dims, const SharedBytes& raw);
Bytes encodeElements(DataType type, const Tensor& values);

/// Returns `data` as a tensor of `type` holds it. It fails rather than change a whole number or cut off a fraction.
Tensor convertData(const Tensor& data, DataType type);

/// A tensor with the type that its file or its model gives it.
struct TypedTensor {
  DataType type;
  Tensor values;
};

}  // namespace onnx2rv::ir
