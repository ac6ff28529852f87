// Losses, optimiser steps and Dropout.
#include "frontend/compose/rows.h"
#include "frontend/operators/families.h"

namespace onnx2rv::frontend {
namespace {

bool dropsAtRandom(Node& node) {
  if (node.opset() < 12) {
    const double ratio = node.real("ratio", 0.5);
    return node.opset() < 7 && !node.flag("is_test") && ratio != 0;
  }
  node.ignore("seed");
  if (node.constantInteger(2, 0) == 0) return false;
  if (!node.hasInput(1)) return true;
  require(node.input(1).count() == 1, "the ratio must be a single number");
  return node.constant(1).real(0) != 0;
}

Results dropout(Node& node) {
  require(!dropsAtRandom(node),
          "in training mode it is random, which is not supported; export the model for inference");
  const Value x = node.input(0);
  if (!node.wantsOutput(1)) return x;
  const Expr kept = literal(node.opset() < 10 ? x.type() : ElementType::Bool, 1);
  return {x, node.builder().map(x.shape(), [&](const Indices&) { return kept; })};
}

/// The labels of a loss and what each weighs, for scores whose axis 1 holds the classes.
class LossLabels {
 public:
  explicit LossLabels(Node& node) : labels_(node.input(1)), weights_(node.optionalInput(2)) {
    const Value scores = node.input(0);
    require(isFloat(scores.type()) && isInteger(labels_.type()), "the scores must be floats and the labels integers");
    require(scores.rank() >= 2, "the scores need an axis of samples and one of classes");
    Shape samples = scores.shape();
    samples.erase(samples.begin() + 1);
    require(labels_.shape() == samples, "scores of shape {} need labels of shape {}, not {}", toString(scores.bounds()),
            toString(boundsOf(samples)), toString(labels_.bounds()));
    require(!weights_ || weights_.shape() == Shape{scores.shape()[1]}, "there must be one weight for each class");
    one_ = literal(scores.type(), 1);
    if (node.has("ignore_index")) ignored_ = node.integer("ignore_index");
  }

  const Shape& shape() const { return labels_.shape(); }
  Expr weight(const Indices& at) const { return select(counts(at), classWeight(at), 0); }

  Expr loss(const Formula& logProbability, const Indices& at) const {
    Indices chosen = at;
    chosen.insert(chosen.begin() + 1, label(at));
    return select(counts(at), -logProbability(chosen) * classWeight(at), 0);
  }

 private:
  Expr counts(const Indices& at) const {
    return ignored_ ? notEqual(cast(labels_(at), ElementType::Int64), *ignored_) : literal(ElementType::Bool, 1);
  }
  /// The ignored label need not be a class, so the first class stands in for it.
  Expr label(const Indices& at) const { return select(counts(at), labels_(at), 0); }
  Expr classWeight(const Indices& at) const { return weights_ ? weights_({label(at)}) : one_; }

  Value labels_;
  Value weights_;
  Expr one_;
  std::optional<int64_t> ignored_;
};

Value likelihoodLoss(Node& node, const Formula& logProbability) {
  const LossLabels labels(node);
  const Formula loss = [&](const Indices& at) { return labels.loss(logProbability, at); };
  const std::string mode = node.choice("reduction", {"mean", "sum", "none"});
  if (mode == "none") return node.builder().map(labels.shape(), loss);
  return node.builder().map({}, [&](const Indices&) {
    const Expr total = reduce(Op::Sum, labels.shape(), loss);
    if (mode == "sum") return total;
    return total / reduce(Op::Sum, labels.shape(), [&](const Indices& at) { return labels.weight(at); });
  });
}

Results negativeLogLikelihoodLoss(Node& node) { return likelihoodLoss(node, node.input(0)); }

Results softmaxCrossEntropyLoss(Node& node) {
  const Value scores = node.input(0);
  const Formula logProbability = [&](const Indices& at) { return logSoftmaxAlong(scores, {1}, at); };
  const Value loss = likelihoodLoss(node, logProbability);
  if (!node.wantsOutput(1)) return loss;
  return {loss, node.builder().map(scores.shape(), logProbability)};
}

/// What an optimiser knows of one parameter.
struct OptimizerStep {
  Expr rate;
  /// The number of earlier steps, as a float.
  Expr count;
  Expr parameter;
  /// The gradient includes the regularisation's share.
  Expr gradient;
  std::vector<Expr> states;
};

/// Gives the new parameter, then the new states.
using OptimizerRule = std::function<std::vector<Expr>(const OptimizerStep&)>;

/// The inputs are the rate, the count, all parameters, all gradients and all states of each kind in turn.
Results optimizerOutputs(Node& node, size_t states, double normCoefficient, const OptimizerRule& rule) {
  const std::vector<Value> inputs = node.inputs();
  const size_t kinds = 2 + states;
  require(inputs.size() > 2 && (inputs.size() - 2) % kinds == 0,
          "it takes a rate, a count and {} inputs for each optimised tensor, not {} inputs", kinds, inputs.size());
  const size_t tensors = (inputs.size() - 2) / kinds;
  Results results;
  for (size_t output = 0; output < (1 + states) * tensors; ++output) {
    std::vector<Value> operands;
    for (size_t kind = 0; kind < kinds; ++kind) operands.push_back(inputs[2 + kind * tensors + output % tensors]);
    // Each output starts again from the inputs, as a stored squared gradient is too coarse in fixed point.
    results.emplace_back(elementwise(node.builder(), operands, [&](const std::vector<Expr>& x) {
      const OptimizerStep step{.rate = cast(onlyElement(inputs[0]), x[0].type()),
                               .count = cast(onlyElement(inputs[1]), x[0].type()),
                               .parameter = x[0],
                               .gradient = normCoefficient * x[0] + x[1],
                               .states = {x.begin() + 2, x.end()}};
      return rule(step)[output / tensors];
    }));
  }
  return results;
}

Results adagrad(Node& node) {
  const double decay = node.real("decay_factor", 0);
  const double epsilon = node.real("epsilon", 1e-6F);
  return optimizerOutputs(node, 1, node.real("norm_coefficient", 0), [&](const OptimizerStep& step) {
    const Expr rate = step.rate / (1 + step.count * decay);
    const Expr squares = step.states[0] + step.gradient * step.gradient;
    return std::vector{step.parameter - rate * step.gradient / (sqrt(squares) + epsilon), squares};
  });
}

Results adam(Node& node) {
  const double alpha = node.real("alpha", 0.9F);
  const double beta = node.real("beta", 0.999F);
  const double epsilon = node.real("epsilon", 1e-6F);
  const double kept = 1 - node.real("norm_coefficient_post", 0);
  return optimizerOutputs(node, 2, node.real("norm_coefficient", 0), [&](const OptimizerStep& step) {
    const auto warmth = [&](double decay) { return 1 - apply(Op::Pow, {decay, max(step.count, 1)}); };
    const Expr rate = step.rate * select(step.count > 0, sqrt(warmth(beta)) / warmth(alpha), 1);
    const Expr velocity = alpha * step.states[0] + (1 - alpha) * step.gradient;
    const Expr squares = beta * step.states[1] + (1 - beta) * step.gradient * step.gradient;
    return std::vector{kept * (step.parameter - rate * velocity / (sqrt(squares) + epsilon)), velocity, squares};
  });
}

Results momentumOperator(Node& node) {
  const double alpha = node.real("alpha");
  const double beta = node.real("beta");
  const bool nesterov = node.choice("mode", {"standard", "nesterov"}) == "nesterov";
  return optimizerOutputs(node, 1, node.real("norm_coefficient"), [&](const OptimizerStep& step) {
    const Expr velocity = alpha * step.states[0] + select(step.count > 0, beta * step.gradient, step.gradient);
    const Expr direction = nesterov ? step.gradient + alpha * velocity : velocity;
    return std::vector{step.parameter - step.rate * direction, velocity};
  });
}

}  // namespace

Operators trainingOperators() {
  const std::string preview = "ai.onnx.preview.training";
  return {
      {"Adagrad", adagrad, 1, preview},
      {"Adam", adam, 1, preview},
      {"Dropout", dropout},
      {"Momentum", momentumOperator, 1, preview},
      {"NegativeLogLikelihoodLoss", negativeLogLikelihoodLoss},
      {"SoftmaxCrossEntropyLoss", softmaxCrossEntropyLoss},
  };
}

}  // namespace onnx2rv::frontend
