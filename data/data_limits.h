// What a data file may ask of the readers. Each limit is checked before the memory is allocated.
#pragma once

#include <cstdint>

namespace onnx2rv::data {

constexpr int64_t kMebibyte = int64_t{1} << 20;

/// This limits an array's file, and a folder's samples once they are joined.
constexpr int64_t kMostArrayBytes = 1024 * kMebibyte;
/// This limits a text, an image or a sound, and what one image or sound becomes.
constexpr int64_t kMostMediaBytes = 128 * kMebibyte;
/// The arrays of a .npz may inflate to the larger of these: so many bytes, or so many times the file.
constexpr int64_t kMostInflatedBytes = 256 * kMebibyte;
constexpr int64_t kMostInflation = 4;
constexpr int64_t kMostArrays = 4096;
constexpr int64_t kMostAxes = 32;
constexpr int64_t kMostColumns = int64_t{1} << 22;
constexpr int64_t kMostPixels = int64_t{1} << 26;
constexpr int64_t kMostImageSide = 65535;
/// Each scan of a progressive JPEG visits the whole image; encoders write about ten.
constexpr int kMostJpegScans = 32;
constexpr int64_t kMostFolderEntries = 100'000;

}  // namespace onnx2rv::data
