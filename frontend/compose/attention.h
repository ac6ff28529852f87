// The steps of attention, which ONNX's operators and ONNX Runtime's share.
// Queries, keys and values are [batch, heads, positions, features], and scores are [batch, heads, queries, keys].
#pragma once

#include "frontend/compose/tensors.h"

namespace onnx2rv::frontend {

/// The score of a key that a query may not see. It is finite, so that a query which sees none weighs all alike.
constexpr double kHiddenScore = -3e38;

/// [batch, positions, heads * features] seen as [batch, positions, heads, features].
Value withHeadAxis(const Value& packed, int64_t heads);
/// These split the heads out of [batch, positions, heads * features], and join them again.
Value splitHeads(Builder& builder, const Value& packed, int64_t heads);
Value mergeHeads(Builder& builder, const Value& value);

/// Puts the cached positions, if there are any, before the new ones.
Value withPast(Builder& builder, const Value& past, const Value& current);

/// A `scale` of 0 stands for 1 / sqrt(features).
Value scaledQueries(Builder& builder, const Value& queries, double scale);
/// Neighbouring heads of queries share one of keys, where there are fewer of those.
Value attentionScores(Builder& builder, const Value& queries, const Value& keys, double scale);
/// A mask whose last axis has a run-time length of its own, which the run must find to be the number of keys.
Value withKeysOf(Builder& builder, const Value& mask, const Value& scores);
/// The softmax of `maskedScore` over the keys. Masking inside it means that minus infinity is never stored.
Value attentionWeights(Builder& builder, const Shape& shape, const Formula& maskedScore);
Value weightedValues(Builder& builder, const Value& weights, const Value& values);

/// The row of a table for each of [batch, positions] indices. One that is out of range fails the run.
Value rowsAt(Builder& builder, const Value& table, const Value& indices);

/// Turns pairs of the leading features of `x`, which has four axes, by angles whose `cosines` and `sines` broadcast
/// over the first three. A pair is two neighbours if `interleaved`, and otherwise has one feature in each half.
Value rotatedPairs(Builder& builder, const Value& x, const Value& cosines, const Value& sines, bool interleaved);

}  // namespace onnx2rv::frontend
