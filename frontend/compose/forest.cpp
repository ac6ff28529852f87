#include "frontend/compose/forest.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "frontend/compose/tables.h"

namespace onnx2rv::frontend {
namespace {

using Aggregate = Forest::Aggregate;
using Split = Forest::Split;
using Test = Forest::Test;

/// The tables number the splits first, and the leaves after them.
int64_t numberOf(const Forest& forest, const Forest::Place& place) {
  const int64_t count = place.isLeaf ? std::ssize(forest.leaves) : std::ssize(forest.splits);
  require(place.index >= 0 && place.index < count, "a tree leads to {} {}, but there are {}",
          place.isLeaf ? "leaf" : "node", place.index, count);
  return place.isLeaf ? std::ssize(forest.splits) + place.index : place.index;
}

struct Subtree {
  static constexpr int64_t kNone = -1;
  static constexpr int64_t kSeveral = -2;

  int64_t depth = 0;
  /// The one target that its leaves vote for, or one of the above.
  int64_t target = kNone;

  void addTarget(int64_t other) {
    if (other != kNone) target = target == kNone || target == other ? other : kSeveral;
  }
};

/// What lies below each root. It works upwards from the leaves, as a tree may be too deep for recursion.
std::vector<Subtree> surveyTrees(const Forest& forest) {
  const int64_t splits = std::ssize(forest.splits);
  std::vector<Subtree> subtrees(forest.splits.size() + forest.leaves.size());
  std::vector<std::vector<int64_t>> parents(subtrees.size());
  for (int64_t index = 0; index < splits; ++index) {
    parents[numberOf(forest, forest.splits[index].passed)].push_back(index);
    parents[numberOf(forest, forest.splits[index].failed)].push_back(index);
  }
  std::vector<int64_t> finished = axisRange(splits, std::ssize(subtrees));
  for (const int64_t leaf : finished) {
    for (const Forest::Vote& vote : forest.leaves[leaf - splits]) {
      require(vote.target >= 0 && vote.target < forest.targets, "a leaf votes for class or target {}, but there are {}",
              vote.target, forest.targets);
      subtrees[leaf].addTarget(vote.target);
    }
  }
  std::vector<int> childrenLeft(splits, 2);
  for (size_t next = 0; next < finished.size(); ++next) {
    const int64_t child = finished[next];
    for (const int64_t parent : parents[child]) {
      subtrees[parent].depth = std::max(subtrees[parent].depth, subtrees[child].depth + 1);
      subtrees[parent].addTarget(subtrees[child].target);
      if (--childrenLeft[parent] == 0) finished.push_back(parent);
    }
  }
  require(finished.size() == subtrees.size(), "the nodes of a tree form a cycle");
  std::vector<Subtree> trees;
  trees.reserve(forest.roots.size());
  for (const Forest::Place& root : forest.roots) trees.push_back(subtrees[numberOf(forest, root)]);
  return trees;
}

/// This serves both numbers and expressions.
template <class Operand>
auto outcomeOf(Test test, const Operand& x, const Operand& threshold) {
  switch (test) {
    case Test::LessEqual: return x <= threshold;
    case Test::Less: return x < threshold;
    case Test::GreaterEqual: return x >= threshold;
    case Test::Greater: return x > threshold;
    default: break;
  }
  if constexpr (std::is_same_v<Operand, Expr>) {
    return test == Test::Equal ? equal(x, threshold) : notEqual(x, threshold);
  } else {
    return (x == threshold) == (test == Test::Equal);
  }
}

/// Returns one field of the split whose number is `split`.
Expr fieldOf(const Forest& forest, const Expr& split, const std::function<int64_t(const Split&)>& field) {
  std::vector<int64_t> column;
  column.reserve(forest.splits.size());
  for (const Split& each : forest.splits) column.push_back(field(each));
  return indexIn(integerTable(column), {split});
}

/// Whether `x` passes the test of a split. A field that is the same in all splits costs neither table nor code.
Expr passesSplit(const Forest& forest, const Expr& split, const Expr& x) {
  std::vector<double> thresholds;
  std::set<Test> tests;
  for (const Split& each : forest.splits) {
    thresholds.push_back(each.threshold);
    tests.insert(each.test);
  }
  const Expr threshold = realTable(thresholds, x.type())({split});
  const Expr ownTest = fieldOf(forest, split, [](const Split& each) { return static_cast<int64_t>(each.test); });
  Expr passes;
  for (const Test test : tests) {
    const Expr outcome = outcomeOf(test, x, threshold);
    passes = passes ? select(equal(ownTest, static_cast<int>(test)), outcome, passes) : outcome;
  }
  return passes | ((fieldOf(forest, split, &Split::missingPasses) > 0) & notEqual(x, x));
}

/// The [rows, trees] numbers of the leaves reached. Each tree takes as many steps as it is deep.
Value walkTrees(Builder& builder, const Forest& forest, const std::vector<Subtree>& trees, const Value& features,
                ElementType type) {
  std::vector<int64_t> roots;
  std::vector<int64_t> treeOfStep;
  for (int64_t tree = 0; tree < std::ssize(trees); ++tree) {
    roots.push_back(numberOf(forest, forest.roots[tree]));
    treeOfStep.insert(treeOfStep.end(), trees[tree].depth, tree);
  }
  std::vector<int64_t> children;
  for (const Split& split : forest.splits) {
    require(split.feature >= 0 && split.feature < features.dim(1), "a tree tests feature {}, but the input has {}",
            split.feature, features.dim(1));
    children.push_back(numberOf(forest, split.failed));
    children.push_back(numberOf(forest, split.passed));
  }
  const Extent rows = features.shape()[0];
  const int64_t splits = std::ssize(forest.splits);
  const Value start =
      builder.map({rows, std::ssize(trees)}, [&](const Indices& at) { return indexIn(integerTable(roots), {at[1]}); });
  return builder.update(start, {rows, std::ssize(treeOfStep)}, [&](const Indices& iteration, const Value& current) {
    const Indices at{iteration[0], indexIn(integerTable(treeOfStep), {iteration[1]})};
    const Expr here = current(at);
    const Expr split = clamp(here, 0, splits - 1);
    const Expr x = cast(features({iteration[0], fieldOf(forest, split, &Split::feature)}), type);
    const Expr side = cast(passesSplit(forest, split, x), ElementType::Int32);
    return Assignment{at, select(here < splits, indexIn(integerTable(children), {split * 2 + side}), here)};
  });
}

/// The leaves' votes, as [leaves, columns].
struct Ballots {
  Value weights;
  /// This is true where there is a vote at all. Only Min and Max ask.
  Value present;
};

Ballots ballotsOf(const Forest& forest, int64_t columns, Aggregate aggregate, ElementType type) {
  const Dims dims{std::ssize(forest.leaves), columns};
  std::vector<double> weights(elementCount(dims));
  std::vector<int64_t> present(weights.size());
  for (int64_t leaf = 0; leaf < dims[0]; ++leaf) {
    for (const auto& [target, weight] : forest.leaves[leaf]) {
      const int64_t cell = leaf * columns + (columns == 1 ? 0 : target);
      const double before = weights[cell];
      weights[cell] = present[cell] == 0            ? weight
                      : aggregate == Aggregate::Min ? std::min(before, weight)
                      : aggregate == Aggregate::Max ? std::max(before, weight)
                                                    : before + weight;
      present[cell] = 1;
    }
  }
  return {Value(Tensor::ofReals(type, dims, weights)), Value(Tensor::ofIntegers(ElementType::Bool, dims, present))};
}

/// [targets, most voters]: the trees that vote for each target, padded with the number of trees.
Value votersOf(Builder& builder, const std::vector<Subtree>& trees, int64_t targets) {
  std::vector<std::vector<int64_t>> voters(targets);
  for (int64_t tree = 0; tree < std::ssize(trees); ++tree) {
    if (trees[tree].target != Subtree::kNone) voters[trees[tree].target].push_back(tree);
  }
  const int64_t most = std::ssize(*std::ranges::max_element(voters, {}, &std::vector<int64_t>::size));
  reserveTable(builder, targets * most);
  std::vector<int64_t> table(elementCount(Dims{targets, most}), std::ssize(trees));
  for (int64_t target = 0; target < targets; ++target) std::ranges::copy(voters[target], table.begin() + target * most);
  return reshaped(integerTable(table), {targets, most});
}

}  // namespace

Value forestScores(Builder& builder, const Forest& forest, const Value& features, Aggregate aggregate) {
  constexpr int64_t kMostTargets = 1 << 20;
  require(forest.targets > 0 && forest.targets <= kMostTargets, "there must be 1 to {} classes or targets, not {}",
          kMostTargets, forest.targets);
  require(!forest.roots.empty(), "there are no trees");
  const ElementType type = features.type() == ElementType::Float64 ? ElementType::Float64 : ElementType::Float32;
  const std::vector<Subtree> trees = surveyTrees(forest);
  const int64_t count = std::ssize(trees);
  const Value reached = walkTrees(builder, forest, trees, features, type);

  // Boosting grows each tree for one target, so a leaf needs one weight and a target only its own trees.
  const bool shared = std::ranges::find(trees, Subtree::kSeveral, &Subtree::target) != trees.end();
  reserveTable(builder, forest.targets * (shared ? std::ssize(forest.leaves) : 1));
  const Value voters = shared ? Value() : votersOf(builder, trees, forest.targets);
  const Ballots ballots = ballotsOf(forest, shared ? forest.targets : 1, aggregate, type);
  return builder.map({features.shape()[0], forest.targets}, [&](const Indices& at) {
    const auto combined = [&](Op reduction, const Value& table, double otherwise) {
      return reduce(reduction, shared ? count : voters.dim(1), [&](const Expr& iteration) {
        const Expr tree = shared ? iteration : indexIn(voters, {at[1], iteration});
        const Expr leaf = reached({at[0], min(tree, count - 1)}) - std::ssize(forest.splits);
        const Indices cell{leaf, shared ? at[1] : 0};
        const Expr counts = reduction == Op::Sum ? tree < count : (tree < count) & ballots.present(cell);
        return select(counts, table(cell), literal(table.type(), otherwise));
      });
    };
    if (aggregate == Aggregate::Sum) return combined(Op::Sum, ballots.weights, 0);
    if (aggregate == Aggregate::Average) return combined(Op::Sum, ballots.weights, 0) / count;
    const Expr extreme = aggregate == Aggregate::Min ? combined(Op::Minimum, ballots.weights, INFINITY)
                                                     : combined(Op::Maximum, ballots.weights, -INFINITY);
    return select(combined(Op::Maximum, ballots.present, 0), extreme, 0);
  });
}

}  // namespace onnx2rv::frontend
