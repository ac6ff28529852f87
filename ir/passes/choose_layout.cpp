// A convolution works channels-last, so the importer wraps it in two transposes. Here every nest after the second
// one adopts the order of what it reads. The transpose thus travels down the graph until it meets the first one of
// the next convolution, and the pair is left as a plain copy for foldConstants to drop.
#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "ir/linear.h"
#include "ir/passes/passes.h"

namespace onnx2rv::ir {
namespace {

using AxisOrder = std::vector<size_t>;

/// Moves addresses from a row-major layout to one whose axes come in another order.
class Relayout {
 public:
  Relayout(const Dims& dims, const AxisOrder& order) {
    Dims strideOf(dims.size());
    for (const size_t axis : order) newDims_.push_back(dims[axis]);
    const Dims strides = stridesOf(newDims_);
    for (size_t position = 0; position < order.size(); ++position) strideOf[order[position]] = strides[position];
    // Axes that stay neighbours count as one, because a reader may run through them with a single index.
    for (size_t axis = 0; axis < dims.size(); ++axis) {
      if (dims[axis] == 1) continue;
      if (!runStrides_.empty() && runStrides_.back() == strideOf[axis] * dims[axis]) {
        runs_.back() *= dims[axis];
        runStrides_.back() = strideOf[axis];
      } else {
        runs_.push_back(dims[axis]);
        runStrides_.push_back(strideOf[axis]);
      }
    }
  }

  bool changesAnything() const { return runs_.size() > 1; }
  const Dims& newDims() const { return newDims_; }

  std::optional<Expr> operator()(const Expr& address) const {
    const std::optional<Indices> indices = unflatten(address, runs_);
    if (!indices) return std::nullopt;
    Expr moved = 0;
    for (size_t run = 0; run < runs_.size(); ++run) moved = moved + (*indices)[run] * runStrides_[run];
    return Linear::of(moved).toExpr();
  }

 private:
  Dims newDims_;
  Dims runs_;
  Dims runStrides_;
};

/// How far a step of `axis` moves in `address`.
int64_t reachOf(const Expr& axis, const Linear& address) {
  int64_t reach = 0;
  for (const auto& [factor, stride] : address.terms) {
    if (factor.dependsOn(axis)) reach = std::max(reach, std::abs(stride));
  }
  return reach;
}

/// The result's axes in the order in which `source` lies in memory, if every one of them moves through it.
std::optional<AxisOrder> orderFollowing(const Expr& source, const Indices& stored, const Dims& dims) {
  const Linear address = Linear::of(source.operand(0));
  Dims reach(dims.size(), kMostElements);
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    if (dims[axis] == 1) continue;
    const Linear index = Linear::of(stored[axis]);
    if (index.terms.size() != 1) return std::nullopt;
    reach[axis] = reachOf(index.terms[0].factor, address);
    if (reach[axis] == 0) return std::nullopt;
  }
  AxisOrder order(dims.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](size_t axis) { return reach[axis]; });
  return order;
}

/// The order of the largest tensor that the nests read.
std::optional<AxisOrder> preferredOrder(const Compute& compute, const Dims& dims) {
  std::optional<AxisOrder> best;
  int64_t largest = 0;
  for (const Nest& nest : compute.nests) {
    const std::optional<Indices> stored = unflatten(nest.address, dims);
    if (!stored) return std::nullopt;
    for (const Expr& node : nodesOf(nest.value)) {
      if (node.op() != Op::Load || node.source().isConstant() || node.source().count() <= largest) continue;
      if (auto order = orderFollowing(node, *stored, dims)) {
        best = std::move(order);
        largest = node.source().count();
      }
    }
  }
  return best;
}

std::optional<Compute> storingThrough(Compute compute, const Relayout& relayout) {
  for (Nest& nest : compute.nests) {
    const std::optional<Expr> address = relayout(nest.address);
    if (!address) return std::nullopt;
    nest.address = *address;
    const Linear linear = Linear::of(*address);
    std::ranges::stable_sort(nest.axes, std::greater(), [&](const Expr& axis) { return reachOf(axis, linear); });
    nest = arranged(std::move(nest));
  }
  return compute;
}

std::optional<Compute> loadingThrough(const Instruction& user, const Value& from, const Value& to,
                                      const Relayout& relayout) {
  const auto* original = std::get_if<Compute>(&user.operation);
  if (original == nullptr || original->initial == from) return std::nullopt;
  bool possible = true;
  Rewriter redirect([&](const Expr& node) {
    if (node.op() != Op::Load || node.source() != from) return node;
    const std::optional<Expr> address = relayout(node.operand(0));
    possible = possible && address.has_value();
    return address ? load(to, *address) : node;
  });
  Compute compute = *original;
  for (Nest& nest : compute.nests) nest = rewritten(nest, redirect);
  return possible ? std::optional(std::move(compute)) : std::nullopt;
}

/// Changes the instruction and all of its users, or nothing.
void relayoutIfPossible(Instruction& instruction, const std::vector<Instruction*>& users) {
  const auto* compute = std::get_if<Compute>(&instruction.operation);
  if (compute == nullptr || compute->initial) return;
  const Dims dims = instruction.result.bounds();
  const std::optional<AxisOrder> order = preferredOrder(*compute, dims);
  if (!order) return;
  const Relayout relayout(dims, *order);
  if (!relayout.changesAnything()) return;

  const Value result = instruction.result.like(shapeOf(relayout.newDims()));
  std::optional<Compute> producer = storingThrough(*compute, relayout);
  if (!producer) return;
  std::vector<Compute> readers;
  for (const Instruction* user : users) {
    std::optional<Compute> reader = loadingThrough(*user, instruction.result, result, relayout);
    if (!reader) return;
    readers.push_back(std::move(*reader));
  }
  for (size_t index = 0; index < users.size(); ++index) users[index]->operation = std::move(readers[index]);
  instruction.result = result;
  instruction.operation = std::move(*producer);
}

}  // namespace

Function chooseLayout(Function function) {
  const std::unordered_map<Value, int> userCounts = countUsers(function);
  std::unordered_map<Value, std::vector<Instruction*>> users;
  for (BasicBlock& block : function.blocks) {
    for (Instruction& instruction : block.instructions) {
      for (const Value& operand : operandsOf(instruction)) users[operand].push_back(&instruction);
    }
  }
  for (BasicBlock& block : function.blocks) {
    for (Instruction& instruction : block.instructions) {
      const std::vector<Instruction*>& readers = users[instruction.result];
      // What a terminator passes on keeps its layout.
      if (!readers.empty() && std::ssize(readers) == userCounts.at(instruction.result)) {
        relayoutIfPossible(instruction, readers);
      }
    }
  }
  return function;
}

}  // namespace onnx2rv::ir
