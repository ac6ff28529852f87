#include "backend/kernels/definition.h"

#include "ir/linear.h"

namespace onnx2rv::backend {

using namespace ir;

Compute asNest(const Contraction& operation, const Value& result) {
  const Dims dims = operation.input.dims();
  const int64_t groupChannels = dims[3] / operation.groups;
  const int64_t groupOutputs = operation.outputs() / operation.groups;
  const Extent outputs = Extent::upTo(groupOutputs, operation.lengths.outputs);
  Indices axes = variablesFor({dims[0], result.dim(1), result.dim(2), operation.groups, outputs});
  const Expr output = axes[3] * groupOutputs + axes[4];
  const Expr address = flatten({axes[0], axes[1], axes[2], output}, result.dims());
  const Shape window{operation.rows.size, operation.columns.size,
                     Extent::upTo(groupChannels, operation.lengths.reductionSize)};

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

}  // namespace onnx2rv::backend
