// ai.onnx.ml: linear models and support vector machines.
#include <algorithm>

#include "frontend/compose/loops.h"
#include "frontend/compose/predictions.h"
#include "frontend/compose/products.h"
#include "frontend/compose/tables.h"
#include "frontend/operators/families.h"

namespace onnx2rv::frontend {
namespace {

Value floatFeatures(Node& node) { return converted(node.builder(), featureRows(node), ElementType::Float32); }

/// The list in the attribute `name`, as a matrix.
Value attributeMatrix(Node& node, std::string_view name, int64_t rows, int64_t columns) {
  const std::vector<double> values = node.reals(name);
  require(rows > 0 && columns > 0 && std::ssize(values) / rows == columns && std::ssize(values) % rows == 0,
          "{} has {} elements where {} x {} are needed", name, values.size(), rows, columns);
  return reshaped(realTable(values), {rows, columns});
}

/// x weights' + offsets, where the attribute `offsetsName` may be absent.
Value affineScores(Node& node, const Value& x, const Value& weights, std::string_view offsetsName) {
  Value product = matrixProduct(node.builder(), x, weights, true);
  if (node.reals(offsetsName).empty()) return product;
  return withChannelBias(node.builder(), product, attributeMatrix(node, offsetsName, 1, weights.dim(0)));
}

Value linearScores(Node& node, int64_t count) {
  const Value x = floatFeatures(node);
  return affineScores(node, x, attributeMatrix(node, "coefficients", count, x.dim(1)), "intercepts");
}

Results linearClassifier(Node& node) {
  Builder& builder = node.builder();
  // It records how the model was trained.
  node.ignore("multi_class");
  const Value labels = readClassLabels(node, "classlabels_ints");
  const PostTransform transform = readPostTransform(node);
  const bool hasOneScore = labels.count() == 2 && std::ssize(node.reals("coefficients")) == featureRows(node).dim(1);
  const Value scores = linearScores(node, hasOneScore ? 1 : labels.count());
  if (!hasOneScore) return {labelsOfHighest(builder, labels, scores), transformedScores(node, scores, transform)};
  require(transform != PostTransform::Probit, "PROBIT of one score for two classes is not supported");
  return {labelsByThreshold(builder, labels, scores, 0, 0),
          withFirstClass(builder, transformedScores(node, scores, transform), ScoreKind::Probability)};
}

Results linearRegressor(Node& node) {
  return transformedScores(node, linearScores(node, node.integer("targets", 1)), readPostTransform(node));
}

/// The kernel of each row of `x` with each support vector.
Value kernelValues(Node& node, const std::string& kernel, const Value& x, const Value& vectors) {
  Builder& builder = node.builder();
  const std::vector<double> parameters = node.reals("kernel_params", {0, 0, 0});
  require(parameters.size() == 3, "kernel_params must hold gamma, coef0 and degree");
  const double gamma = parameters[0];
  if (kernel == "RBF") {
    // Written with a matrix product, a small distance would be the difference of large numbers.
    return builder.map({x.dim(0), vectors.dim(0)}, [&](const Indices& at) {
      return exp(-gamma * reduce(Op::Sum, x.dim(1), [&](const Expr& feature) {
        const Expr difference = x({at[0], feature}) - vectors({at[1], feature});
        return difference * difference;
      }));
    });
  }
  const Value scaled = elementwise(builder, vectors, [&](const Expr& element) { return element * gamma; });
  return elementwise(builder, matrixProduct(builder, x, scaled, true), [&](const Expr& product) {
    const Expr shifted = product + parameters[1];
    return kernel == "POLY" ? apply(Op::Pow, {shifted, parameters[2]}) : tanh(shifted);
  });
}

/// A decision for each row of `weights`, which has a column for each support vector.
Value svmDecisions(Node& node, const Value& weights) {
  Builder& builder = node.builder();
  const Value x = floatFeatures(node);
  const Value vectors = attributeMatrix(node, "support_vectors", weights.dim(1), x.dim(1));
  const std::string kernel = node.choice("kernel_type", {"LINEAR", "POLY", "RBF", "SIGMOID"});
  if (kernel != "LINEAR") return affineScores(node, kernelValues(node, kernel, x, vectors), weights, "rho");
  // The support vectors add up to one plane for each decision. Their terms largely cancel, hence the doubles.
  node.ignore("kernel_params");
  const Value planes = matrixProduct(builder, converted(builder, weights, ElementType::Float64),
                                     converted(builder, vectors, ElementType::Float64));
  return affineScores(node, x, converted(builder, planes, ElementType::Float32), "rho");
}

Results svmRegressor(Node& node) {
  require(readPostTransform(node) == PostTransform::None, "post_transform is not supported; it may only be NONE");
  const int64_t vectors = node.integer("n_supports", 0);
  Value decisions;
  if (vectors > 0) {
    decisions = svmDecisions(node, attributeMatrix(node, "coefficients", 1, vectors));
  } else {
    // Without support vectors the coefficients are those of a plane.
    for (const char* name : {"kernel_params", "kernel_type", "support_vectors"}) node.ignore(name);
    const Value x = floatFeatures(node);
    decisions = affineScores(node, x, attributeMatrix(node, "coefficients", 1, x.dim(1)), "rho");
  }
  if (!node.flag("one_class")) return decisions;
  return elementwise(node.builder(), decisions, [](const Expr& x) { return select(x > 0, literal(x.type(), 1), -1); });
}

/// A classifier decides between every two classes, in the order (0, 1), (0, 2), ..., (1, 2), ...
Expr pairNumber(const Expr& first, const Expr& second, int64_t classes) {
  return first * (2 * classes - 1 - first) / 2 + second - first - 1;
}

/// [pairs, support vectors], from a layout in which each vector has a coefficient against each other class.
Value pairWeights(Node& node, int64_t classes) {
  const std::vector<int64_t> counts = node.integers("vectors_per_class");
  require(!counts.empty(), "there are no support vectors; export the model as a LinearClassifier");
  require(classes >= 2 && std::ssize(counts) == classes,
          "vectors_per_class must have an element for each of at least two classes");
  std::vector<int64_t> starts{0};
  for (const int64_t count : counts) {
    require(count >= 0 && count <= kMostElements, "a class cannot have {} support vectors", count);
    starts.push_back(starts.back() + count);
  }
  const int64_t vectors = starts.back();
  const Tensor coefficients = attributeMatrix(node, "coefficients", classes - 1, vectors).constant();
  const Dims dims{classes * (classes - 1) / 2, vectors};
  reserveTable(node.builder(), std::max(elementCount(dims), dims[0]));
  std::vector<double> weights(elementCount(dims));
  int64_t pair = 0;
  const auto copy = [&](int64_t owner, int64_t row) {
    for (int64_t vector = starts[owner]; vector < starts[owner + 1]; ++vector) {
      weights[pair * vectors + vector] = coefficients.real(row * vectors + vector);
    }
  };
  for (int64_t first = 0; first < classes; ++first) {
    for (int64_t second = first + 1; second < classes; ++second, ++pair) {
      copy(first, second - 1);
      copy(second, first);
    }
  }
  return reshaped(realTable(weights), dims);
}

/// [rows, classes, classes]: `share` of the decision for the first class of a pair, the rest of 1 for the second, and
/// 0 for a class against itself.
Value pairwiseShares(Builder& builder, const Value& decisions, int64_t classes,
                     const std::function<Expr(const Expr& decision, const Expr& pair)>& share) {
  return builder.map({decisions.dim(0), classes, classes}, [&](const Indices& at) {
    const Expr pair = clamp(pairNumber(min(at[1], at[2]), max(at[1], at[2]), classes), 0, decisions.dim(1) - 1);
    const Expr first = share(decisions({at[0], pair}), pair);
    return select(at[1] < at[2], first, select(at[1] > at[2], 1 - first, 0));
  });
}

/// Finds the probabilities p of the classes that best agree with those within each pair, r, by minimising p'Qp one
/// class at a time (Wu, Lin and Weng's second method). It stops as early as libsvm does, to give the same numbers.
class PairwiseCoupling {
 public:
  PairwiseCoupling(Builder& builder, const Value& pairwise)
      : builder_(builder), pairwise_(pairwise), rows_(pairwise.dim(0)), classes_(pairwise.dim(1)) {}

  Value solve() {
    constexpr int kMostSweeps = 100;
    const Value even = builder_.map({rows_, classes_}, [&](const Indices&) {
      return literal(ElementType::Float32, 1 / static_cast<double>(classes_));
    });
    Loop sweeps(builder_);
    Value estimate = sweeps.carry(even);
    const Value unsettled = builder_.map({rows_}, [&](const Indices& at) { return isUnsettled(estimate, at[0]); });
    const Value goesOn = builder_.map({}, [&](const Indices&) {
      const Expr any = reduceAlong(Op::Maximum, unsettled.shape(), {0}, {0}, unsettled);
      return any & (onlyElement(sweeps.counter()) < kMostSweeps);
    });
    sweeps.enterWhile(goesOn, kMostSweeps);
    const auto step = [&](const Expr& iteration, const std::vector<Value>& carried) {
      return std::vector{improved(carried[0], iteration, unsettled)};
    };
    sweeps.pass(estimate, repeat(builder_, classes_, {estimate}, step)[0]);
    sweeps.finish();
    return estimate;
  }

 private:
  Expr overClasses(const std::function<Expr(const Expr&)>& term) const { return reduce(Op::Sum, classes_, term); }

  /// (Qp)[own]. Q is not stored, because its squares may be too small for a fixed-point tensor.
  Expr gradient(const Value& p, const Expr& row, const Expr& own) const {
    return overClasses([&](const Expr& other) {
      const Expr losing = pairwise_({row, other, own});
      return losing * (losing * p({row, own}) - pairwise_({row, own, other}) * p({row, other}));
    });
  }

  /// p'Qp - (Qp)[own], which is 0 at the optimum.
  Expr gap(const Value& p, const Expr& row, const Expr& own) const {
    const Expr objective = overClasses([&](const Expr& each) { return p({row, each}) * gradient(p, row, each); });
    return objective - gradient(p, row, own);
  }

  Expr isUnsettled(const Value& p, const Expr& row) const {
    const double tolerance = 0.005 / static_cast<double>(classes_);
    return reduce(Op::Maximum, classes_, [&](const Expr& own) { return abs(gap(p, row, own)); }) / tolerance >= 1;
  }

  Value improved(const Value& p, const Expr& own, const Value& unsettled) const {
    return builder_.map(p.shape(), [&](const Indices& at) {
      const Expr curvature = overClasses([&](const Expr& other) {
        return pairwise_({at[0], other, own}) * pairwise_({at[0], other, own});
      });
      const Expr distance = select(unsettled({at[0]}), gap(p, at[0], own), 0);
      return p(at) + (cast(equal(at[1], own), p.type()) - p(at)) * (distance / (curvature + distance));
    });
  }

  Builder& builder_;
  Value pairwise_;
  int64_t rows_;
  int64_t classes_;
};

Value svmProbabilities(Node& node, const Value& decisions, int64_t classes) {
  const Value slopes = attributeMatrix(node, "prob_a", 1, decisions.dim(1));
  const Value offsets = attributeMatrix(node, "prob_b", 1, decisions.dim(1));
  const Value pairwise =
      pairwiseShares(node.builder(), decisions, classes, [&](const Expr& decision, const Expr& pair) {
        return clamp(sigmoid(-(decision * slopes({0, pair}) + offsets({0, pair}))), 1e-7, 1 - 1e-7);
      });
  return PairwiseCoupling(node.builder(), pairwise).solve();
}

Results svmClassifier(Node& node) {
  Builder& builder = node.builder();
  const Value labels = readClassLabels(node, "classlabels_ints");
  const int64_t classes = labels.count();
  const Value decisions = svmDecisions(node, pairWeights(node, classes));
  const Value wins = pairwiseShares(builder, decisions, classes, [](const Expr& decision, const Expr&) {
    return cast(decision > 0, ElementType::Int32);
  });
  const Value votes = builder.map({wins.dim(0), classes}, [&](const Indices& at) {
    return reduceAlong(Op::Sum, wins.shape(), {2}, {at[0], at[1], 0}, wins);
  });
  const Value winners = labelsOfHighest(builder, labels, votes);

  const PostTransform transform = readPostTransform(node);
  if (node.reals("prob_a").size() + node.reals("prob_b").size() > 0) {
    return {winners, transformedScores(node, svmProbabilities(node, decisions, classes), transform)};
  }
  const Value scores = transformedScores(node, decisions, transform);
  if (classes > 2) return {winners, scores};
  require(transform != PostTransform::Probit, "PROBIT of one score for two classes is not supported");
  return {winners, withFirstClass(builder, scores,
                                  transform == PostTransform::None ? ScoreKind::Margin : ScoreKind::Probability)};
}

}  // namespace

Operators classicalModelOperators() {
  return {
      {"LinearClassifier", linearClassifier, 1, kClassicalDomain},
      {"LinearRegressor", linearRegressor, 1, kClassicalDomain},
      {"SVMClassifier", svmClassifier, 1, kClassicalDomain},
      {"SVMRegressor", svmRegressor, 1, kClassicalDomain},
  };
}

}  // namespace onnx2rv::frontend
