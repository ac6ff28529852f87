#include "ir/constant_folder.h"

#include <algorithm>
#include <cstring>

#include "ir/encoded_folding.h"
#include "ir/interpreter.h"
#include "ir/loop_tree.h"
#include "support/error.h"
#include "support/os/memory.h"

namespace onnx2rv::ir {
namespace {

double stepsOf(const std::vector<Statement>& statements) {
  double steps = 0;
  for (const auto& [kind, expr, body, nest] : statements) {
    ++steps;
    if (kind == Statement::Kind::Repeat || kind == Statement::Kind::Reduce) {
      const Expr& variable = kind == Statement::Kind::Repeat ? expr : expr.operand(1);
      steps += static_cast<double>(variable.tripCount()) * (1 + stepsOf(body));
    }
  }
  return steps;
}

/// The one number that the instruction stores everywhere, if that is all it does.
std::optional<Number> fillOf(const Instruction& instruction) {
  const auto* compute = std::get_if<Compute>(&instruction.operation);
  if (compute == nullptr || compute->initial || compute->nests.size() != 1) return std::nullopt;
  const Expr& value = compute->nests[0].value;
  return value.isLiteral() ? std::optional(value.number()) : std::nullopt;
}

}  // namespace

FoldingCost foldingCostOf(const Instruction& instruction) {
  const auto count = static_cast<double>(instruction.result.count());
  FoldingCost cost{0, count * bytesOf(instruction.result.type())};
  if (const auto* contraction = std::get_if<Contraction>(&instruction.operation)) {
    // The interpreter widens all three tensors to 64 bits. Its products run in a tight loop.
    constexpr double kProductsPerStep = 4;
    const double elements = count + static_cast<double>(contraction->input.count() + contraction->weights.count());
    const auto taps = static_cast<double>(contraction->rows.size * contraction->columns.size);
    cost.steps = elements + count * (taps + static_cast<double>(contraction->reductionSize()) / kProductsPerStep);
    cost.bytes += elements * sizeof(double);
    return cost;
  }
  for (const Nest& nest : std::get<Compute>(instruction.operation).nests)
    cost.steps += stepsOf(loopTreeOf(nest, instruction.result));
  return cost;
}

std::optional<Value> ConstantFolder::fold(const Instruction& instruction) {
  if (!std::ranges::all_of(operandsOf(instruction), &Value::isConstant)) return std::nullopt;
  const Value& result = instruction.result;
  if (const std::optional<Number> element = fillOf(instruction))
    return filled(result.type(), result.count(), *element).reshaped(result.shape());
  spend(foldingCostOf(instruction));
  if (const Value encoded = foldEncoded(instruction)) return encoded.reshaped(result.shape());
  const std::optional<Tensor> constant = evaluateConstant(instruction);
  return constant ? std::optional(Value(*constant).reshaped(result.shape())) : std::nullopt;
}

void ConstantFolder::spend(FoldingCost cost) {
  constexpr std::string_view kAdvice = "check the shapes, or store the result in the model as a weight";
  constexpr double kMebibyte = 1 << 20;
  const FoldingCost total{spent_.steps + cost.steps, spent_.bytes + cost.bytes};
  require(total.bytes <= allowance_.bytes,
          "the constants that the model computes would take {:.0f} MiB, and the limit for its size is {:.0f} MiB; {}",
          std::ceil(total.bytes / kMebibyte), std::floor(allowance_.bytes / kMebibyte), kAdvice);
  require(total.steps <= allowance_.steps,
          "computing the model's constants would take {:.3g} operations, and the limit for its size is {:.3g}; {}",
          total.steps, allowance_.steps, kAdvice);
  spent_ = total;
}

Value ConstantFolder::filled(ElementType type, int64_t count, Number element) {
  const std::tuple key{type, count, bitPatternOf(element, type)};
  if (const auto known = fills_.find(key); known != fills_.end()) return known->second;
  const size_t size = count * bytesOf(type);
  spend({0, static_cast<double>(size)});
  Bytes bytes = zeroedBytes(count * bytesOf(type));
  if (count > 0) writeElement(bytes.data(), type, 0, element);
  for (size_t done = bytesOf(type); done < size; done *= 2)
    std::memcpy(bytes.data() + done, bytes.data(), std::min(done, size - done));
  Value value(Tensor(type, {count}, std::move(bytes)));
  constexpr size_t kLeastShared = 1 << 20;
  if (size >= kLeastShared) fills_.emplace(key, value);
  return value;
}

}  // namespace onnx2rv::ir
