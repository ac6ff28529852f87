#include "backend/program.h"

#include "backend/harts/jobs.h"
#include "backend/schedule.h"
#include "ir/builder.h"
#include "ir/error.h"
#include "ir/memory/liveness.h"

namespace onnx2rv::backend {
namespace {

using namespace ir;

/// Kernels read a contraction's input and its lengths in the arena's format, which a constant is not in. Nor can a loop
/// over images step through packed weights.
Function withInputsInArena(Function function) {
  for (BasicBlock& block : function.blocks) {
    std::vector<Instruction> instructions;
    for (Instruction& instruction : block.instructions) {
      if (auto* contraction = std::get_if<Contraction>(&instruction.operation)) {
        std::vector<Value*> operands = contraction->lengths.all();
        operands.push_back(&contraction->input);
        if (contraction->lengths.any() && contraction->weights.dim(0) > 1) operands.push_back(&contraction->weights);
        for (Value* operand : operands) {
          if (!*operand || !operand->isConstant()) continue;
          const Value copy(operand->type(), operand->shape());
          instructions.push_back({copy, copyOf(*operand), instruction.origins});
          *operand = copy;
        }
      }
      instructions.push_back(std::move(instruction));
    }
    block.instructions = std::move(instructions);
  }
  return function;
}

/// Kernels first, then memory for what they ask, then the calls with their addresses.
/// For several harts, it reorders the function's instructions.
class Planner {
 public:
  Planner(Function& function, Module& module, const Target& target)
      : function_(function),
        module_(module),
        goal_(target.goal),
        crew_(crewFor(target.harts, target.goal)),
        fixed_(makeFixedFormat(module, function)),
        floats_(makeFloatFormat(module, target.goal)),
        format_(target.precision == Precision::Q16 ? *fixed_ : *floats_) {
    std::unordered_map<Value, MemoryDemand> demands;
    for (BasicBlock& block : function.blocks) {
      for (const Instruction& instruction : block.instructions)
        jobs_.emplace(instruction.result, generate(instruction, crew_));
      if (crew_.harts > 1) placeSideBySide(block, jobs_, crew_);
    }
    for (const auto& [result, job] : jobs_) demands.emplace(result, job.demand);
    plan_ = planMemory(function, demands, [&](ElementType type) { return bytesOf(format_.storageOf(type)); });
  }

  int64_t progressOffset() const { return roundUp(plan_.bytes, kArenaAlignment); }

  int64_t offsetOf(const Value& value) const { return plan_.offsets.at(value); }

  Slot slotOf(const Port& port, const Value& value) const {
    const Region region = regionOf(value);
    return {port, format_.storageOf(value.type()), region.offset, region.bytes};
  }

  Slot slotOfOutput(const Port& port, const Value& value) const {
    Slot slot = slotOf(port, value);
    for (const std::optional<size_t>& length : port.lengths) {
      slot.lengthOffsets.push_back(length ? std::optional(plan_.offsets.at(function_.returned()[*length]))
                                          : std::nullopt);
    }
    return slot;
  }

  Schedule schedule() {
    Schedule schedule{.stages = {}, .reset = {}, .progressOffset = progressOffset(), .harts = crew_.harts};
    for (BlockId id = 0; id < function_.blocks.size(); ++id) schedule.stages.push_back(stageOf(id));
    for (const StateLink& state : function_.states) {
      const Value& input = function_.blocks[0].parameters[state.input];
      const Value zeros(generateTensor(input.type(), input.bounds(), [](int64_t) { return Number{}; }));
      addCopyStep(schedule.reset, {zeros, input}, {{{"State", function_.inputs[state.input].name}}});
    }
    schedule.farConstants = module_.hasFarConstants();
    for (const Value& input : function_.blocks[0].parameters) schedule.liveIn.push_back(regionOf(input));
    return schedule;
  }

  /// Those that are in use during any of `layers`.
  std::vector<ArenaBuffer> buffersDuring(const std::vector<LayerFacts>& layers) const {
    std::vector<std::string> portNames;
    std::unordered_multimap<Value, size_t> portsOfValue;
    const auto addPorts = [&](const std::vector<Port>& ports, const std::vector<Value>& values) {
      for (size_t index = 0; index < ports.size(); ++index) {
        portsOfValue.emplace(values[index], portNames.size());
        portNames.push_back(ports[index].name);
      }
    };
    addPorts(function_.inputs, function_.blocks[0].parameters);
    addPorts(function_.outputs, function_.returned());
    std::vector<ArenaBuffer> buffers;
    for (const PlacedBuffer& placed : plan_.buffers) {
      const size_t first = std::ranges::lower_bound(layers, placed.firstStep, {}, &LayerFacts::step) - layers.begin();
      const size_t end = std::ranges::upper_bound(layers, placed.lastStep, {}, &LayerFacts::step) - layers.begin();
      if (first == end || placed.bytes == 0) continue;
      buffers.push_back({placed.offset, placed.bytes, first, end - 1, placed.values.empty()});
      std::vector<size_t> held;
      for (const Value& value : placed.values) {
        for (auto [port, last] = portsOfValue.equal_range(value); port != last; ++port) held.push_back(port->second);
      }
      std::ranges::sort(held);
      for (const size_t port : held) buffers.back().ports.push_back(portNames[port]);
    }
    return buffers;
  }

 private:
  Job generate(const Instruction& instruction, Crew crew) {
    const auto* compute = std::get_if<Compute>(&instruction.operation);
    const KernelContext context{module_, compute != nullptr && compute->quantized ? *fixed_ : format_, goal_,
                                describe(instruction.origins)};
    try {
      return generateJob(context, instruction, crew);
    } catch (const UserError& error) {
      fail("{}: {}", context.origin, error.what());
    }
  }

  Region regionOf(const Value& value) const {
    return {value, offsetOf(value), value.count() * bytesOf(format_.storageOf(value.type()))};
  }

  /// The operands are taken from the calls themselves, so the verifier sees every pointer that a kernel gets.
  Effects effectsOf(const Job& job, const Instruction& instruction) const {
    Effects effects{.result = regionOf(instruction.result)};
    if (job.demand.scratchBytes > 0)
      effects.scratch = {{}, plan_.scratchOffsets.at(instruction.result), job.demand.scratchBytes};
    const auto read = [&](const Value& value) {
      if (!value || value.isConstant() || value == instruction.result) return;
      Operand& operand = effects.operands.emplace_back(Operand{regionOf(value), contains(job.demand.inPlace, value)});
      const auto overlap = std::ranges::find(job.demand.overlaps, value, &MemoryDemand::Overlap::operand);
      if (overlap != job.demand.overlaps.end()) operand.lead = overlap->lead;
    };
    if (const auto* compute = std::get_if<Compute>(&instruction.operation)) read(compute->initial);
    for (const HartCall& each : job.calls) {
      for (const Argument& argument : each.call.arguments) {
        if (const auto* value = std::get_if<Value>(&argument)) read(*value);
      }
    }
    return effects;
  }

  void addCalls(Step& step, const Job& job, const Instruction& instruction) const {
    const auto scratch = plan_.scratchOffsets.find(instruction.result);
    const auto locate = Overloaded{
        [&](const Value& value) { return Location(plan_.offsets.at(value)); },
        [&](Scratch) { return Location(scratch == plan_.scratchOffsets.end() ? 0 : scratch->second); },
        [](const std::string& symbol) { return Location(symbol); },
    };
    for (const auto& [call, offsets, hart] : job.calls) {
      std::vector<Location>& arguments = step.calls.emplace_back(ScheduledCall{call.callee, {}, hart}).arguments;
      for (size_t index = 0; index < call.arguments.size(); ++index) {
        Location& location = arguments.emplace_back(std::visit(locate, call.arguments[index]));
        if (offsets[index] != 0) std::get<int64_t>(location) += offsets[index];
      }
    }
  }

  /// Adds nothing where the plan has put both values in one place.
  void addCopy(Step& step, const Move& move) {
    if (!move.from.isConstant() && plan_.offsets.at(move.from) == plan_.offsets.at(move.to)) return;
    const Instruction copy{move.to, copyOf(move.from), step.facts.origins};
    addCalls(step, generate(copy, crewFor(1, goal_)), copy);
  }

  void addCopyStep(std::vector<Step>& steps, const Move& move, LayerFacts facts) {
    Step step{{}, std::move(facts)};
    addCopy(step, move);
    if (step.calls.empty()) return;
    step.effects.result = regionOf(move.to);
    if (!move.from.isConstant()) step.effects.operands = {{regionOf(move.from)}};
    steps.push_back(std::move(step));
  }

  /// Adds the copies of a terminator's moves, and notes what must be in the arena once they are made.
  void finishStage(Stage& stage, BlockId id) {
    const Terminator& terminator = function_.blocks[id].terminator;
    for (const Move& move : movesOf(function_, terminator)) {
      const size_t stepsBefore = stage.steps.size();
      addCopyStep(stage.steps, move,
                  {.origins = {{"Copy", "carried value"}}, .block = id, .step = plan_.steps[id].back()});
      stage.liveOut.push_back(regionOf(stage.steps.size() > stepsBefore ? move.to : move.from));
      stage.passed.push_back(regionOf(move.to));
    }
    if (const auto* branch = std::get_if<Branch>(&terminator)) {
      stage.conditionOffset = offsetOf(branch->condition);
      stage.liveOut.push_back(regionOf(branch->condition));
    } else if (const auto* exit = std::get_if<ir::Return>(&terminator)) {
      for (const Value& value : exit->values) stage.liveOut.push_back(regionOf(value));
      // A size that the caller has chosen lasts into the next run.
      for (size_t dim = 0; dim < function_.dims.size(); ++dim) {
        if (!function_.dims[dim].next) stage.liveOut.push_back(regionOf(function_.valueOfDim(dim)));
      }
    }
  }

  std::vector<LayerFacts::Length> lengthsOf(const Instruction& instruction) const {
    const auto* contraction = std::get_if<Contraction>(&instruction.operation);
    if (contraction == nullptr) return {};
    std::vector<LayerFacts::Length> lengths;
    const auto add = [&](const Value& length, int64_t bound) {
      if (length && !length.isConstant() && bound > 0) lengths.push_back({offsetOf(length), bound});
    };
    add(contraction->lengths.images, instruction.result.dim(0));
    add(contraction->lengths.rows, instruction.result.dim(1));
    add(contraction->lengths.terms, contraction->terms());
    add(contraction->lengths.outputs, contraction->outputs());
    return lengths;
  }

  Stage stageOf(BlockId id) {
    const BasicBlock& block = function_.blocks[id];
    Stage stage{.steps = {},
                .successors = successorsOf(block.terminator),
                .aborts = std::holds_alternative<Abort>(block.terminator)};
    for (const Instruction& instruction : block.instructions) {
      const auto* compute = std::get_if<Compute>(&instruction.operation);
      const LayerFacts facts{instruction.origins,
                             plan_.bytesInUse.at(instruction.result),
                             multiplyAccumulates(instruction),
                             id,
                             plan_.steps[id][stage.steps.size()],
                             lengthsOf(instruction)};
      Step& step = stage.steps.emplace_back(Step{{}, facts});
      const Job& job = jobs_.at(instruction.result);
      if (compute != nullptr && compute->initial) addCopy(step, {compute->initial, instruction.result});
      ensure(step.calls.empty() || !job.divided, "other harts would not wait for the copy that an update starts with");
      for (ScheduledCall& copy : step.calls) copy.hart = job.calls.empty() ? 0 : job.calls[0].hart;
      addCalls(step, job, instruction);
      step.effects = effectsOf(job, instruction);
      step.besidePrevious = job.demand.besidePrevious;
    }
    finishStage(stage, id);
    return stage;
  }

  const Function& function_;
  Module& module_;
  Goal goal_;
  Crew crew_;
  std::unique_ptr<NumberFormat> fixed_;
  std::unique_ptr<NumberFormat> floats_;
  /// The one of those that float tensors are held in.
  NumberFormat& format_;
  std::unordered_map<Value, Job> jobs_;
  MemoryPlan plan_;
};

}  // namespace

Program generateProgram(Function function, const Target& target) {
  function = isolateTerminators(withInputsInArena(std::move(function)));
  Program program{Module(target.isa, target.name)};
  Planner planner(function, program.module, target);

  program.arenaBytes = planner.progressOffset() + kProgressBytes + (target.harts > 1 ? target.harts * kSeatBytes : 0);
  if (target.isa.xlen() == 32 && program.arenaBytes > INT32_MAX) {
    fail("the model needs {} bytes of RAM, which is more than RV32 can address; use an RV64 --march",
         program.arenaBytes);
  }
  for (size_t index = 0; index < function.inputs.size(); ++index) {
    program.inputs.push_back(planner.slotOf(function.inputs[index], function.blocks[0].parameters[index]));
  }
  for (size_t index = 0; index < function.outputs.size(); ++index) {
    program.outputs.push_back(planner.slotOfOutput(function.outputs[index], function.returned()[index]));
  }
  for (size_t index = 0; index < function.dims.size(); ++index)
    program.dims.push_back({function.dims[index], planner.offsetOf(function.valueOfDim(index))});
  const Schedule schedule = planner.schedule();
  verifySchedule(schedule);
  for (const Stage& stage : schedule.stages) {
    for (const Step& step : stage.steps) program.layers.push_back(step.facts);
  }
  program.multiplyAccumulates = multiplyAccumulates(function);
  program.buffers = planner.buffersDuring(program.layers);
  program.progressOffset = schedule.progressOffset;
  addEntryPoints(program, schedule);
  return program;
}

}  // namespace onnx2rv::backend
