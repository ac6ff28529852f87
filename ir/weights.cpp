#include "ir/weights.h"

#include "ir/encoded_folding.h"
#include "ir/interpreter.h"
#include "ir/linear.h"

namespace onnx2rv::ir {

Value rescaledWeights(const Contraction& contraction, const std::function<Expr(const WeightPlace&)>& factor) {
  Value weights = contraction.weights;
  if (!weights.isPlain() && !weights.encoding().isScaled())
    weights = Value(weights.stored(), Encoding::perTensor(weights.encoding().storage, 1));
  const int64_t groupOutputs = contraction.outputs() / contraction.groups;
  const int64_t groupChannels = contraction.input.dim(3) / contraction.groups;
  const Indices axes = variablesFor({weights.dim(0), contraction.groups, groupOutputs,
                                     contraction.rows.size * contraction.columns.size, groupChannels});
  const WeightPlace place{axes[0], axes[1] * groupOutputs + axes[2], axes[1] * groupChannels + axes[4]};
  const Expr term = axes[3] * groupChannels + axes[4];
  const Expr address =
      flatten(contraction.outputsLast ? Indices{place.set, term, place.output} : Indices{place.set, place.output, term},
              weights.dims());
  const Expr product = cast(load(weights, address), ElementType::Float64) * factor(place);
  Nest nest{axes, address, cast(product, weights.type())};
  std::erase_if(nest.axes, [](const Expr& axis) { return axis.isLiteral(); });
  const Instruction scaling{weights.like(weights.shape()), Compute{{}, {nest}}, {}};
  const Value encoded = foldEncoded(scaling);
  return encoded ? encoded : Value(evaluateConstant(scaling).value());
}

}  // namespace onnx2rv::ir
