// The format `fixed`: block floating point between the layers, and float32 wherever that is not enough.
// docs/internals/fixed-point.md gives the reasons for its design.
#include <algorithm>

#include "backend/formats/fixed/block_contractions.h"
#include "backend/formats/fixed/filter_bank.h"
#include "backend/formats/fixed/quantized_borders.h"
#include "backend/formats/fixed/weighted_sums.h"
#include "backend/formats/integer_math.h"
#include "backend/formats/number_format.h"
#include "ir/sensitivity.h"

namespace onnx2rv::backend {
namespace {

using namespace ir;
using namespace fixed;

class BlockRewriter {
 public:
  explicit BlockRewriter(const Function& function) : sensitivity_(function) {
    for (const BasicBlock& block : function.blocks) {
      for (const Instruction& instruction : block.instructions) noteFloatOperands(instruction);
      for (const Value& operand : operandsOf(block.terminator)) rewriting_.floats.insert(operand);
    }
  }

  RewrittenFunction rewrite(Function function) {
    LayerNotes notes;
    for (BlockId id = 0; id < function.blocks.size(); ++id) {
      BasicBlock& block = function.blocks[id];
      for (const Value& parameter : block.parameters) blockOf_.emplace(parameter, id);
      for (const Instruction& original : std::exchange(block.instructions, {})) {
        const std::string_view arithmetic = rewrite(original);
        std::vector<Instruction> parts = std::exchange(rewriting_.instructions, {});
        // The products go to the part that forms them, whose run-time sizes say how many there were.
        const auto products = [](const Instruction& part) { return multiplyAccumulates(part); };
        const Value credited = std::ranges::max_element(parts, {}, products)->result;
        for (Instruction& part : parts) {
          part.origins = original.origins;
          if (!arithmetic.empty()) notes[part.result] = {arithmetic, part.result == credited ? products(original) : 0};
          const BlockId home =
              floatContractionOf(original) != nullptr && parts.size() > 1 ? homeOf(part, function, id) : id;
          blockOf_.emplace(part.result, home);
          function.blocks[home].instructions.push_back(std::move(part));
        }
      }
    }
    return {std::move(function), std::move(notes)};
  }

 private:
  static const Contraction* floatContractionOf(const Instruction& instruction) {
    return instruction.result.type() == ElementType::Float32 ? std::get_if<Contraction>(&instruction.operation)
                                                             : nullptr;
  }

  /// A loop may weigh with the same computed matrix every time, as one over an attention's queries does. The parts that
  /// scale it then go before the loop.
  BlockId homeOf(const Instruction& part, const Function& function, BlockId id) const {
    const auto* back = std::get_if<Jump>(&function.blocks[id].terminator);
    if (back == nullptr || back->target + 1 != id || std::holds_alternative<Contraction>(part.operation)) return id;
    const BlockId before = back->target - 1;
    const auto* enter = std::get_if<Jump>(&function.blocks[before].terminator);
    const auto isKnownBefore = [&](const Value& operand) {
      return operand.isConstant() || blockOf_.at(operand) <= before;
    };
    return enter != nullptr && enter->target == back->target && std::ranges::all_of(operandsOf(part), isKnownBefore)
               ? before
               : id;
  }

  void noteFloatOperands(const Instruction& instruction) {
    if (const auto* compute = std::get_if<Compute>(&instruction.operation)) rewriting_.floats.insert(compute->initial);
    const Contraction* contraction = floatContractionOf(instruction);
    if (contraction == nullptr) return;
    SumMethod& method = methods_[instruction.result] = sensitivity_.methodFor(*contraction, instruction.result);
    if (method != SumMethod::Floats && !contractions_.canRewrite(*contraction, method == SumMethod::WideBlocks))
      method = SumMethod::Floats;
    rewriting_.floats.insert(contraction->weights);
    if (method == SumMethod::Floats) rewriting_.floats.insert({contraction->input, contraction->residual});
  }

  /// Returns the name of the arithmetic, or nothing for an instruction that stays as it is.
  std::string_view rewrite(const Instruction& instruction) {
    const Value& result = instruction.result;
    const auto isBlocks = [&](const Value& operand) { return rewriting_.blocks.contains(operand); };
    if (const Contraction* contraction = floatContractionOf(instruction)) {
      if (const SumMethod method = methods_.at(result); method != SumMethod::Floats) {
        contractions_.rewrite(*contraction, result, method == SumMethod::WideBlocks);
        return method == SumMethod::WideBlocks ? kInWideBlocks : kInBlocks;
      }
      if (std::optional<Compute> bank = asFilterBank(*contraction, result, sensitivity_.decides(instruction))) {
        rewriting_.append(result, std::move(*bank));
        return kInFloats;
      }
    } else if (std::ranges::any_of(operandsOf(instruction), isBlocks)) {
      return rewriteCompute(rewriting_, std::get<Compute>(instruction.operation), result,
                            sensitivity_.decides(instruction));
    }
    rewriting_.append(result, instruction.operation);
    return {};
  }

  Sensitivity sensitivity_;
  std::unordered_map<Value, SumMethod> methods_;
  std::unordered_map<Value, BlockId> blockOf_;
  Rewriting rewriting_;
  ContractionRewriter contractions_{rewriting_};
};

/// What is left in floats after the rewriting is float32's own, but for its functions, which need no libm.
class FixedLowering final : public FormatLowering {
 public:
  FixedLowering(Module& module, const Function& function, Goal goal)
      : floats_(float32Format().start(module, function, goal)),
        hasFpu_(module.isa().floatBytes() > 0),
        sensitivity_(function) {}

  Nest lower(const Nest& nest, const Value& result) override {
    Rewriter expand([&](const Expr& node) { return functions_.expand(hasFpu_ ? node : expandQuantizer(node)); });
    if (!hasFpu_) fuseWeightedSums(nest, expand);
    if (!hasFpu_ && !sensitivity_.needsRelativePrecision(result)) boundedFormulas_.replaceIn(nest, expand);
    return floats_->lower(rewritten(nest, expand), result);
  }

  std::unique_ptr<Arithmetic> arithmeticFor(const Contraction& contraction, const Value& result,
                                            Width widest) override {
    return floats_->arithmeticFor(contraction, result, widest);
  }

 private:
  std::unique_ptr<FormatLowering> floats_;
  bool hasFpu_;
  Sensitivity sensitivity_;
  IntegerMath functions_;
  BoundedFormulas boundedFormulas_;
};

}  // namespace

NumberFormat fixedFormat() {
  return {.name = "fixed",
          .start = [](Module& module, const Function& function, Goal goal) -> std::unique_ptr<FormatLowering> {
            return std::make_unique<FixedLowering>(module, function, goal);
          },
          .rewrite = [](const Function& function) { return BlockRewriter(function).rewrite(function); }};
}

}  // namespace onnx2rv::backend
