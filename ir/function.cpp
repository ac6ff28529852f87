#include "ir/function.h"

#include <unordered_set>

#include "ir/loads.h"
#include "support/algorithms.h"
#include "support/error.h"
#include "support/text.h"

namespace onnx2rv::ir {
namespace {

std::vector<Value> distinct(const std::vector<Value>& values, const Value& except = {}) {
  // Among a few values, a search is quicker than a set.
  constexpr size_t kFew = 16;
  std::unordered_set<Value> seen;
  std::vector<Value> result;
  result.reserve(values.size());
  for (const Value& value : values) {
    if (!value || value == except) continue;
    if (values.size() <= kFew ? !contains(result, value) : seen.insert(value).second) result.push_back(value);
  }
  return result;
}

}  // namespace

const std::vector<Value>& Function::returned() const {
  // It is nearly always the last.
  for (auto block = blocks.rbegin(); block != blocks.rend(); ++block) {
    if (const auto* exit = std::get_if<Return>(&block->terminator)) return exit->values;
  }
  bug("the function never returns");
}

std::vector<Value> operandsOf(const Instruction& instruction) {
  if (const auto* contraction = std::get_if<Contraction>(&instruction.operation)) {
    const auto& [images, rows, terms, outputs] = contraction->lengths;
    return distinct({contraction->input, contraction->weights, contraction->bias, contraction->residual, images, rows,
                     terms, outputs});
  }
  const auto& compute = std::get<Compute>(instruction.operation);
  std::vector<Value> operands{compute.initial};
  for (const Nest& nest : compute.nests) {
    for (const Expr& read : loadsOf(nest.roots())) operands.push_back(read.source());
  }
  return distinct(operands, instruction.result);
}

std::vector<Value> operandsOf(const Terminator& terminator) {
  return distinct(std::visit(Overloaded{
                                 [](const Abort&) { return std::vector<Value>{}; },
                                 [](const Jump& jump) { return jump.arguments; },
                                 [](const Branch& branch) { return std::vector{branch.condition}; },
                                 [](const Return& exit) { return exit.values; },
                             },
                             terminator));
}

std::vector<BlockId> successorsOf(const Terminator& terminator) {
  if (const auto* jump = std::get_if<Jump>(&terminator)) return {jump->target};
  if (const auto* branch = std::get_if<Branch>(&terminator)) return {branch->whenTrue, branch->whenFalse};
  return {};
}

std::unordered_map<Value, int> countUsers(const Function& function) {
  std::unordered_map<Value, int> users;
  for (const BasicBlock& block : function.blocks) {
    for (const Instruction& instruction : block.instructions) {
      for (const Value& operand : operandsOf(instruction)) ++users[operand];
    }
    for (const Value& operand : operandsOf(block.terminator)) ++users[operand];
  }
  return users;
}

Value Substitution::operator()(const Value& value) const {
  const auto replacement = replacements_.find(value);
  return replacement == replacements_.end() ? value : replacement->second.reshaped(value.shape());
}

Instruction Substitution::operator()(Instruction instruction) const {
  if (replacements_.empty()) return instruction;
  if (auto* contraction = std::get_if<Contraction>(&instruction.operation)) {
    for (Value* operand : {&contraction->input, &contraction->weights, &contraction->bias, &contraction->residual}) {
      *operand = (*this)(*operand);
    }
    for (Value* length : contraction->lengths.all()) *length = (*this)(*length);
    return instruction;
  }
  auto& compute = std::get<Compute>(instruction.operation);
  compute.initial = (*this)(compute.initial);
  Rewriter redirect([&](const Expr& node) {
    const bool replaced = node.op() == Op::Load && replacements_.contains(node.source());
    return replaced ? load((*this)(node.source()), node.operand(0)) : node;
  });
  for (Nest& nest : compute.nests) nest = rewritten(nest, redirect);
  return instruction;
}

Terminator Substitution::operator()(Terminator terminator) const {
  const auto replaceAll = [&](std::vector<Value>& values) {
    for (Value& value : values) value = (*this)(value);
  };
  std::visit(Overloaded{
                 [](Abort&) {},
                 [&](Jump& jump) { replaceAll(jump.arguments); },
                 [&](Branch& branch) { branch.condition = (*this)(branch.condition); },
                 [&](Return& exit) { replaceAll(exit.values); },
             },
             terminator);
  return terminator;
}

Function withEncodings(Function function, const std::function<Encoding(const Value&)>& encodingFor) {
  Substitution substitute;
  const auto encode = [&](Value& value) {
    Encoding encoding = encodingFor(value);
    if (encoding == value.encoding()) return;
    const Value encoded(value.type(), value.shape(), std::move(encoding));
    substitute.add(value, encoded);
    value = encoded;
  };
  for (BasicBlock& block : function.blocks) {
    std::ranges::for_each(block.parameters, encode);
    for (Instruction& instruction : block.instructions) {
      // An ordered nest reads its own result, so the result is replaced first.
      encode(instruction.result);
      instruction = substitute(std::move(instruction));
    }
    block.terminator = substitute(std::move(block.terminator));
  }
  return function;
}

std::string describe(const std::vector<Origin>& origins) {
  std::string text;
  for (const Origin& origin : origins) {
    text += fmt::format("{}{} \"{}\"", text.empty() ? "" : " + ", printable(origin.opType), printable(origin.name));
  }
  return text;
}

int64_t multiplyAccumulates(const Instruction& instruction) {
  const auto* contraction = std::get_if<Contraction>(&instruction.operation);
  return contraction != nullptr ? instruction.result.count() * contraction->reductionSize() : 0;
}

/// Nested loops can take a count beyond any integer, and beyond this one nobody minds the difference.
constexpr double kLargestCount = 0x1p53;

std::vector<double> runsOfBlocks(const Function& function, BlockId first) {
  std::vector<double> runs(function.blocks.size() - first, 1);
  // A loop's blocks lie between its test and its jump back.
  for (BlockId id = first; id < function.blocks.size(); ++id) {
    const auto* jump = std::get_if<Jump>(&function.blocks[id].terminator);
    if (jump == nullptr || jump->target < first || jump->target >= id) continue;
    const auto* test = std::get_if<Branch>(&function.blocks[jump->target].terminator);
    for (BlockId inside = jump->target + 1; test != nullptr && inside <= id; ++inside)
      runs[inside - first] = std::min(runs[inside - first] * static_cast<double>(test->tripCount), kLargestCount);
  }
  return runs;
}

int64_t multiplyAccumulates(const Function& function, BlockId first) {
  const std::vector<double> runs = runsOfBlocks(function, first);
  double total = 0;
  for (BlockId id = first; id < function.blocks.size(); ++id) {
    for (const Instruction& instruction : function.blocks[id].instructions)
      total += runs[id - first] * static_cast<double>(multiplyAccumulates(instruction));
  }
  return static_cast<int64_t>(std::min(total, kLargestCount));
}

bool isPointwise(const Contraction& contraction, const Value& result) {
  const auto staysPut = [](const WindowAxis& axis) { return axis.size == 1 && axis.stride == 1 && axis.padding == 0; };
  return staysPut(contraction.rows) && staysPut(contraction.columns) && contraction.input.dim(1) == result.dim(1) &&
         contraction.input.dim(2) == result.dim(2);
}

bool readsPadding(const Contraction& contraction, const Value& result) {
  const auto leavesImage = [&](const WindowAxis& window, int64_t axis) {
    return window.padding > 0 || window.position(result.dim(axis) - 1, window.size - 1) >= contraction.input.dim(axis);
  };
  return leavesImage(contraction.rows, 1) || leavesImage(contraction.columns, 2);
}

Shape resultShapeOf(const Contraction& contraction, const Value& result) {
  const ContractionLengths& lengths = contraction.lengths;
  return {Extent::upTo(result.dim(0), lengths.images), Extent::upTo(result.dim(1), lengths.rows), result.dim(2),
          Extent::upTo(result.dim(3), lengths.outputs)};
}

}  // namespace onnx2rv::ir
