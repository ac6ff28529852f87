// An ensemble of decision trees, walked through constant tables: the code does not grow with the forest.
#pragma once

#include "frontend/compose/tensors.h"

namespace onnx2rv::frontend {

struct Forest {
  /// Test and Aggregate have TreeEnsemble's own numbers.
  enum class Test : uint8_t { LessEqual, Less, GreaterEqual, Greater, Equal, NotEqual };
  enum class Aggregate : uint8_t { Average, Sum, Min, Max };

  /// A position in `leaves` or in `splits`.
  struct Place {
    bool isLeaf;
    int64_t index;
  };
  struct Split {
    int64_t feature;
    Test test;
    double threshold;
    /// Whether a NaN passes the test.
    bool missingPasses;
    Place passed;
    Place failed;
  };
  struct Vote {
    int64_t target;
    double weight;
  };

  int64_t targets = 0;
  std::vector<Place> roots{};
  std::vector<Split> splits{};
  std::vector<std::vector<Vote>> leaves{};
};

/// The [rows, targets] aggregate of the votes in the leaves that each row of `features` reaches; 0 without a vote.
/// It is float64 for such features, and otherwise float32. A forest that is malformed is refused.
Value forestScores(Builder& builder, const Forest& forest, const Value& features, Forest::Aggregate aggregate);

}  // namespace onnx2rv::frontend
