// What the models of ai.onnx.ml share: rows of features go in, and [rows, classes or targets] scores come out.
// Where ONNX leaves the meaning open it is ONNX Runtime's, which the converters are written against.
#pragma once

#include "frontend/compose/tensors.h"

namespace onnx2rv::frontend {

constexpr const char* kClassicalDomain = "ai.onnx.ml";

/// The node's input as [rows, features].
Value featureRows(const Node& node, size_t index = 0);

/// The values are TreeEnsemble's own numbers.
enum class PostTransform : uint8_t { None, Softmax, Logistic, SoftmaxZero, Probit };
PostTransform readPostTransform(Node& node);
/// A single score is transformed only by the probit.
Value transformedScores(Node& node, const Value& scores, PostTransform transform);

/// The scores of two classes from that of the second: 1 - score for a probability, and -score for a margin.
enum class ScoreKind : uint8_t { Probability, Margin };
Value withFirstClass(Builder& builder, const Value& score, ScoreKind kind);

/// The labels in `integersAttribute`, or for classlabels_strings the classes' positions.
Value readClassLabels(Node& node, std::string_view integersAttribute);
/// Returns, for each row, the label with the highest score. The first one wins a tie.
Value labelsOfHighest(Builder& builder, const Value& labels, const Value& scores);
/// Returns, for each row, the second label where column `column` of the scores exceeds `threshold`, and otherwise the
/// first.
Value labelsByThreshold(Builder& builder, const Value& labels, const Value& scores, int64_t column, double threshold);

}  // namespace onnx2rv::frontend
