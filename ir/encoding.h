// How memory holds the numbers of a value: in which type, and with which scales and zero points.
//
//   number = (stored - zero point) * scale
//
// A float value may be stored as integers: the int8 weights of a quantised file, or a Q16.16 tensor in the arena. An
// integer value with a scale is one that the model has quantised. Instructions see its integers, and the scale says
// what they stand for.
#pragma once

#include <vector>

#include "ir/data_type.h"

namespace onnx2rv::ir {

struct Encoding {
  DataType storage;
  /// There are none where the stored elements are the numbers themselves, and otherwise one for each block.
  std::vector<double> scales{};
  /// There is one for each scale.
  std::vector<int64_t> zeroPoints{};
  /// With several scales, the elements are seen in the shape `dims` and cut into blocks of the shape `block`. The
  /// scales follow the blocks in row-major order. A reshape changes neither, since it moves no element.
  Dims dims{};
  Dims block{};

  static Encoding plain(ElementType type) { return {dataTypeOf(type)}; }
  static Encoding perTensor(DataType storage, double scale, int64_t zeroPoint = 0) {
    return {storage, {scale}, {zeroPoint}};
  }

  bool isScaled() const { return !scales.empty(); }
  /// These two are for an encoding with at most one scale.
  double scale() const { return isScaled() ? scales[0] : 1; }
  int64_t zeroPoint() const { return isScaled() ? zeroPoints[0] : 0; }
  /// Returns the type that holds one stored element, which is wider than a storage such as int4.
  ElementType heldType() const { return heldTypeOf(storage); }
  /// Returns how many blocks lie along each axis of `dims`.
  Dims blockCounts() const;
  /// Returns the same scales for the same elements, with the largest blocks and the fewest axes.
  Encoding simplified() const;

  bool operator==(const Encoding&) const = default;
};

/// Tells the block of one element after another, without a division for each.
class BlockCursor {
 public:
  explicit BlockCursor(const Encoding& encoding);

  /// Returns the position of the next element's scale and zero point.
  size_t next();

 private:
  struct Axis {
    int64_t extent;
    int64_t block;
    int64_t stride;
    int64_t index = 0;
    int64_t indexInBlock = 0;
  };

  /// The innermost axis comes first.
  std::vector<Axis> axes_;
  int64_t position_ = 0;
};

/// Returns the float32 numbers that the stored elements of a scaled encoding stand for.
Tensor decode(const Tensor& stored, const Encoding& encoding);

}  // namespace onnx2rv::ir
