// Attention, and the rotary embedding of positions.
#include "frontend/compose/attention.h"

#include <cmath>

#include "frontend/compose/lengths.h"
#include "frontend/compose/loops.h"
#include "frontend/operators/families.h"

namespace onnx2rv::frontend {
namespace {

/// An input in either of its layouts, as [batch, heads, positions, features].
Value inputByHeads(Node& node, size_t index, std::string_view headsAttribute) {
  if (node.input(0).rank() == 3) return splitHeads(node.builder(), node.input(index), node.integer(headsAttribute));
  Value x = node.input(index, 4);
  require(node.integer(headsAttribute, x.dim(1)) == x.dim(1), "{} differs from the {} heads of input {}",
          headsAttribute, x.dim(1), index);
  return x;
}

/// The type that the softmax is computed in, which is never less than float32.
ElementType softmaxType(Node& node, ElementType otherwise) {
  if (!node.has("softmax_precision")) return otherwise;
  const bool isDouble = node.integer("softmax_precision") == static_cast<int64_t>(DataType::Float64);
  return isDouble ? ElementType::Float64 : ElementType::Float32;
}

/// Everything that keeps a query of ONNX's Attention from a key.
class AttentionMask {
 public:
  AttentionMask(Node& node, const Shape& scores, const Extent& pastLength)
      : mask_(node.optionalInput(3)), causal_(node.flag("is_causal")), pastLength_(lengthOf(pastLength)) {
    if (mask_) {
      if (mask_.rank() == 0) mask_ = broadcastTo(node.builder(), mask_, {scores[3]});
      const Extent& keys = mask_.extent(-1);
      const bool isTooLong = keys.isFixed() && scores[3].isFixed() && keys.bound() > scores[3].bound();
      requireBroadcastsTo(mask_, isTooLong ? scores : with(scores, 3, keys));
    }
    if (node.hasInput(6)) lengths_ = reshapedTo(node.builder(), node.input(6), {scores[0]});
  }

  Expr applied(Expr score, const Indices& at, double hidden) const {
    const Expr& key = at[3];
    Expr visible = literal(ElementType::Bool, 1);
    if (mask_ && mask_.count() == 0) return literal(score.type(), hidden);
    if (mask_) {
      // The keys past the end of a short mask are hidden.
      const Expr keys = lengthOf(mask_.extent(-1));
      visible = key < keys;
      const Expr entry = mask_.broadcast(with(at, 3, min(key, max(keys - 1, 0))));
      if (entry.type() == ElementType::Bool) visible = visible & entry;
      if (entry.type() != ElementType::Bool) score = score + cast(entry, score.type());
    }
    if (causal_) visible = visible & (key <= at[2] + pastLength_);
    if (lengths_) visible = visible & (cast(key, lengths_.type()) < lengths_({at[0]}));
    return select(visible, score, hidden);
  }

 private:
  Value mask_;
  Value lengths_;
  bool causal_;
  Expr pastLength_;
};

Results attention(Node& node) {
  Builder& builder = node.builder();
  require(node.hasInput(4) == node.hasInput(5), "past_key and past_value must be given together");
  const Value keys = withPast(builder, node.optionalInput(4), inputByHeads(node, 1, "kv_num_heads"));
  const Value values = withPast(builder, node.optionalInput(5), inputByHeads(node, 2, "kv_num_heads"));
  const Value scores = attentionScores(builder, inputByHeads(node, 0, "q_num_heads"), keys, node.real("scale", 0));
  const double cap = node.real("softcap", 0);
  const Value capped =
      cap > 0 ? elementwise(builder, scores, [&](const Expr& x) { return tanh(x * (1 / cap)) * cap; }) : scores;

  const Shape& shape = scores.shape();
  const AttentionMask mask(node, shape, node.hasInput(4) ? node.input(4).extent(2) : 0);
  const ElementType precision = softmaxType(node, scores.type());
  const Value precise = attentionWeights(
      builder, shape, [&](const Indices& at) { return mask.applied(cast(capped(at), precision), at, kHiddenScore); });
  const Value weights = converted(builder, precise, scores.type());
  const Value output = weightedValues(builder, weights, values);

  const int64_t mode = node.integer("qk_matmul_output_mode", 0);
  require(mode >= 0 && mode <= 3, "qk_matmul_output_mode must be 0 to 3, not {}", mode);
  const Value masked = builder.map(shape, [&](const Indices& at) { return mask.applied(capped(at), at, -INFINITY); });
  const std::vector<Value> stages{scores, capped, masked, weights};
  return {node.input(0).rank() == 3 ? mergeHeads(builder, output) : output, keys, values, stages[mode]};
}

/// Passes `value` through the subgraph in the attribute `name`, if there is one.
Value modifiedBy(Node& node, std::string_view name, const Value& value) {
  if (!node.has(name)) return value;
  const std::vector<Entry> results = node.importGraph(node.graph(name), {value});
  require(results.size() == 1 && results[0].tensor && results[0].tensor.shape() == value.shape(),
          "{} must give one tensor of shape {}", name, toString(value.dims()));
  return results[0].tensor;
}

Results flexAttention(Node& node) {
  Builder& builder = node.builder();
  const Value products = attentionScores(builder, node.input(0, 4), node.input(1, 4), node.real("scale", 0));
  const Value scores = modifiedBy(node, "score_mod", converted(builder, products, softmaxType(node, products.type())));
  const Value weights = modifiedBy(node, "prob_mod", attentionWeights(builder, scores.shape(), scores));
  return weightedValues(builder, converted(builder, weights, products.type()), node.input(2, 4));
}

/// LinearAttention's sequences, each as [batch, positions, heads, features]. Its state is [batch, heads, key
/// features, value features].
struct LinearInputs {
  Value queries;
  Value keys;
  Value values;
  /// These two are empty where the update rule has no use for them.
  Value decays;
  Value rates;
};

LinearInputs readLinearInputs(Node& node) {
  const std::string rule = node.choice("update_rule", {"gated_delta", "delta", "gated", "linear"});
  require(node.hasInput(4) == rule.starts_with("gated") && node.hasInput(5) == rule.ends_with("delta"),
          "decay must be given just for the gated rules and beta just for the delta rules, and update_rule is {}",
          rule);
  const int64_t heads = node.integer("kv_num_heads");
  LinearInputs inputs{withHeadAxis(node.input(0), node.integer("q_num_heads")), withHeadAxis(node.input(1), heads),
                      withHeadAxis(node.input(2), heads), node.optionalInput(4), node.optionalInput(5)};
  const Dims dims = inputs.keys.dims();
  require(with(inputs.queries.dims(), 2, heads) == dims && with(inputs.values.dims(), 3, dims[3]) == dims,
          "the query {}, key {} and value {} do not agree", toString(inputs.queries.dims()), toString(dims),
          toString(inputs.values.dims()));
  const auto spread = [&](const Value& value, int64_t ownHeads, int64_t features) {
    return broadcastTo(node.builder(), withHeadAxis(value, ownHeads), shapeOf(with(dims, 3, features)));
  };
  if (inputs.decays) inputs.decays = spread(inputs.decays, heads, dims[3]);
  if (inputs.rates) inputs.rates = spread(inputs.rates, node.input(5, 3).dim(2), 1);
  return inputs;
}

/// Returns one position of a sequence, as [batch, heads, 1, features].
Value tokenAt(Builder& builder, const Value& sequence, const Expr& position) {
  return reshaped(partAt(builder, sequence, 1, position), {sequence.dim(0), sequence.dim(2), 1, sequence.dim(3)});
}

Value nextLinearState(Builder& builder, const LinearInputs& inputs, Value state, const Expr& position) {
  const auto asColumn = [&](const Value& row) { return transposed(builder, row, {0, 1, 3, 2}); };
  if (inputs.decays) {
    const Value decay = asColumn(tokenAt(builder, inputs.decays, position));
    const Value kept = elementwise(builder, decay, [](const Expr& x) { return exp(x); });
    state = elementwise(builder, {state, kept}, [](const std::vector<Expr>& x) { return x[0] * x[1]; });
  }
  const Value key = tokenAt(builder, inputs.keys, position);
  Value written = tokenAt(builder, inputs.values, position);
  if (inputs.rates) {
    // Only what the state does not yet recall for this key is written.
    const Value recalled = weightedValues(builder, key, state);
    written = elementwise(builder, {tokenAt(builder, inputs.rates, position), written, recalled},
                          [](const std::vector<Expr>& x) { return x[0] * (x[1] - x[2]); });
  }
  return elementwise(builder, {state, asColumn(key), written},
                     [](const std::vector<Expr>& x) { return x[0] + x[1] * x[2]; });
}

Results linearAttention(Node& node) {
  Builder& builder = node.builder();
  // A hint for computing in parallel.
  node.ignore("chunk_size");
  const LinearInputs inputs = readLinearInputs(node);
  const Value& keys = inputs.keys;
  const Dims stateDims{keys.dim(0), keys.dim(2), keys.dim(3), inputs.values.dim(3)};
  const Value past = node.hasInput(3) ? node.input(3) : zeros(node.builder(), keys.type(), shapeOf(stateDims));
  require(past.dims() == stateDims, "past_state must have the shape {}, not {}", toString(stateDims),
          toString(past.dims()));
  const Value queries = scaledQueries(builder, inputs.queries, node.real("scale", 0));
  const int64_t length = keys.dim(1);

  Loop loop(builder);
  const Value state = loop.carry(past);
  loop.enterFor(length);
  const Value next = nextLinearState(builder, inputs, state, loop.index(length));
  const Value read = weightedValues(builder, tokenAt(builder, queries, loop.index(length)), next);
  loop.pass(state, next);
  const Value output =
      loop.stack(reshaped(read, {read.dim(0), read.dim(1) * read.dim(3)}), 1, length, loop.index(length));
  loop.finish();
  return {output, Entry(state, node.inputType(node.hasInput(3) ? 3 : 0))};
}

Results rotaryEmbedding(Node& node) {
  const Value input = node.input(0);
  const bool isPacked = input.rank() == 3;
  const Value x = isPacked ? withHeadAxis(input, node.integer("num_heads")) : node.input(0, 4);
  // Four axes say how many heads there are.
  node.ignore("num_heads");
  const int64_t asked = node.integer("rotary_embedding_dim", 0);
  const int64_t rotated = asked == 0 ? x.dim(3) : asked;
  const auto angles = [&](size_t index) {
    const Value table =
        node.hasInput(3) ? rowsAt(node.builder(), node.input(index, 2), node.input(3, 2)) : node.input(index, 3);
    require(2 * table.dim(2) == rotated, "the caches have {} angles, which cannot rotate {} features", table.dim(2),
            rotated);
    return unsqueezed(table, isPacked ? 2 : 1);
  };
  return rotatedPairs(node.builder(), x, angles(1), angles(2), node.flag("interleaved")).reshaped(input.shape());
}

}  // namespace

Operators attentionOperators() {
  return {
      {"Attention", attention, 23},
      {"FlexAttention", flexAttention, 1, "ai.onnx.preview"},
      {"LinearAttention", linearAttention, 27},
      {"RotaryEmbedding", rotaryEmbedding, 23},
  };
}

}  // namespace onnx2rv::frontend
