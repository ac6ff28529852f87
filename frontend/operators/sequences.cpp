// Sequences of a length known at compile time, and optionals. Both exist only in the importer.
#include <algorithm>

#include "frontend/compose/loops.h"
#include "frontend/compose/tables.h"
#include "frontend/operators/families.h"
#include "support/rounding.h"

namespace onnx2rv::frontend {
namespace {

std::vector<Entry> itemsOf(const Node& node, size_t index) {
  const Entry entry = node.entry(index);
  require(entry.sequence.has_value(), "input {} must be a sequence", index);
  return *entry.sequence;
}

Entry itemAt(const Node& node, size_t index) { return {node.input(index), node.inputType(index)}; }

/// A position runs from 0 up to but not including `limit`, and a negative one counts back from `length`.
int64_t sequencePosition(int64_t position, int64_t length, int64_t limit) {
  require(position >= -length && position < limit, "position {} is outside a sequence of {}", position, length);
  return position < 0 ? position + length : position;
}

Results sequenceConstruct(Node& node) {
  std::vector<Entry> items;
  for (size_t index = 0; index < node.inputCount(); ++index) items.push_back(itemAt(node, index));
  return Entry::ofSequence(std::move(items));
}

Results sequenceEmpty(Node& node) {
  node.ignore("dtype");
  return Entry::ofSequence({});
}

Results sequenceInsert(Node& node) {
  std::vector<Entry> items = itemsOf(node, 0);
  const int64_t length = std::ssize(items);
  items.insert(items.begin() + sequencePosition(node.constantInteger(2, length), length, length + 1), itemAt(node, 1));
  return Entry::ofSequence(std::move(items));
}

Results sequenceErase(Node& node) {
  std::vector<Entry> items = itemsOf(node, 0);
  items.erase(items.begin() + sequencePosition(node.constantInteger(1, -1), std::ssize(items), std::ssize(items)));
  return Entry::ofSequence(std::move(items));
}

Results sequenceAt(Node& node) {
  const std::vector<Entry> items = itemsOf(node, 0);
  const int64_t length = std::ssize(items);
  const auto likeFirst = [&](const Entry& item) { return item.tensor.shape() == items[0].tensor.shape(); };
  if (node.input(1).isConstant() || items.empty() || !std::ranges::all_of(items, likeFirst)) {
    return items[sequencePosition(node.constantInteger(1), length, length)];
  }
  // Items of one shape can be chosen among at run time.
  std::vector<Value> rows;
  rows.reserve(items.size());
  for (const Entry& item : items) rows.push_back(reshaped(item.tensor, joined({1}, item.tensor.dims())));
  const Expr position = onlyElement(node.input(1));
  return Entry(partAt(node.builder(), concatenated(node.builder(), rows, 0), 0,
                      select(position < 0, position + length, position)),
               items[0].type());
}

Results sequenceLength(Node& node) {
  return Value(Tensor::ofIntegers(ElementType::Int64, {}, {std::ssize(itemsOf(node, 0))}));
}

Results sequenceMap(Node& node) {
  const Graph& body = node.graph("body");
  Results results(body.outputs.size(), Entry::ofSequence({}));
  const size_t length = itemsOf(node, 0).size();
  for (size_t position = 0; position < length; ++position) {
    std::vector<Entry> inputs;
    for (size_t index = 0; index < node.inputCount(); ++index) {
      const Entry input = node.entry(index);
      require(!input.sequence || input.sequence->size() == length, "the sequences have different lengths");
      inputs.push_back(input.sequence ? (*input.sequence)[position] : input);
    }
    const std::vector<Entry> outputs = node.importGraph(body, inputs);
    for (size_t index = 0; index < outputs.size(); ++index) {
      require(static_cast<bool>(outputs[index].tensor), "the body must give tensors");
      results[index].sequence->push_back(outputs[index]);
    }
  }
  return results;
}

Results splitToSequence(Node& node) {
  const Value x = node.input(0);
  const int64_t axis = normalizedAxis(node.integer("axis", 0), x.rank());
  const bool isListed = node.hasInput(1) && node.input(1).rank() > 0;
  // ONNX ignores keepdims beside any `split`. ONNX Runtime heeds it beside a single 1, and PyTorch's unbind needs that.
  const bool dropsAxis = !node.flag("keepdims", true) && !isListed && node.constantInteger(1, 1) == 1;
  const auto requireParts = [&](int64_t count) {
    constexpr int64_t kMostParts = 4096;
    require(count <= kMostParts, "it would make {} tensors, and the limit is {}; use a Scan instead", count,
            kMostParts);
    // Each part is an instruction, which takes as long to build as many elements take to compute.
    reserveTable(node.builder(), 1024 * count);
  };
  Dims lengths;
  if (isListed) {
    requireParts(node.input(1).count());
    lengths = node.constant(1).integers();
  } else {
    const int64_t each = node.constantInteger(1, 1);
    require(each > 0, "the parts must have a positive length, not {}", each);
    requireParts(ceilDivide(x.dim(axis), each));
    for (int64_t left = x.dim(axis); left > 0; left -= lengths.back()) lengths.push_back(std::min(each, left));
  }
  std::vector<Entry> items;
  int64_t start = 0;
  for (const int64_t length : lengths) {
    items.emplace_back(
        dropsAxis ? partAt(node.builder(), x, axis, start) : sliced(node.builder(), x, axis, start, length),
        node.inputType(0));
    start += length;
  }
  require(start == x.dim(axis), "an axis of length {} cannot be split into {}", x.dim(axis), toString(lengths));
  return Entry::ofSequence(std::move(items));
}

Results concatFromSequence(Node& node) {
  const std::vector<Entry> items = itemsOf(node, 0);
  require(!items.empty(), "the sequence is empty");
  const bool newAxis = node.flag("new_axis");
  const int64_t axis = normalizedAxis(node.integer("axis"), items[0].tensor.rank() + (newAxis ? 1 : 0));
  std::vector<Value> parts;
  for (const Entry& item : items) {
    Shape shape = item.tensor.shape();
    require(item.tensor.rank() == items[0].tensor.rank(), "the sequence's tensors differ in rank");
    if (newAxis) shape.insert(shape.begin() + axis, 1);
    parts.push_back(item.tensor.reshaped(shape));
  }
  return Entry(concatenated(node.builder(), parts, axis), items[0].type());
}

Results optionalOperator(Node& node) {
  node.ignore("type");
  return node.entry(0);
}

Results optionalHasElement(Node& node) {
  return Value(Tensor::ofIntegers(ElementType::Bool, {}, {node.hasInput(0) ? 1 : 0}));
}

Results optionalGetElement(Node& node) {
  require(node.hasInput(0), "the optional is empty");
  return node.entry(0);
}

}  // namespace

Operators sequenceOperators() {
  return {
      {"ConcatFromSequence", concatFromSequence},
      {"Optional", optionalOperator},
      {"OptionalGetElement", optionalGetElement},
      {"OptionalHasElement", optionalHasElement},
      {"SequenceAt", sequenceAt},
      {"SequenceConstruct", sequenceConstruct},
      {"SequenceEmpty", sequenceEmpty},
      {"SequenceErase", sequenceErase},
      {"SequenceInsert", sequenceInsert},
      {"SequenceLength", sequenceLength},
      {"SequenceMap", sequenceMap},
      {"SplitToSequence", splitToSequence},
  };
}

}  // namespace onnx2rv::frontend
