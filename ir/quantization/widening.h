// Finds the cheapest formats with which the outputs stay within their limit.
#pragma once

#include "ir/quantization/judge.h"

namespace onnx2rv::ir {

/// One thing that can be widened by itself: a tensor, a layer's weights or a table. It has a cost for each of its
/// levels, from the narrowest to float32, which adds no error.
using LevelCosts = std::vector<double>;
/// This has a level for each such thing.
using Levels = std::vector<size_t>;

struct WideningTrials {
  /// Returns the errors with one thing at a level, and all else in floats.
  std::function<PartErrors(size_t thing, size_t level, std::span<const size_t> samples)> alone;
  /// Returns the errors of all the samples.
  std::function<PartErrors(const Levels&)> together;
  /// This is about how many products one sample takes, with its nests counted in.
  double sampleWork;
};

struct Widened {
  Levels levels;
  /// This was measured on all the samples, and is that of the worst part.
  double error = 0;
  size_t part = 0;
};

/// Starts from the narrowest levels. The result is within `maxError` unless nothing is left to widen.
Widened widen(const std::vector<LevelCosts>& things, const Judge& judge, const WideningTrials& trials, double maxError,
              const Listener& listener);

}  // namespace onnx2rv::ir
