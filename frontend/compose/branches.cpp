#include "frontend/compose/branches.h"

#include <algorithm>

#include "frontend/graph/unsupported.h"

namespace onnx2rv::frontend {

Checkpoint::Checkpoint(Builder& builder, Origin origin)
    : builder_(builder),
      origin_(std::move(origin)),
      block_(builder.currentBlock()),
      blockCount_(builder.function().blocks.size()),
      instructionCount_(builder.function().blocks[block_].instructions.size()) {}

void Checkpoint::restore() const {
  std::vector<BasicBlock>& blocks = builder_.function().blocks;
  blocks.resize(blockCount_);
  blocks[block_].instructions.resize(instructionCount_);
  blocks[block_].terminator = Abort{};
  builder_.continueIn(block_);
  builder_.setOrigin(origin_);
}

Value tensorIn(const Entry& entry) {
  require(static_cast<bool>(entry.tensor),
          "a sequence or an optional that depends on a run-time condition is not supported");
  return entry.tensor;
}

Arm importArm(Builder& builder, const Origin& origin, const std::function<std::vector<Entry>()>& import) {
  Arm arm{builder.addBlock()};
  builder.continueIn(arm.first);
  const Checkpoint start(builder, origin);
  try {
    arm.outputs = import();
  } catch (const NeedsConstants&) {
    throw;
  } catch (const Unsupported&) {
    throw;
  } catch (const UserError& error) {
    start.restore();
    arm.problem = error.what();
  }
  arm.last = builder.currentBlock();
  return arm;
}

Results joinArms(Builder& builder, std::span<const Arm> arms, const ExtentGuess& guess) {
  for (const Arm& arm : arms)
    require(arm.outputs.size() == arms[0].outputs.size(), "the branches have different numbers of outputs");
  std::vector<Value> parameters;
  std::vector<std::vector<Value>> arguments(arms.size());
  const auto pass = [&](const Value& parameter, const auto& argumentOf) {
    for (size_t side = 0; side < arms.size(); ++side) {
      builder.continueIn(arms[side].last);
      arguments[side].push_back(argumentOf(side));
    }
    return parameters.emplace_back(parameter);
  };
  const auto joinExtents = [&](const Shape& extents) {
    if (std::ranges::count(extents, extents[0]) == std::ssize(extents)) return extents[0];
    if (const std::optional<Extent> known = guess ? guess(extents) : std::nullopt) return *known;
    return Extent(std::ranges::max(boundsOf(extents)), pass(Value(ElementType::Int32, {}), [&](size_t side) {
                    return builder.map({}, [&](const Indices&) { return lengthOf(extents[side]); });
                  }));
  };

  Results results;
  for (size_t output = 0; output < arms[0].outputs.size(); ++output) {
    std::vector<Value> values;
    for (const Arm& arm : arms) {
      const Value& value = values.emplace_back(tensorIn(arm.outputs[output]));
      require(values[0].type() == value.type() && values[0].rank() == value.rank(),
              "the branches give {} {} and {} {}, which differ in type or in rank; freeze the condition with --const",
              nameOf(values[0].type()), toString(values[0].bounds()), nameOf(value.type()), toString(value.bounds()));
    }
    Shape shape;
    for (int64_t axis = 0; axis < values[0].rank(); ++axis) {
      Shape extents;
      for (const Value& value : values) extents.push_back(value.extent(axis));
      shape.push_back(joinExtents(extents));
    }
    const Dims bounds = boundsOf(shape);
    const Value joinedValue = pass(Value(values[0].type(), shape), [&](size_t side) {
      const Value& value = values[side];
      if (value.bounds() == bounds) return value;
      return builder.assemble(shapeOf(bounds), {{Dims(bounds.size(), 0), value.shape(), value}});
    });
    results.emplace_back(joinedValue, arms[0].outputs[output].declaredType);
  }

  const BlockId after = builder.addBlock(parameters);
  for (size_t side = 0; side < arms.size(); ++side)
    builder.function().blocks[arms[side].last].terminator = Jump{after, arguments[side]};
  builder.continueIn(after);
  return results;
}

}  // namespace onnx2rv::frontend
