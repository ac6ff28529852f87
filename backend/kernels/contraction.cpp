// The kernel of a Contraction: picks the generator, and hands the routine its constants.
#include <fmt/format.h>

#include "backend/formats/integer_arithmetic.h"
#include "backend/kernels/kernel.h"
#include "backend/kernels/layer.h"
#include "backend/kernels/shortcut.h"
#include "ir/linear.h"

namespace onnx2rv::backend {
namespace {

using namespace ir;

/// The contraction by its definition, for types that have no tile: soft floats, and integers.
Compute asNest(const Contraction& operation, const Value& result) {
  const Dims dims = operation.input.dims();
  const int64_t groupChannels = dims[3] / operation.groups;
  const int64_t groupOutputs = operation.outputs() / operation.groups;
  const Extent outputs = Extent::upTo(groupOutputs, operation.lengths.outputs);
  Indices axes = variablesFor({dims[0], result.dim(1), result.dim(2), operation.groups, outputs});
  const Expr output = axes[3] * groupOutputs + axes[4];
  const Expr address = flatten({axes[0], axes[1], axes[2], output}, result.dims());
  const Shape window{operation.rows.size, operation.columns.size, Extent::upTo(groupChannels, operation.lengths.terms)};

  Expr value = reduce(Op::Sum, window, [&](const Indices& tap) {
    Expr inside = literal(ElementType::Bool, 1);
    const auto position = [&](const WindowAxis& axis, size_t which) {
      const Expr wanted = axes[which + 1] * axis.stride + tap[which] * axis.dilation - axis.padding;
      inside = inside & (wanted >= 0) & (wanted < dims[which + 1]);
      return clamp(wanted, 0, dims[which + 1] - 1);
    };
    const Expr input = operation.input(
        {axes[0], position(operation.rows, 0), position(operation.columns, 1), axes[3] * groupChannels + tap[2]});
    const Expr set = operation.weights.dim(0) > 1 ? axes[0] : 0;
    const Expr term = flatten(tap, boundsOf(window));
    return select(
        inside,
        input * operation.weights(operation.outputsLast ? Indices{set, term, output} : Indices{set, output, term}), 0);
  });
  if (operation.bias) value = value + load(operation.bias, output);
  if (operation.residual) value = value + load(operation.residual, address);
  if (operation.clamps()) value = clamp(value, operation.low, operation.high);
  std::erase_if(axes, [](const Expr& axis) { return axis.isLiteral(); });
  return {{}, {{axes, address, value}}};
}

/// Six pointers, and the places of the numbers of terms and outputs.
constexpr size_t kCountedArguments = 8;

}  // namespace

Reg loadLength(MachineBuilder& code, Reg place, int64_t bound) {
  const Reg length = code.load(Opcode::Lw, {place});
  code.rarely({Opcode::Bltu, code.constant(bound), length}, [&] { code.move(length, kZero); });
  return length;
}

Kernel generateKernel(const KernelContext& context, const Contraction& contraction, const Value& result) {
  const std::optional<InLanes> inLanes =
      context.module.isa().vectorBytes() > 0 ? chooseLanes(contraction, result) : std::nullopt;
  const Width widest = inLanes ? Width::Vector : Width::Scalar;
  std::unique_ptr<Arithmetic> arithmetic = contraction.quantization
                                               ? makeIntegerArithmetic(context.module, contraction, result, widest)
                                               : context.format.arithmeticFor(contraction, result, widest);
  const bool counted = contraction.lengths.any();
  if (!arithmetic || (counted && arithmetic->traits().scansOperands))
    return generateKernel(context, asNest(contraction, result), result);
  const Instruction* largest = context.pattern;
  const auto layerOfPattern = [&] {
    return largest == nullptr
               ? Layer(contraction, result, *arithmetic, context.goal)
               : Layer(std::get<Contraction>(largest->operation), largest->result, *arithmetic, context.goal);
  };
  const std::optional<Shortcut> shortcut =
      counted || context.isBlock ? std::nullopt : chooseShortcut(layerOfPattern(), context.module.isa());
  if (shortcut && shortcut->winograd) arithmetic = arithmetic->forWinograd();
  const Layer pattern = layerOfPattern();
  Layer layer(contraction, result, *arithmetic, context.goal);
  if (largest != nullptr && pattern.isPointwise() == layer.isPointwise()) layer.pattern = &pattern;
  layer.isBlock = context.isBlock && contraction.weights.isConstant();
  const bool narrow = !counted && layer.usesVectors() && inLanes == InLanes::Pixels;
  const bool depthwise = !counted && !narrow && suitsDepthwise(layer);

  MachineBuilder code(context.module.isa());
  // Caller and callee must agree on how many arguments there are beyond those in registers.
  std::vector<Reg> parameters = code.parameters(counted ? kCountedArguments : kCountedArguments - 2);
  parameters.resize(kCountedArguments);
  const auto countIn = [&](const Value& length, Reg place, int64_t bound) {
    return length ? loadLength(code, place, bound) : Reg{};
  };
  const ContractionPointers pointers{parameters[0],
                                     parameters[1],
                                     parameters[2],
                                     parameters[3],
                                     contraction.residual ? parameters[5] : Reg{},
                                     parameters[4],
                                     countIn(contraction.lengths.terms, parameters[6], contraction.terms()),
                                     countIn(contraction.lengths.outputs, parameters[7], contraction.outputs())};
  arithmetic->begin(code, pointers);
  code.advance(pointers.parameters, layer.traits.headerBytes);
  LayerLayout layout = shortcut
                           ? (shortcut->winograd ? emitWinograd : emitPacked)(code, layer, shortcut->tile, pointers)
                           : (narrow      ? emitNarrow
                              : depthwise ? emitDepthwise
                                          : emitTiled)(code, layer, pointers);
  arithmetic->end(code);

  const auto constant = [&](Bytes bytes, std::string_view what) {
    return context.module.addConstant(SharedBytes::owning(std::move(bytes)),
                                      fmt::format("{} of {}", what, context.origin));
  };
  const std::string kind = shortcut              ? shortcut->name()
                           : depthwise           ? "depthwise"
                           : layer.isPointwise() ? "product"
                                                 : "convolution";
  KernelCall call{context.module.addKernel(std::move(code), kind, context.origin), {result, contraction.input}};
  call.arguments.push_back(contraction.weights.isConstant()
                               ? Argument(constant(std::move(layout.packedWeights), "weights"))
                               : contraction.weights);
  call.arguments.emplace_back(constant(arithmetic->packParameters(), "parameters"));
  if (layout.scratchBytes > 0) call.arguments.emplace_back(Scratch{});
  for (const auto& [position, operand] :
       {std::pair(5, contraction.residual), {6, contraction.lengths.terms}, {7, contraction.lengths.outputs}}) {
    if (!operand) continue;
    call.arguments.resize(position, Scratch{});
    call.arguments.emplace_back(operand);
  }
  if (counted) call.arguments.resize(kCountedArguments, Scratch{});

  Kernel kernel{{call}, {.scratchBytes = layout.scratchBytes}};
  const auto readOnce = [&](const Value& operand) {
    return std::ranges::count(std::array{contraction.input, contraction.weights, contraction.residual}, operand) == 1;
  };
  if (contraction.residual && readOnce(contraction.residual)) kernel.demand.inPlace.push_back(contraction.residual);
  if (layout.overlapLead && readOnce(contraction.input))
    kernel.demand.overlaps.push_back({contraction.input, *layout.overlapLead});
  return kernel;
}

}  // namespace onnx2rv::backend
