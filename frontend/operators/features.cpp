// What a classical model's pipeline does to its features, and to its results.
#include <algorithm>
#include <cmath>

#include "frontend/compose/loops.h"
#include "frontend/compose/predictions.h"
#include "frontend/compose/statistics.h"
#include "frontend/compose/tables.h"
#include "frontend/operators/families.h"

namespace onnx2rv::frontend {
namespace {

Results arrayFeatureExtractor(Node& node) {
  require(node.input(0).rank() > 0, "the input must not be a scalar");
  const Value x = node.input(0).rank() == 1 ? featureRows(node) : node.input(0);
  const Value indices = reshaped(node.input(1), {node.input(1).count()});
  const int64_t last = x.rank() - 1;
  return node.builder().map(with(x.shape(), last, indices.count()),
                            [&](const Indices& at) { return x(with(at, last, indices({at[last]}))); });
}

Results binarizer(Node& node) {
  const double threshold = node.real("threshold", 0);
  return elementwise(node.builder(), node.input(0), [&](const Expr& x) {
    return cast((isFloat(x.type()) ? x : cast(x, ElementType::Float32)) > threshold, x.type());
  });
}

/// Each input is cut, or padded with zeros, to its stated width.
Results featureVectorizer(Node& node) {
  const std::vector<int64_t> widths = node.integers("inputdimensions");
  require(widths.size() == node.inputCount(), "inputdimensions must have an element for each input");
  std::vector<Value> parts;
  for (size_t index = 0; index < widths.size(); ++index) {
    const Value input = node.input(index);
    const Value x = input.rank() > 2
                        ? reshaped(input, {input.dim(0), elementCount(pick(input.dims(), axisRange(1, input.rank())))})
                        : featureRows(node, index);
    const Value kept = sliced(node.builder(), x, 1, 0, std::min(widths[index], x.dim(1)));
    parts.push_back(converted(node.builder(), kept, ElementType::Float32));
    parts.push_back(zeros(node.builder(), ElementType::Float32, {x.dim(0), widths[index] - kept.dim(1)}));
  }
  return concatenated(node.builder(), parts, 1);
}

/// An attribute's numbers, of which there must be one, or one for each feature of `x`.
Value perFeature(const Value& numbers, const Value& x, std::string_view name) {
  if (numbers.count() == 1) return reshaped(numbers, {});
  require(x.rank() > 0 && numbers.count() == x.dim(-1), "{} has {} elements for an input of shape {}", name,
          numbers.count(), toString(x.bounds()));
  return numbers;
}

Results imputer(Node& node) {
  const Value x = node.input(0);
  const double missingReal = node.real("replaced_value_float", 0);
  const int64_t missingInteger = node.integer("replaced_value_int64", 0);
  const Value reals = realTable(node.reals("imputed_value_floats"));
  const Value integers = integerTable(node.integers("imputed_value_int64s"));
  const Value fills = isFloat(x.type()) ? perFeature(reals, x, "imputed_value_floats")
                                        : perFeature(integers, x, "imputed_value_int64s");
  return elementwise(node.builder(), {x, fills}, [&](const std::vector<Expr>& both) {
    const Expr& given = both[0];
    const Expr isMissing = !isFloat(x.type())        ? equal(cast(given, ElementType::Int64), missingInteger)
                           : std::isnan(missingReal) ? notEqual(given, given)
                                                     : equal(given, missingReal);
    return select(isMissing, cast(both[1], x.type()), given);
  });
}

/// LabelEncoder's keys or values, from whichever attribute holds them.
Tensor encoderColumn(Node& node, const std::string& role) {
  require(!node.has(role + "_strings"), "strings are not supported; map them to numbers before the model");
  if (node.has(role + "_tensor")) return node.tensor(role + "_tensor").values;
  if (node.has(role + "_floats")) return realTable(node.reals(role + "_floats")).constant();
  const std::vector<int64_t> integers = node.integers(role + "_int64s");
  return Tensor::ofIntegers(ElementType::Int64, {std::ssize(integers)}, integers);
}

Expr encoderDefault(Node& node, ElementType type) {
  node.ignore("default_string");
  const double real = node.real("default_float", -0.0);
  const int64_t integer = node.integer("default_int64", -1);
  if (node.has("default_tensor")) return cast(onlyElement(Value(node.tensor("default_tensor").values)), type);
  return isFloat(type) ? literal(type, real) : literal(type, integer);
}

/// The elements at these flat positions.
Value elementsAt(const Tensor& tensor, const std::vector<int64_t>& positions) {
  return Value(generateTensor(tensor.type(), {std::ssize(positions)},
                              [&](int64_t index) { return tensor.at(positions[index]); }));
}

/// The value whose key equals `x`, or else `otherwise`. Of equal keys the last counts, and a NaN equals a NaN.
Expr valueForKey(const Tensor& keys, const Tensor& values, const Expr& x, Expr otherwise) {
  std::vector<int64_t> order;
  for (int64_t index = 0; index < keys.count(); ++index) {
    if (std::isnan(keys.real(index))) {
      otherwise = select(notEqual(x, x), literal(values.type(), values.at(index)), otherwise);
    } else {
      order.push_back(index);
    }
  }
  if (order.empty()) return otherwise;
  std::ranges::stable_sort(order, [&](int64_t a, int64_t b) {
    return isFloat(keys.type()) ? keys.real(a) < keys.real(b) : keys.integer(a) < keys.integer(b);
  });
  const Value sorted = elementsAt(keys, order);
  const Expr nearest = lastPositionWhere(sorted.count(), [&](const Expr& position) { return sorted({position}) <= x; });
  return select(equal(sorted({nearest}), x), elementsAt(values, order)({nearest}), otherwise);
}

Results labelEncoder(Node& node) {
  const Tensor keys = encoderColumn(node, "keys");
  const Tensor values = encoderColumn(node, "values");
  require(keys.count() == values.count(), "there are {} keys for {} values", keys.count(), values.count());
  const Expr otherwise = encoderDefault(node, values.type());
  return elementwise(node.builder(), node.input(0),
                     [&](const Expr& x) { return valueForKey(keys, values, x, otherwise); });
}

Results normalizer(Node& node) {
  const std::string name = node.choice("norm", {"MAX", "L1", "L2"});
  const Value x = converted(node.builder(), featureRows(node), ElementType::Float32);
  const Norm norm = name == "MAX" ? Norm::Largest : name == "L1" ? Norm::L1 : Norm::L2;
  return dividedByNorm(node.builder(), x, 1, norm).reshaped(node.input(0).shape());
}

Results oneHotEncoder(Node& node) {
  require(!node.has("cats_strings"), "strings are not supported; map them to numbers before the model");
  const Value x = node.input(0);
  const Value categories = converted(node.builder(), integerTable(node.integers("cats_int64s")), ElementType::Int64);
  const bool allowsUnknown = node.flag("zeros", true);
  return node.builder().map(joined(x.shape(), categories.shape()), [&](const Indices& at) {
    const auto matches = [&](const Expr& category) {
      return equal(cast(x({at.begin(), at.end() - 1}), ElementType::Int64), categories({category}));
    };
    if (allowsUnknown) return cast(matches(at.back()), ElementType::Float32);
    // An unknown category is an index out of range, which fails the run.
    const Expr found = reduce(Op::Maximum, categories.count(),
                              [&](const Expr& category) { return select(matches(category), category, -1); });
    return cast(equal(checkedIndex(found, categories.count()), at.back()), ElementType::Float32);
  });
}

Results scaler(Node& node) {
  const Value x = node.input(0);
  const Value offsets = perFeature(realTable(node.reals("offset", {0})), x, "offset");
  const Value scales = perFeature(realTable(node.reals("scale", {1})), x, "scale");
  const ElementType type = isFloat(x.type()) ? x.type() : ElementType::Float32;
  return elementwise(node.builder(), {x, offsets, scales}, [&](const std::vector<Expr>& all) {
    return cast((cast(all[0], type) - cast(all[1], type)) * cast(all[2], type), ElementType::Float32);
  });
}

/// The n-grams of one length, each with its column in the result.
using Grams = std::map<std::vector<int64_t>, int64_t>;

/// The grams of length n are at the index n - 1.
std::vector<Grams> readGrams(Node& node) {
  require(!node.has("pool_strings"), "strings are not supported; map them to numbers before the model");
  const std::vector<int64_t> pool = node.integers("pool_int64s");
  const std::vector<int64_t> columns = node.integers("ngram_indexes");
  const std::vector<int64_t> starts = joined(node.integers("ngram_counts"), {std::ssize(pool)});
  require(starts[0] >= 0 && std::ranges::is_sorted(starts), "ngram_counts must be rising positions in the pool");
  std::vector<Grams> grams(starts.size() - 1);
  auto column = columns.begin();
  for (int64_t length = 1; length < std::ssize(starts); ++length) {
    for (int64_t start = starts[length - 1]; start < starts[length]; start += length) {
      require(start + length <= starts[length] && column != columns.end(),
              "the pool does not agree with ngram_counts and ngram_indexes");
      grams[length - 1][{pool.begin() + start, pool.begin() + start + length}] = *column++;
    }
  }
  return grams;
}

/// Adds to [rows, columns] `counts` how often each of `grams` occurs, with up to `mostSkipped` tokens between its own.
Value withGramsCounted(Builder& builder, const Value& counts, const Value& tokens, const Grams& grams,
                       int64_t mostSkipped) {
  std::vector<int64_t> flat;
  std::vector<int64_t> columns;
  for (const auto& [gram, column] : grams) {
    flat.insert(flat.end(), gram.begin(), gram.end());
    columns.push_back(column);
  }
  const int64_t length = std::ssize(grams.begin()->first);
  const Value table = reshaped(integerTable(flat), {std::ssize(grams), length});
  const int64_t last = tokens.dim(1) - 1;
  const int64_t strides = length == 1 ? 1 : std::min(mostSkipped, last) + 1;
  return builder.update(
      counts, {tokens.dim(0), strides, last + 1}, [&](const Indices& iteration, const Value& current) {
        const auto place = [&](int64_t item) { return iteration[2] + (iteration[1] + 1) * item; };
        // Compares a row of the table with the tokens, in dictionary order.
        const auto compared = [&](const Expr& row, bool mayBeLess) {
          Expr holds = literal(ElementType::Bool, 1);
          for (int64_t item = length - 1; item >= 0; --item) {
            const Expr known = cast(table({row, item}), ElementType::Int64);
            const Expr token = cast(tokens({iteration[0], min(place(item), last)}), ElementType::Int64);
            holds = equal(known, token) & holds;
            if (mayBeLess) holds = holds | (known < token);
          }
          return holds;
        };
        const Expr row =
            lastPositionWhere(table.dim(0), [&](const Expr& position) { return compared(position, true); });
        const Indices at{iteration[0], indexIn(integerTable(columns), {row})};
        return Assignment{at, current(at) + cast(compared(row, false) & (place(length - 1) <= last), current.type())};
      });
}

Results tfIdfVectorizer(Node& node) {
  Builder& builder = node.builder();
  const std::vector<Grams> grams = readGrams(node);
  const Value tokens = featureRows(node);
  const Interval indices = integerTable(node.integers("ngram_indexes")).range();
  require(!node.integers("ngram_indexes").empty() && indices.within({0, kMostElements - 1}),
          "ngram_indexes must hold positions in the result");
  const int64_t columns = static_cast<int64_t>(indices.high) + 1;
  const int64_t shortest = node.integer("min_gram_length");
  const int64_t longest = std::min(node.integer("max_gram_length"), std::ssize(grams));
  const int64_t mostSkipped = node.integer("max_skip_count");
  require(shortest > 0 && mostSkipped >= 0, "min_gram_length must be positive, and max_skip_count not negative");
  Value counts = zeros(node.builder(), ElementType::Int32, {tokens.dim(0), columns});
  for (int64_t length = shortest; length <= longest; ++length) {
    if (!grams[length - 1].empty()) counts = withGramsCounted(builder, counts, tokens, grams[length - 1], mostSkipped);
  }
  const std::string mode = node.choice("mode", {"TF", "IDF", "TFIDF"});
  const std::vector<double> given = node.reals("weights");
  // As in ONNX Runtime and ONNX's reference, the weights go by column and not by place in the pool.
  const Value weights =
      perFeature(realTable(mode == "TF" || given.empty() ? std::vector{1.0} : given), counts, "weights");
  const Value result = elementwise(builder, {counts, weights}, [&](const std::vector<Expr>& both) {
    return cast(mode == "IDF" ? min(both[0], 1) : both[0], ElementType::Float32) * both[1];
  });
  return node.input(0).rank() == 1 ? reshaped(result, {columns}) : result;
}

Results zipMap(Node& node) {
  node.ignore("classlabels_int64s");
  node.ignore("classlabels_strings");
  node.note("it gives its input, a tensor with a column for each class, in place of a list of maps");
  return node.input(0);
}

}  // namespace

Operators featureOperators() {
  return {
      {"ArrayFeatureExtractor", arrayFeatureExtractor, 1, kClassicalDomain},
      {"Binarizer", binarizer, 1, kClassicalDomain},
      {"FeatureVectorizer", featureVectorizer, 1, kClassicalDomain},
      {"Imputer", imputer, 1, kClassicalDomain},
      {"LabelEncoder", labelEncoder, 2, kClassicalDomain},
      {"Normalizer", normalizer, 1, kClassicalDomain},
      {"OneHotEncoder", oneHotEncoder, 1, kClassicalDomain},
      {"Scaler", scaler, 1, kClassicalDomain},
      {"TfIdfVectorizer", tfIdfVectorizer, 9},
      {"ZipMap", zipMap, 1, kClassicalDomain},
  };
}

}  // namespace onnx2rv::frontend
