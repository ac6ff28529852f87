#include "frontend/compose/node.h"

#include <fmt/format.h>

#include <unordered_set>
#include <utility>

#include "support/text.h"

namespace onnx2rv::frontend {
namespace {

/// The names of the function's inputs that `value` is computed from.
std::vector<std::string> inputsBehind(const ir::Function& function, const ir::Value& value) {
  std::unordered_set<ir::Value> needed{value};
  const auto need = [&](const std::vector<ir::Value>& values) { needed.insert(values.begin(), values.end()); };
  bool crossesBlocks = false;
  for (auto block = function.blocks.rbegin(); block != function.blocks.rend(); ++block) {
    // A block's parameter depends on whatever steers control to it, and on what is passed to it.
    if (crossesBlocks) need(operandsOf(block->terminator));
    for (auto instruction = block->instructions.rbegin(); instruction != block->instructions.rend(); ++instruction) {
      if (needed.contains(instruction->result)) need(operandsOf(*instruction));
    }
    for (const ir::Value& parameter : block->parameters) crossesBlocks = crossesBlocks || needed.contains(parameter);
  }
  std::vector<std::string> names;
  for (size_t index = 0; index < function.inputs.size(); ++index) {
    if (needed.contains(function.blocks[0].parameters[index])) names.push_back(function.inputs[index].name);
  }
  return names;
}

}  // namespace

Entry Entry::ofSequence(std::vector<Entry> items) {
  Entry entry;
  entry.sequence = std::move(items);
  return entry;
}

ir::Value Node::input(size_t index, std::optional<int64_t> rank) const {
  require(hasInput(index), "the required input {} is missing", index);
  const ir::Value& tensor = inputs_[index].tensor;
  require(static_cast<bool>(tensor), "input {} must be a tensor, not a sequence", index);
  if (rank && tensor.rank() != *rank)
    fail("input {} must have {} axes, but its shape is {}", index, *rank, ir::toString(tensor.bounds()));
  return tensor;
}

std::vector<ir::Value> Node::inputs() const {
  std::vector<ir::Value> all{input(0)};
  for (size_t index = 1; index < inputs_.size(); ++index) all.push_back(input(index));
  return all;
}

ir::Tensor Node::constant(size_t index) {
  const ir::Value value = input(index);
  if (value.isConstant()) {
    // The caller goes on to read it as 64-bit numbers.
    builder().constantFolder().spend({static_cast<double>(value.count()), 8.0 * static_cast<double>(value.count())});
    return value.constant().reshaped(value.dims());
  }
  std::vector<std::string> names = inputsBehind(builder().function(), value);
  std::string advice = names.empty() ? "it changes from one iteration of a loop to the next, or with a size that has a "
                                       "range; give such a size one value with --dim"
                                     : "freeze what it comes from with";
  for (const std::string& name : names) advice += fmt::format(" --const {}=FILE", printable(name));
  throw NeedsConstants(
      fmt::format("its input \"{}\" must be known at compile time; {}", printable(node_.inputs[index]), advice),
      node_.inputs[index], std::move(names));
}

int64_t Node::constantInteger(size_t index, std::optional<int64_t> otherwise) {
  if (!hasInput(index) && otherwise) return *otherwise;
  require(input(index).count() == 1, "input {} must be a single number", index);
  return constant(index).integer(0);
}

std::optional<std::vector<int64_t>> Node::movedList(std::string_view name, size_t index, int64_t opset) {
  if (opset_ < opset) return has(name) ? std::optional(integers(name)) : std::nullopt;
  if (!hasInput(index)) return std::nullopt;
  return input(index).count() == 0 ? std::vector<int64_t>() : constant(index).integers();
}

std::vector<Entry> Node::importGraph(const Graph& graph, const std::vector<Entry>& inputs) {
  std::vector<Entry> outputs = surroundings_.importGraph(graph, inputs);
  builder().setOrigin(origin());
  return outputs;
}

Results Node::applyStandard(const std::string& opType, std::vector<Entry> inputs) {
  std::swap(inputs_, inputs);
  const int64_t ownOpset = std::exchange(opset_, kNewestOpset);
  Results results = surroundings_.importAs(opType, *this);
  opset_ = ownOpset;
  inputs_ = std::move(inputs);
  return results;
}

void Node::note(const std::string& text) { surroundings_.note(fmt::format("{}: {}", ir::describe({origin()}), text)); }

}  // namespace onnx2rv::frontend
