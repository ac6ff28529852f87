// The kernel of a Contraction: the cheapest plan of any generator, in a routine that is handed its constants.
#include <algorithm>

#include "backend/formats/integer_arithmetic.h"
#include "backend/formats/upper_word_arithmetic.h"
#include "backend/kernels/definition.h"
#include "backend/kernels/held_weights.h"
#include "backend/kernels/kernel.h"
#include "backend/kernels/names.h"
#include "backend/kernels/plan.h"

namespace onnx2rv::backend {
namespace {

using namespace ir;

/// These are the positions of a kernel's arguments. The last two are the places of run-time numbers, not of tensors.
enum KernelArgument : uint8_t {
  kOutput,
  kInput,
  kWeights,
  kParameters,
  kScratch,
  kResidual,
  kReductionSize,
  kOutputs,
  kArguments
};

/// A contraction with the arithmetic that its encodings and its format give it.
class ArithmeticChoice {
 public:
  ArithmeticChoice(const KernelContext& context, const Contraction& contraction, const Value& result)
      : context_(context), contraction_(contraction), result_(result) {
    if (context.module.isa().vectorBytes() > 0) inLanes_ = chooseLanes(contraction, result);
    if (inLanes_ == InLanes::Pixels) widenWeights();
    const Width widest = inLanes_ ? Width::Vector : Width::Scalar;
    if (contraction.quantization) {
      arithmetic_ = makeIntegerArithmetic(context.module, contraction_, result, widest);
    } else if (contraction.upperWords) {
      arithmetic_ = makeUpperWordArithmetic(context.module, contraction_, widest);
    } else {
      arithmetic_ = context.format.arithmeticFor(contraction_, result, widest);
    }
  }
  /// The arithmetic refers to the contraction.
  ArithmeticChoice(const ArithmeticChoice&) = delete;
  ArithmeticChoice& operator=(const ArithmeticChoice&) = delete;

  /// Past a run-time number of terms lies garbage, which must not be scanned.
  bool hasTiles() const { return arithmetic_ && !(contraction_.lengths.any() && arithmetic_->traits().scansOperands); }

  /// A plan may bring an arithmetic of its own.
  Layer layer(Arithmetic* instead = nullptr) const {
    Layer layer(contraction_, result_, instead != nullptr ? *instead : *arithmetic_, context_.module.target(),
                context_.goal);
    if (layer.usesVectors() && !layer.isCounted()) layer.inLanes = inLanes_.value_or(InLanes::Channels);
    if (layer.constantWeights) layer.weightOrder = context_.weightOrder;
    layer.room = context_.room;
    return layer;
  }

 private:
  /// A layer of one or two outputs has few weights, and its generator takes them only as they are.
  void widenWeights() {
    contraction_.weights = Value(contraction_.weights.constant());
    contraction_.tied = false;
  }

  const KernelContext& context_;
  Contraction contraction_;
  const Value& result_;
  std::optional<InLanes> inLanes_;
  std::unique_ptr<Arithmetic> arithmetic_;
};

ContractionPointers takeArguments(MachineBuilder& code, const Contraction& contraction) {
  // Caller and callee must agree on how many arguments there are beyond those in registers.
  const std::vector<Reg> arguments = code.parameters(contraction.lengths.any() ? kArguments : kReductionSize);
  ContractionPointers pointers{.output = arguments[kOutput],
                               .input = arguments[kInput],
                               .weights = arguments[kWeights],
                               .parameters = arguments[kParameters],
                               .scratch = arguments[kScratch]};
  if (contraction.residual) pointers.residual = arguments[kResidual];
  if (contraction.lengths.reductionSize)
    pointers.reductionSize = loadLength(code, arguments[kReductionSize], contraction.reductionSize());
  if (contraction.lengths.outputs) pointers.outputs = loadLength(code, arguments[kOutputs], contraction.outputs());
  return pointers;
}

/// The scales of scaled weights follow the arithmetic's parameters, whose sizes are multiples of a word.
Bytes parametersOf(const Layer& layer) {
  Bytes parameters = layer.arithmetic.packParameters();
  if (const ScaledWeights* scaled = layer.codec.scaled())
    std::ranges::copy(scaled->packTable(), std::back_inserter(parameters));
  return parameters;
}

/// An argument that the kernel does not read is left off where it can be, and otherwise points to the scratch.
KernelCall callOf(const Callee& callee, const KernelContext& context, const Layer& layer, EmittedLayer& emitted,
                  Bytes parameters) {
  const Contraction& contraction = layer.operation;
  const auto constant = [&](Bytes bytes, std::string_view what) {
    return context.module.addConstant(SharedBytes::owning(std::move(bytes)),
                                      fmt::format("{} of {}", what, context.origin));
  };
  KernelCall call{callee, {layer.result, contraction.input, contraction.weights}};
  std::vector<Argument>& arguments = call.arguments;
  // A hart's share of tied weights is a run of the table's rows.
  if (const auto inTable = contraction.tied ? context.module.findInConstants(emitted.packedWeights) : std::nullopt) {
    arguments[kWeights] = inTable->symbol;
    call.offsets = {0, 0, inTable->offset};
  } else if (layer.constantWeights) {
    arguments[kWeights] = constant(std::move(emitted.packedWeights), "weights");
  }
  if (!parameters.empty()) arguments.emplace_back(constant(std::move(parameters), "parameters"));
  if (emitted.scratchBytes > 0) arguments.resize(kScratch + 1, Scratch{});
  for (const auto& [position, operand] : {std::pair(kResidual, contraction.residual),
                                          {kReductionSize, contraction.lengths.reductionSize},
                                          {kOutputs, contraction.lengths.outputs}}) {
    if (!operand) continue;
    arguments.resize(position, Scratch{});
    arguments.emplace_back(operand);
  }
  if (layer.isCounted()) arguments.resize(kArguments, Scratch{});
  return call;
}

}  // namespace

Reg loadLength(MachineBuilder& code, Reg place, int64_t bound) {
  const Reg length = code.load(Opcode::Lw, {place});
  code.rarely({Opcode::Bltu, code.constant(bound), length}, [&] { code.move(length, kZero); });
  return length;
}

bool isReadOnce(const Contraction& contraction, const Value& operand) {
  return operand &&
         std::ranges::count(std::array{contraction.input, contraction.weights, contraction.residual}, operand) == 1;
}

Kernel generateKernel(const KernelContext& context, const Contraction& contraction, const Value& result) {
  const ArithmeticChoice choice(context, contraction, result);
  if (!choice.hasTiles()) return generateKernel(context, asNest(contraction, result), result);
  const Plans plans = plansFor(choice.layer());
  const Plan& plan = cheapest(plans, choice.layer());
  const Layer layer = choice.layer(plan.arithmetic.get());

  MachineBuilder code(context.module.isa());
  ContractionPointers pointers = takeArguments(code, contraction);
  code.describeTraffic(pointers.weights, plan.traffic.weights);
  code.describeTraffic(pointers.parameters, plan.traffic.parameters);
  code.describeTraffic(pointers.input, plan.traffic.inputs);
  Bytes parameters = parametersOf(layer);
  const int64_t heldParameterBytes = holdParameters(code, layer, plan, std::ssize(parameters), pointers);
  if (const ScaledWeights* scaled = layer.codec.scaled())
    pointers.blocks = scaled->pointInto(code, {pointers.parameters, std::ssize(layer.arithmetic.packParameters())});
  layer.arithmetic.weights().begin(code);
  layer.arithmetic.begin(code, pointers);
  code.advance(pointers.parameters, layer.traits.headerBytes);
  EmittedLayer emitted = emitWithHeldWeights(code, layer, plan, pointers);
  emitted.scratchBytes += heldParameterBytes;
  layer.arithmetic.end(code);
  code.describeWorstCase(plan.addedAtWorst);
  const std::string name = fmt::format("{}_{}", nameOfContraction(contraction, result), emitted.method);
  const Callee callee = context.module.addKernel(std::move(code), name, context.origin);

  Kernel kernel{{callOf(callee, context, layer, emitted, std::move(parameters))},
                {.scratchBytes = emitted.scratchBytes}};
  if (isReadOnce(contraction, contraction.residual)) kernel.demand.inPlace.push_back(contraction.residual);
  if (emitted.overlapLead && isReadOnce(contraction, contraction.input))
    kernel.demand.overlaps.push_back({contraction.input, *emitted.overlapLead});
  return kernel;
}

std::optional<WeightOrder> weightOrderOf(const KernelContext& context, const Contraction& contraction,
                                         const Value& result) {
  const ArithmeticChoice choice(context, contraction, result);
  if (!choice.hasTiles()) return std::nullopt;
  return cheapest(plansFor(choice.layer()), choice.layer()).weightOrder;
}

std::optional<WeightOrder> weightOrderForAnyHeight(const KernelContext& context, const Contraction& contraction,
                                                   const Value& result) {
  constexpr int64_t kTileSide = 4;
  const ArithmeticChoice choice(context, contraction, result);
  if (!choice.hasTiles()) return std::nullopt;
  Layer onePixel = choice.layer();
  onePixel.outputRows = 1;
  onePixel.outputColumns = 1;
  onePixel.inLanes = InLanes::Channels;
  // The order serves the taller blocks too, so a little more code for one row counts for less.
  onePixel.goal.repeats *= 2;
  Plans plans = offerTiles(onePixel);
  std::ranges::move(offerSkipping(onePixel), std::back_inserter(plans));
  const auto dividesBadly = [&](const Plan& plan) {
    const int64_t width = plan.weightOrder->channels;
    return width % kTileSide != 0 && width != onePixel.groupOutputs();
  };
  if (!onePixel.usesVectors() && !std::ranges::all_of(plans, dividesBadly) && !context.module.isa().isEmbedded())
    std::erase_if(plans, dividesBadly);
  return cheapest(plans, onePixel).weightOrder;
}

}  // namespace onnx2rv::backend
