// ai.onnx.ml: tree ensembles.
#include <cmath>
#include <set>

#include "frontend/compose/forest.h"
#include "frontend/compose/predictions.h"
#include "frontend/compose/tables.h"
#include "frontend/operators/families.h"
#include "support/algorithms.h"
#include "support/text.h"

namespace onnx2rv::frontend {
namespace {

/// A list that runs parallel to another one of `count` items.
template <class Item>
std::vector<Item> ofLength(std::vector<Item> items, size_t count, std::string_view name) {
  require(items.size() == count, "{} has {} elements where {} are needed", name, items.size(), count);
  return items;
}

std::vector<int64_t> integerColumn(Node& node, const std::string& name, size_t count) {
  return ofLength(node.integers(name), count, name);
}

/// Since opset 3 a list of floats may come as a tensor instead, to keep double precision.
std::vector<double> realsOrTensor(Node& node, const std::string& name) {
  const std::string tensorName = name + "_as_tensor";
  return node.has(tensorName) ? node.tensor(tensorName).values.reals() : node.reals(name);
}

std::vector<int64_t> missingTracks(Node& node, size_t count) {
  const std::vector<int64_t> tracks = node.integers("nodes_missing_value_tracks_true");
  return tracks.empty() ? std::vector<int64_t>(count) : ofLength(tracks, count, "nodes_missing_value_tracks_true");
}

Forest::Test testNamed(const std::string& mode) {
  static const std::vector<std::string> kModes{"BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE",
                                               "BRANCH_GT",  "BRANCH_EQ", "BRANCH_NEQ"};
  require(contains(kModes, mode), "\"{}\" is not a mode of a tree's node", printable(mode));
  return static_cast<Forest::Test>(std::ranges::find(kModes, mode) - kModes.begin());
}

/// Reads the forest of a classifier or a regressor, where a node goes by its tree's number and one of its own.
class NumberedForestReader {
 public:
  explicit NumberedForestReader(Node& node)
      : node_(node),
        modes_(node.texts("nodes_modes")),
        trees_(integerColumn(node, "nodes_treeids", modes_.size())),
        numbers_(integerColumn(node, "nodes_nodeids", modes_.size())) {}

  /// `prefix` begins the names of the attributes that hold the votes.
  Forest read(const std::string& prefix, int64_t targets) && {
    node_.ignore("nodes_hitrates");
    node_.ignore("nodes_hitrates_as_tensor");
    forest_.targets = targets;
    placeNodes();
    readSplits();
    readVotes(prefix);
    return std::move(forest_);
  }

 private:
  using Name = std::pair<int64_t, int64_t>;

  void placeNodes() {
    int64_t splits = 0;
    for (size_t index = 0; index < modes_.size(); ++index) {
      const bool isLeaf = modes_[index] == "LEAF";
      const Forest::Place place{isLeaf, isLeaf ? std::ssize(forest_.leaves) : splits++};
      require(places_.try_emplace({trees_[index], numbers_[index]}, place).second, "tree {} has two nodes numbered {}",
              trees_[index], numbers_[index]);
      if (isLeaf) forest_.leaves.emplace_back();
    }
  }

  Forest::Place placeOf(int64_t tree, int64_t number) const {
    const auto found = places_.find({tree, number});
    require(found != places_.end(), "tree {} has no node {}", tree, number);
    return found->second;
  }

  void readSplits() {
    const size_t count = modes_.size();
    const std::vector<int64_t> features = integerColumn(node_, "nodes_featureids", count);
    const std::vector<double> thresholds = ofLength(realsOrTensor(node_, "nodes_values"), count, "nodes_values");
    const std::vector<int64_t> missing = missingTracks(node_, count);
    const std::vector<int64_t> passed = integerColumn(node_, "nodes_truenodeids", count);
    const std::vector<int64_t> failed = integerColumn(node_, "nodes_falsenodeids", count);
    std::set<Name> children;
    for (size_t index = 0; index < count; ++index) {
      if (modes_[index] == "LEAF") continue;
      const int64_t tree = trees_[index];
      forest_.splits.push_back({features[index], testNamed(modes_[index]), thresholds[index], missing[index] != 0,
                                placeOf(tree, passed[index]), placeOf(tree, failed[index])});
      children.insert({{tree, passed[index]}, {tree, failed[index]}});
    }
    // A tree's root is its first node that no other leads to.
    std::set<int64_t> rooted;
    for (size_t index = 0; index < count; ++index) {
      if (children.contains({trees_[index], numbers_[index]}) || !rooted.insert(trees_[index]).second) continue;
      forest_.roots.push_back(placeOf(trees_[index], numbers_[index]));
    }
  }

  void readVotes(const std::string& prefix) {
    const std::vector<double> weights = realsOrTensor(node_, prefix + "_weights");
    const std::vector<int64_t> targets = integerColumn(node_, prefix + "_ids", weights.size());
    const std::vector<int64_t> trees = integerColumn(node_, prefix + "_treeids", weights.size());
    const std::vector<int64_t> numbers = integerColumn(node_, prefix + "_nodeids", weights.size());
    for (size_t index = 0; index < weights.size(); ++index) {
      // Old converters gave weights to inner nodes too, where no walk ends.
      const Forest::Place place = placeOf(trees[index], numbers[index]);
      if (place.isLeaf) forest_.leaves[place.index].push_back({targets[index], weights[index]});
    }
  }

  Node& node_;
  std::vector<std::string> modes_;
  std::vector<int64_t> trees_;
  std::vector<int64_t> numbers_;
  std::map<Name, Forest::Place> places_;
  Forest forest_;
};

/// The forest's scores plus `bases`, which has a number for each target or none, as float32.
Value basedScores(Node& node, const Forest& forest, Forest::Aggregate aggregate, const std::vector<double>& bases) {
  const Value scores = forestScores(node.builder(), forest, featureRows(node), aggregate);
  const Value offsets =
      realTable(bases.empty() ? std::vector<double>(forest.targets) : ofLength(bases, forest.targets, "base_values"),
                scores.type());
  return elementwise(node.builder(), {scores, offsets},
                     [](const std::vector<Expr>& both) { return cast(both[0] + both[1], ElementType::Float32); });
}

/// Two classes, of which the leaves name only `named`: its score is that of the second class either way.
Results binaryTreeClassifier(Node& node, Forest forest, const Value& labels, int64_t named) {
  Builder& builder = node.builder();
  std::vector<double> bases = realsOrTensor(node, "base_values");
  const PostTransform transform = readPostTransform(node);
  const bool isLogistic = transform == PostTransform::Logistic;
  // Otherwise nothing but their signs tells a random forest's shares from the margins of boosting.
  const bool areShares = !isLogistic && std::ranges::all_of(realsOrTensor(node, "class_weights"),
                                                            [](double weight) { return weight >= 0; });
  const double threshold = areShares ? 0.5 : 0;
  if (named == 1 || bases.size() == 2) {
    // In these forms the other column stays zero.
    if (bases.size() == 2) bases[1 - named] = 0;
    const Value scores = basedScores(node, forest, Forest::Aggregate::Sum, bases);
    return {labelsByThreshold(builder, labels, scores, named, threshold), transformedScores(node, scores, transform)};
  }
  require(transform != PostTransform::Probit, "PROBIT of one score for two classes is not supported");
  forest.targets = 1;
  const Value score = basedScores(node, forest, Forest::Aggregate::Sum, bases);
  const Value both = withFirstClass(builder, isLogistic ? score : transformedScores(node, score, transform),
                                    areShares ? ScoreKind::Probability : ScoreKind::Margin);
  return {labelsByThreshold(builder, labels, score, 0, threshold),
          isLogistic ? transformedScores(node, both, transform) : both};
}

Results treeEnsembleClassifier(Node& node) {
  const Value labels = readClassLabels(node, "classlabels_int64s");
  Forest forest = NumberedForestReader(node).read("class", labels.count());
  const std::vector<int64_t> classes = node.integers("class_ids");
  if (labels.count() == 2 && std::set(classes.begin(), classes.end()).size() == 1) {
    return binaryTreeClassifier(node, std::move(forest), labels, classes[0] == 1 ? 1 : 0);
  }
  const Value scores = basedScores(node, forest, Forest::Aggregate::Sum, realsOrTensor(node, "base_values"));
  return {labelsOfHighest(node.builder(), labels, scores), transformedScores(node, scores, readPostTransform(node))};
}

Results treeEnsembleRegressor(Node& node) {
  const std::string name = node.choice("aggregate_function", {"SUM", "AVERAGE", "MIN", "MAX"});
  using enum Forest::Aggregate;
  const Forest::Aggregate aggregate = name == "SUM" ? Sum : name == "AVERAGE" ? Average : name == "MIN" ? Min : Max;
  const Forest forest = NumberedForestReader(node).read("target", node.integer("n_targets"));
  const Value scores = basedScores(node, forest, aggregate, realsOrTensor(node, "base_values"));
  return transformedScores(node, scores, readPostTransform(node));
}

/// Returns where one side of each of TreeEnsemble's nodes leads.
std::vector<Forest::Place> branchesOf(Node& node, const std::string& side, size_t count) {
  const std::vector<int64_t> areLeaves = integerColumn(node, "nodes_" + side + "leafs", count);
  const std::vector<int64_t> indices = integerColumn(node, "nodes_" + side + "nodeids", count);
  std::vector<Forest::Place> places;
  for (size_t index = 0; index < count; ++index) {
    require(areLeaves[index] != 0 || std::cmp_less(indices[index], count), "a tree leads to node {}, but there are {}",
            indices[index], count);
    places.push_back({areLeaves[index] != 0, indices[index]});
  }
  return places;
}

/// The sets of the nodes that test for membership, each of which ends with a NaN.
std::vector<std::vector<double>> membershipSets(Node& node) {
  std::vector<std::vector<double>> sets;
  if (!node.has("membership_values")) return sets;
  bool isOpen = false;
  for (const double member : node.tensor("membership_values").values.reals()) {
    if (!isOpen) sets.emplace_back();
    isOpen = !std::isnan(member);
    if (isOpen) sets.back().push_back(member);
  }
  return sets;
}

/// Turns a split into a chain of tests for equality, one for each member.
void testMembership(Forest& forest, size_t index, const std::vector<double>& members) {
  Forest::Split split = forest.splits[index];
  // Nothing is in the empty set, and nothing is below minus infinity.
  split.test = members.empty() ? Forest::Test::Less : Forest::Test::Equal;
  split.threshold = members.empty() ? -INFINITY : members[0];
  for (size_t member = 1; member < members.size(); ++member) {
    forest.splits.push_back(split);
    split.failed = {false, std::ssize(forest.splits) - 1};
    split.threshold = members[member];
  }
  forest.splits[index] = split;
}

void readIndexedSplits(Node& node, Forest& forest) {
  constexpr int64_t kMembership = 6;
  const std::vector<int64_t> modes = node.tensor("nodes_modes").values.integers();
  const size_t count = modes.size();
  const std::vector<int64_t> features = integerColumn(node, "nodes_featureids", count);
  const std::vector<double> thresholds = ofLength(node.tensor("nodes_splits").values.reals(), count, "nodes_splits");
  const std::vector<int64_t> missing = missingTracks(node, count);
  const std::vector<Forest::Place> passed = branchesOf(node, "true", count);
  const std::vector<Forest::Place> failed = branchesOf(node, "false", count);
  for (size_t index = 0; index < count; ++index) {
    require(modes[index] >= 0 && modes[index] <= kMembership, "{} is not a mode of a tree's node", modes[index]);
    forest.splits.push_back({features[index], static_cast<Forest::Test>(modes[index]), thresholds[index],
                             missing[index] != 0, passed[index], failed[index]});
  }
  const auto sets =
      ofLength(membershipSets(node), std::ranges::count(modes, kMembership), "membership_values, in sets,");
  auto set = sets.begin();
  for (size_t index = 0; index < count; ++index) {
    if (modes[index] == kMembership) testMembership(forest, index, *set++);
  }
}

template <class Choice>
Choice numberedChoice(Node& node, std::string_view name, Choice otherwise, Choice last) {
  const int64_t number = node.integer(name, static_cast<int64_t>(otherwise));
  require(number >= 0 && number <= static_cast<int64_t>(last), "{} must be 0 to {}, not {}", name,
          static_cast<int64_t>(last), number);
  return static_cast<Choice>(number);
}

Results treeEnsemble(Node& node) {
  node.ignore("nodes_hitrates");
  Forest forest{.targets = node.integer("n_targets")};
  for (const int64_t root : node.integers("tree_roots")) forest.roots.push_back({false, root});
  readIndexedSplits(node, forest);
  const std::vector<double> weights = node.tensor("leaf_weights").values.reals();
  const std::vector<int64_t> targets = integerColumn(node, "leaf_targetids", weights.size());
  for (size_t leaf = 0; leaf < weights.size(); ++leaf) forest.leaves.push_back({{targets[leaf], weights[leaf]}});
  const auto aggregate = numberedChoice(node, "aggregate_function", Forest::Aggregate::Sum, Forest::Aggregate::Max);
  return transformedScores(node, forestScores(node.builder(), forest, featureRows(node), aggregate),
                           numberedChoice(node, "post_transform", PostTransform::None, PostTransform::Probit));
}

}  // namespace

Operators treeOperators() {
  return {
      {"TreeEnsemble", treeEnsemble, 5, kClassicalDomain},
      {"TreeEnsembleClassifier", treeEnsembleClassifier, 1, kClassicalDomain},
      {"TreeEnsembleRegressor", treeEnsembleRegressor, 1, kClassicalDomain},
  };
}

}  // namespace onnx2rv::frontend
