// The kernel of a Compute: one routine for each run of nests, and what its reads allow the memory plan to overlap.
#include "backend/kernels/jamming.h"
#include "backend/kernels/kernel.h"
#include "backend/kernels/loop_order.h"
#include "backend/kernels/names.h"
#include "backend/kernels/nest_emitter.h"
#include "backend/scalar/legalize.h"
#include "ir/linear.h"
#include "ir/loads.h"
#include "support/algorithms.h"

namespace onnx2rv::backend {
namespace {

using namespace ir;

/// Whether each iteration of a reduction clamps an index, as a padded window does.
bool clampsIndex(const Expr& reduction) {
  return std::ranges::any_of(nodesOf(reduction), [&](const Expr& node) {
    const bool isClamp = (node.op() == Op::Min || node.op() == Op::Max) && node.type() == ElementType::Int32;
    return isClamp && !hasLoads(node.operand(0)) && node.dependsOn(reduction.operand(1));
  });
}

/// Unrolls a short reduction, such as a pooling window, whose loop would cost more than its work. Clamps can then leave
/// the loops around it, which pays for a longer one.
Expr unrolledIfShort(const Expr& node, Goal goal) {
  constexpr size_t kMostNodes = 160;
  if (!isReduction(node.op())) return node;
  const Expr& variable = node.operand(1);
  const int64_t mostUnrolled = !goal.size && clampsIndex(node) ? 8 : 4;
  if (!variable.operands().empty() || variable.tripCount() > mostUnrolled ||
      nodesOf(node).size() * variable.tripCount() > kMostNodes)
    return node;
  Expr total;
  for (int64_t iteration = 0; iteration < variable.tripCount(); ++iteration) {
    Rewriter bind;
    bind.replace(variable, literal(ElementType::Int32, iteration));
    const Expr term = bind(node.operand(0));
    total = total ? apply(combinerOf(node.op()), {total, term}) : term;
  }
  return total;
}

/// Gives up the overlaps of `demand` if its stores no longer go steadily up.
KernelCall generateNests(const KernelContext& context, std::vector<Nest> nests, const Value& result,
                         MemoryDemand& demand) {
  const std::string name = nameOfNest(nests.front(), result);
  Rewriter unroll([&](const Expr& node) { return unrolledIfShort(node, context.goal); });
  Rewriter merge = commonSubexpressions();
  for (Nest& nest : nests) {
    const Nest simple = rewritten(rewritten(nest, unroll), merge);
    nest = legalized(context.format.lower(simple, result), context.module.isa());
  }
  if (nests.size() > 1) {
    for (Nest& nest : nests) nest = rewritten(nest, merge);
  } else if (!context.goal.ram) {
    if (auto hoisted = reorderedForHoisting(nests[0], context.format.stored(result), context.module.target())) {
      nests[0] = std::move(*hoisted);
      demand.overlaps.clear();
    }
  }

  std::vector<Value> tensors{context.format.stored(result)};
  for (const Expr& node : nodesOf(rootsOf(nests))) {
    if (node.op() == Op::Load) appendOnce(tensors, node.source());
  }
  std::vector<Argument> arguments;
  arguments.reserve(tensors.size());
  for (const Value& tensor : tensors) {
    arguments.push_back(tensor.isConstant()
                            ? Argument(context.module.addConstant(tensor.constant().sharedBytes(), context.origin))
                            : Argument(context.format.originalOf(tensor)));
  }
  // The longest vectors that the registers can hold, and in the end none.
  for (WidthLimits limits{kLargestGroup, demand.overlaps.empty() || !context.goal.ram};; limits.group /= 2) {
    MachineBuilder code(context.module.isa());
    const std::vector<Reg> parameters = code.parameters(tensors.size());
    std::unordered_map<Value, Reg> bases;
    for (size_t index = 0; index < tensors.size(); ++index) bases.emplace(tensors[index], parameters[index]);
    const bool reorders = emitNests(code, context.module, nests, tensors[0], bases, context.goal, limits);
    if (const std::optional<Callee> callee = context.module.tryToAddKernel(std::move(code), name, context.origin)) {
      if (reorders) demand.overlaps.clear();
      return {*callee, arguments};
    }
    ensure(limits.group > 0, "scalar code needs vector registers");
  }
}

/// The most by which the store's offset can exceed the load's, in bytes.
int64_t leadOver(const Linear& store, int64_t storeBytes, const Linear& load, int64_t loadBytes) {
  Wide lead = store.offset * storeBytes - load.offset * loadBytes;
  const auto add = [&](const Expr& factor, int64_t stride) {
    lead += stride * (stride > 0 ? factor.range().high : factor.range().low);
  };
  for (const auto& [factor, stride] : store.terms) add(factor, stride * storeBytes - load.strideOf(factor) * loadBytes);
  for (const auto& [factor, stride] : load.terms) {
    if (store.strideOf(factor) == 0) add(factor, -stride * loadBytes);
  }
  return static_cast<int64_t>(std::max<Wide>(lead, 0));
}

}  // namespace

MemoryDemand demandOf(const Compute& compute, const Value& result) {
  std::vector<Expr> loads;
  for (const Nest& nest : compute.nests) std::ranges::copy(nodesOf(nest.roots()), std::back_inserter(loads));
  std::erase_if(loads, [](const Expr& node) { return node.op() != Op::Load; });
  if (compute.initial) {
    const bool readAgain =
        std::ranges::any_of(loads, [&](const Expr& load) { return load.source() == compute.initial; });
    return {.inPlace = readAgain ? std::vector<Value>() : std::vector{compute.initial}};
  }
  const auto axes = compute.nests.size() == 1 ? denseAxes(compute.nests[0], result.count()) : std::nullopt;
  if (!axes) return {};

  MemoryDemand demand;
  const Linear store = Linear::of(compute.nests[0].address);
  const int64_t storeBytes = result.elementBytes();
  for (const Value& operand : operandsOf(Instruction{result, compute, {}})) {
    const int64_t loadBytes = operand.elementBytes();
    bool aligned = loadBytes == storeBytes;
    int64_t lead = 0;
    for (const Expr& load : loads) {
      if (load.source() != operand) continue;
      aligned = aligned && Linear::of(load.operand(0)) == store;
      lead = std::max(lead, leadOver(store, storeBytes, Linear::of(load.operand(0)), loadBytes));
    }
    if (aligned) demand.inPlace.push_back(operand);
    // Stores that go steadily up can only harm what lies behind them.
    if (*axes == compute.nests[0].axes) demand.overlaps.push_back({operand, lead});
  }
  return demand;
}

Kernel generateKernel(const KernelContext& context, const Compute& compute, const Value& result) {
  Kernel kernel{{}, demandOf(compute, result)};
  std::vector<Nest> nests;
  for (const Nest& nest : compute.nests) {
    const std::optional<Nest> reordered = reorderedForCache(nest, result, context.module.target());
    if (reordered) kernel.demand.overlaps.clear();
    nests.push_back(reordered.value_or(nest));
  }
  for (std::vector<Nest>& run : jammed(nests, result))
    kernel.calls.push_back(generateNests(context, std::move(run), result, kernel.demand));
  return kernel;
}

}  // namespace onnx2rv::backend
