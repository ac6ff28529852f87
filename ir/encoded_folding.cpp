// An element of the result is written as three expressions: what is stored, its zero point and its scale. The first is
// evaluated for every element, and the other two only along the axes that they depend on.
#include "ir/encoded_folding.h"

#include "ir/interpreter.h"
#include "ir/linear.h"
#include "ir/packed_constants.h"
#include "support/algorithms.h"
#include "support/rounding.h"

namespace onnx2rv::ir {
namespace {

struct EncodedElement {
  Expr stored;
  /// The zero point is an int64, and the scale a float64. Both are absent in a storage that has no scales.
  Expr zeroPoint{};
  Expr scale{};
};

/// Exporters that lack DequantizeLinear write it as a Cast of the stored bytes, and a product.
bool castsStoredIntegers(const Expr& expr) {
  if (expr.op() != Op::Cast || expr.type() != ElementType::Float32) return false;
  const Expr& loaded = expr.operand(0);
  return loaded.op() == Op::Load && (loaded.type() == ElementType::Int8 || loaded.type() == ElementType::UInt8);
}

class Decomposer {
 public:
  /// Every element must come from constants with this storage, which all have scales or all lack them.
  Decomposer(DataType storage, bool isScaled) : storage_(storage), isScaled_(isScaled) {}

  std::optional<EncodedElement> operator()(const Expr& expr) {
    if (!known_.contains(expr)) known_.emplace(expr, decompose(expr));
    return known_.at(expr);
  }

 private:
  struct Tables {
    Value stored;
    Value zeroPoints;
    Value scales;
  };

  static EncodedElement unscaled(const Expr& stored) {
    return {stored, literal(ElementType::Int64, 0), literal(ElementType::Float64, 1)};
  }

  std::optional<EncodedElement> decompose(const Expr& expr) {
    if (expr.op() == Op::Load) return ofLoad(expr);
    if (expr.op() == Op::Select) return ofSelect(expr);
    if (expr.isLiteral(0) && !std::signbit(expr.number().real)) {
      const Expr zero = literal(heldTypeOf(storage_), 0);
      return isScaled_ ? unscaled(zero) : EncodedElement{zero};
    }
    if (!isScaled_ || !isFloat(expr.type())) return std::nullopt;
    if (castsStoredIntegers(expr)) {
      if (expr.operand(0).source().encoding().storage != storage_) return std::nullopt;
      return unscaled(expr.operand(0));
    }
    switch (expr.op()) {
      case Op::Cast: return isFloat(expr.operand(0).type()) ? (*this)(expr.operand(0)) : std::nullopt;
      case Op::Negate: return rescaled(expr.operand(0), Op::Multiply, -1.0);
      case Op::Divide: return rescaled(expr.operand(0), Op::Divide, expr.operand(1));
      case Op::Multiply:
        if (auto product = rescaled(expr.operand(0), Op::Multiply, expr.operand(1))) return product;
        return rescaled(expr.operand(1), Op::Multiply, expr.operand(0));
      case Op::Subtract: return withZeroPoint(expr.operand(0), expr.operand(1));
      default: return std::nullopt;
    }
  }

  std::optional<EncodedElement> ofLoad(const Expr& expr) {
    const Value& source = expr.source();
    const Encoding& encoding = source.encoding();
    if (encoding.storage != storage_ || encoding.isScaled() != isScaled_) return std::nullopt;
    if (!isScaled_) return EncodedElement{expr};
    if (!tables_.contains(source)) {
      const Dims blocks{std::ssize(encoding.scales)};
      tables_[source] = {Value(source.stored()),
                         Value(Tensor::ofIntegers(ElementType::Int64, blocks, encoding.zeroPoints)),
                         Value(Tensor::ofReals(ElementType::Float64, blocks, encoding.scales))};
    }
    const Tables& tables = tables_.at(source);
    const Expr block = blockAt(encoding, expr.operand(0));
    const auto lookUp = [&](const Value& table) {
      return table.uniformValue() ? literal(table.type(), *table.uniformValue()) : load(table, block);
    };
    return EncodedElement{load(tables.stored, expr.operand(0)), lookUp(tables.zeroPoints), lookUp(tables.scales)};
  }

  std::optional<EncodedElement> ofSelect(const Expr& expr) {
    const Expr& condition = expr.operand(0);
    const std::optional<EncodedElement> then = (*this)(expr.operand(1));
    const std::optional<EncodedElement> otherwise = (*this)(expr.operand(2));
    if (!then || !otherwise) return std::nullopt;
    if (!isScaled_) return EncodedElement{select(condition, then->stored, otherwise->stored)};
    // Padding takes the scale of the element that it stands in for, so that it does not break up the blocks.
    if (expr.operand(2).isLiteral()) {
      const Expr padding = cast(then->zeroPoint, then->stored.type());
      return EncodedElement{select(condition, then->stored, padding), then->zeroPoint, then->scale};
    }
    return EncodedElement{select(condition, then->stored, otherwise->stored),
                          select(condition, then->zeroPoint, otherwise->zeroPoint),
                          select(condition, then->scale, otherwise->scale)};
  }

  std::optional<EncodedElement> rescaled(const Expr& operand, Op op, const Expr& factor) {
    std::optional<EncodedElement> element = (*this)(operand);
    if (element) element->scale = apply(op, {element->scale, cast(factor, ElementType::Float64)});
    return element;
  }

  std::optional<EncodedElement> withZeroPoint(const Expr& operand, const Expr& subtrahend) {
    std::optional<EncodedElement> element = (*this)(operand);
    if (!element || !element->scale.isLiteral(1) || !element->zeroPoint.isLiteral(0) || isFloat(heldTypeOf(storage_)) ||
        !subtrahend.isLiteral())
      return std::nullopt;
    element->zeroPoint = literal(ElementType::Int64, subtrahend);
    const bool isStorable = subtrahend.isLiteral(static_cast<double>(element->zeroPoint.number().integer)) &&
                            element->zeroPoint.range().within(rangeOf(storage_));
    return isStorable ? element : std::nullopt;
  }

  DataType storage_;
  bool isScaled_;
  std::unordered_map<Expr, std::optional<EncodedElement>> known_;
  std::unordered_map<Value, Tables> tables_;
};

/// Returns an encoding with the storage of the first encoded constant that the nests read, and with scales if it has
/// any.
std::optional<Encoding> storageReadBy(const Compute& compute) {
  for (const Nest& nest : compute.nests) {
    for (const Expr& node : nodesOf(nest.value)) {
      if (castsStoredIntegers(node)) return Encoding::perTensor(node.operand(0).source().encoding().storage, 1);
      if (node.op() != Op::Load || node.source().isPlain()) continue;
      const Encoding& encoding = node.source().encoding();
      if (encoding.isScaled()) return Encoding::perTensor(encoding.storage, 1);
      if (node.type() == nest.value.type()) return encoding;
    }
  }
  return std::nullopt;
}

/// Runs the nests with one part of each of their elements as the value.
std::optional<Tensor> evaluatePart(Compute compute, const Dims& dims, const std::vector<EncodedElement>& elements,
                                   Expr EncodedElement::*part) {
  for (size_t index = 0; index < elements.size(); ++index) compute.nests[index].value = elements[index].*part;
  return evaluateConstant({Value((elements[0].*part).type(), shapeOf(dims)), std::move(compute), {}});
}

/// Cuts the result into blocks, and returns nests that take one iteration for each block.
Compute overBlocks(const Compute& compute, const Value& result, const EncodedElement& first, Encoding& encoding) {
  const auto axes = compute.nests.size() == 1 ? denseAxes(compute.nests[0], result.count()) : std::nullopt;
  if (!axes) {
    encoding.dims = result.bounds();
    encoding.block = Dims(result.rank(), 1);
    return compute;
  }
  encoding.dims.clear();
  Nest table;
  Indices blocks;
  for (const Expr& axis : *axes) {
    const bool varies = first.scale.dependsOn(axis) || first.zeroPoint.dependsOn(axis);
    encoding.dims.push_back(axis.tripCount());
    encoding.block.push_back(varies ? 1 : axis.tripCount());
    blocks.push_back(varies ? axis : literal(ElementType::Int32, 0));
    if (varies) table.axes.push_back(axis);
  }
  table.address = flatten(blocks, encoding.blockCounts());
  return {{}, {table}};
}

}  // namespace

Value foldEncoded(const Instruction& instruction) {
  const Value& result = instruction.result;
  const auto* compute = std::get_if<Compute>(&instruction.operation);
  if (compute == nullptr || compute->initial || result.count() == 0 || result.type() == ElementType::Float64) return {};
  if (!std::ranges::all_of(operandsOf(instruction), &Value::isConstant)) return {};
  std::optional<Encoding> encoding = storageReadBy(*compute);
  if (!encoding || result.type() != (encoding->isScaled() ? ElementType::Float32 : encoding->heldType())) return {};

  Decomposer decompose(encoding->storage, encoding->isScaled());
  std::vector<EncodedElement> elements;
  for (const Nest& nest : compute->nests) {
    const std::optional<EncodedElement> element = decompose(nest.value);
    if (!element) return {};
    elements.push_back(*element);
  }
  const std::optional<Tensor> stored = evaluatePart(*compute, result.bounds(), elements, &EncodedElement::stored);
  if (!stored) return {};
  if (!encoding->isScaled()) return {*stored, *encoding};

  const Compute blocks = overBlocks(*compute, result, elements[0], *encoding);
  const Dims counts = encoding->blockCounts();
  const std::optional<Tensor> scales = evaluatePart(blocks, counts, elements, &EncodedElement::scale);
  const std::optional<Tensor> zeroPoints = evaluatePart(blocks, counts, elements, &EncodedElement::zeroPoint);
  if (!scales || !zeroPoints) return {};
  encoding->scales = scales->reals();
  encoding->zeroPoints = zeroPoints->integers();
  return {*stored, encoding->simplified()};
}

}  // namespace onnx2rv::ir
