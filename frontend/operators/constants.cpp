// Operators that make a tensor from a few numbers.
#include <algorithm>
#include <cmath>

#include "frontend/compose/lengths.h"
#include "frontend/compose/tables.h"
#include "frontend/operators/families.h"

namespace onnx2rv::frontend {
namespace {

Results constant(Node& node) {
  const auto list = [](const auto& values) { return Dims{std::ssize(values)}; };
  if (node.has("value_float")) return Value(Tensor::ofReals(ElementType::Float32, {}, {node.real("value_float")}));
  if (node.has("value_int")) return Value(Tensor::ofIntegers(ElementType::Int64, {}, {node.integer("value_int")}));
  if (node.has("value_floats")) {
    const std::vector<double> values = node.reals("value_floats");
    return Value(Tensor::ofReals(ElementType::Float32, list(values), values));
  }
  if (node.has("value_ints")) {
    const std::vector<int64_t> values = node.integers("value_ints");
    return Value(Tensor::ofIntegers(ElementType::Int64, list(values), values));
  }
  if (node.has("value_string") || node.has("value_strings")) heldTypeOf(DataType::String);
  const TypedTensor tensor = node.tensor(node.has("sparse_value") ? "sparse_value" : "value");
  return Entry(Value(tensor.values, {tensor.type}), tensor.type);
}

Results constantOfShape(Node& node) {
  const TypedTensor fill = node.has("value")
                               ? node.tensor("value")
                               : TypedTensor{DataType::Float32, Tensor::ofReals(ElementType::Float32, {}, {0})};
  const Expr element = onlyElement(Value(fill.values));
  return Entry(node.builder().map(shapeInput(node, 0), [&](const Indices&) { return Expr(element); }), fill.type);
}

Results eyeLike(Node& node) {
  const Value x = node.input(0, 2);
  const int64_t code = node.integer("dtype", static_cast<int64_t>(node.inputType(0)));
  const auto type = static_cast<DataType>(std::clamp<int64_t>(code, -1, INT32_MAX));
  const int64_t diagonal = std::clamp(node.integer("k", 0), -kMostElements, kMostElements);
  const Formula element = [&](const Indices& at) { return cast(equal(at[1] - at[0], diagonal), heldTypeOf(type)); };
  return Entry(node.builder().map(x.shape(), element), type);
}

Value realRange(Node& node) {
  const double start = node.constant(0).real(0);
  const double limit = node.constant(1).real(0);
  const double delta = node.constant(2).real(0);
  const double steps = std::ceil((limit - start) / delta);
  require(delta != 0 && steps <= kMostElements, "a range from {} to {} in steps of {} is too long", start, limit,
          delta);
  const ElementType type = node.input(0).type();
  const std::optional<NarrowFloat>& narrow = factsOf(node.inputType(0)).narrowFloat;
  const auto count = static_cast<int64_t>(std::max(steps, 0.0));
  reserveTable(node.builder(), count);
  return Value(generateTensor(type, {count}, [&](int64_t index) {
    const double element = start + static_cast<double>(index) * delta;
    return roundedTo(type, narrow ? narrow->decode(narrow->encode(element)) : element);
  }));
}

/// How many elements an integer range has. Its ends may be run-time values a known distance apart, or lengths.
Extent rangeExtent(Node& node, int64_t delta) {
  const auto stepsOver = [&](Wide distance) {
    const Wide steps = std::max<Wide>((distance + delta + (delta > 0 ? -1 : 1)) / delta, 0);
    require(steps <= kMostElements, "the range has more than {} elements", kMostElements);
    return static_cast<int64_t>(steps);
  };
  const auto traced = [&](size_t index) { return tracedElements(node.builder(), node.input(index))[0]; };
  if (const std::optional<int64_t> distance = knownDistance(traced(0), traced(1))) return stepsOver(*distance);
  const Expr start = lengthsInput(node, 0)[0];
  const Expr limit = lengthsInput(node, 1)[0];
  if (start.isLiteral() && limit.isLiteral()) return stepsOver(limit.range().low - start.range().low);
  const Expr steps = max((limit - start + delta + (delta > 0 ? -1 : 1)) / delta, 0);
  if (steps.range().high < kMostElements) return extentOf(node.builder(), steps);
  const Wide first = node.constantInteger(0);
  return stepsOver(node.constantInteger(1) - first);
}

Results rangeOperator(Node& node) {
  const ElementType type = node.input(0).type();
  for (const size_t index : {0, 1, 2}) {
    require(node.input(index).count() == 1 && node.input(index).type() == type,
            "start, limit and delta must be single numbers of one type");
  }
  // Each element is rounded once from double, which is at least as exact as any type that this may name.
  if (node.opset() >= 27) node.ignore("stash_type");
  if (isFloat(type)) return realRange(node);
  const int64_t delta = node.constantInteger(2);
  require(delta != 0, "delta must not be 0");
  return node.builder().map({rangeExtent(node, delta)},
                            [&](const Indices& at) { return onlyElement(node.input(0)) + cast(at[0], type) * delta; });
}

Results oneHot(Node& node) {
  const Value indices = node.input(0);
  const int64_t depth = node.constantInteger(1);
  const Value offAndOn = reshaped(node.input(2), {2});
  const int64_t axis = normalizedAxis(node.integer("axis", -1), indices.rank() + 1);
  require(depth > 0, "the depth must be positive, not {}", depth);
  Shape shape = indices.shape();
  shape.insert(shape.begin() + axis, depth);
  const Value result = node.builder().map(shape, [&](Indices at) {
    const Expr position = cast(at[axis], ElementType::Int64);
    at.erase(at.begin() + axis);
    const Expr index = cast(indices(at), ElementType::Int64);
    const Expr hot = node.opset() >= 11 ? select(index < 0, index + depth, index) : index;
    return select(equal(hot, position), offAndOn({1}), offAndOn({0}));
  });
  return Entry(result, node.inputType(2));
}

}  // namespace

Operators constantOperators() {
  return {
      {"Constant", constant},   {"ConstantOfShape", constantOfShape}, {"EyeLike", eyeLike}, {"OneHot", oneHot},
      {"Range", rangeOperator},
  };
}

}  // namespace onnx2rv::frontend
