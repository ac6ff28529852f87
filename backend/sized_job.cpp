// Images run one by one, through the very kernel that a fixed batch of 1 would have. Rows run in blocks of 16, and what
// is left in blocks of 8, 4, 2 and 1. No kernel ever sees an element past a length.
#include "backend/sized_job.h"

#include <bit>

namespace onnx2rv::backend {
namespace {

using namespace ir;
using enum Opcode;

/// A tensor that the blocks move through.
struct Stream {
  Value whole;
  /// Elements for each image or row.
  int64_t step;
  /// What stands for it in each block.
  std::vector<Value> views{};
};

struct Block {
  int64_t units;
  Job job;
};

class BlockLoop {
 public:
  BlockLoop(const KernelContext& context, const Extent& count) : context_(context), count_(count) {}

  /// The start of `whole` in the shape of a block. Every block asks for the same tensors in the same order.
  Value view(const Value& whole, const Dims& dims, int64_t step) {
    if (!whole) return {};
    if (blocks_.empty()) streams_.push_back({whole, step});
    const Value view(whole.type(), shapeOf(dims));
    context_.format.notePart(view, whole);
    return streams_[asked_++ % streams_.size()].views.emplace_back(view);
  }

  /// The largest first, and the last of one unit. The result is the first view.
  void add(int64_t units, Job job) {
    blocks_.push_back({units, std::move(job)});
    asked_ = 0;
  }

  Job finish(const Contraction& whole) const {
    Job job{.calls = {}, .demand = demandOf(whole), .divided = blocks_[0].job.divided};
    for (int hart = 0; std::ranges::find(blocks_[0].job.calls, hart, &HartCall::hart) != blocks_[0].job.calls.end();
         ++hart) {
      const KernelCall call = loopFor(hart);
      job.calls.push_back({call, std::vector<int64_t>(call.arguments.size()), hart});
    }
    return job;
  }

 private:
  int64_t bytesOfStep(const Stream& stream) const {
    return stream.step * bytesOf(context_.format.storageOf(stream.whole.type()));
  }

  const Stream* streamOf(const Argument& argument) const {
    const auto* value = std::get_if<Value>(&argument);
    const auto found = std::ranges::find_if(
        streams_, [&](const Stream& stream) { return value != nullptr && contains(stream.views, *value); });
    return found == streams_.end() ? nullptr : &*found;
  }

  MemoryDemand demandOf(const Contraction& whole) const {
    const auto isReadOnce = [&](const Value& operand) {
      return std::ranges::count(std::array{whole.input, whole.weights, whole.residual}, operand) == 1;
    };
    MemoryDemand demand;
    if (whole.residual && isReadOnce(whole.residual)) demand.inPlace = {whole.residual};
    bool mayOverlap = isReadOnce(whole.input);
    int64_t lead = 0;
    for (const auto& [units, job] : blocks_) {
      demand.scratchBytes = std::max(demand.scratchBytes, job.demand.scratchBytes);
      const auto own = std::ranges::find_if(job.demand.overlaps, [&](const MemoryDemand::Overlap& overlap) {
        return streamOf(overlap.operand) == &streams_[1];
      });
      mayOverlap = mayOverlap && own != job.demand.overlaps.end();
      if (mayOverlap) lead = std::max(lead, own->lead);
    }
    // A wider result gains on its input from block to block.
    const int64_t gain = std::max<int64_t>(bytesOfStep(streams_[0]) - bytesOfStep(streams_[1]), 0);
    if (mayOverlap) demand.overlaps = {{whole.input, lead + gain * count_.bound()}};
    return demand;
  }

  KernelCall loopFor(int hart) const {
    std::vector<Argument> arguments;
    arguments.reserve(streams_.size());
    for (const Stream& stream : streams_) arguments.emplace_back(stream.whole);
    const auto positionOf = [&](const Argument& argument) {
      if (const Stream* stream = streamOf(argument)) return stream - streams_.data();
      const auto fixed = std::find(arguments.begin() + std::ssize(streams_), arguments.end(), argument);
      const ptrdiff_t position = fixed - arguments.begin();
      if (fixed == arguments.end()) arguments.push_back(argument);
      return position;
    };
    for (const Block& block : blocks_) {
      for (const HartCall& each : block.job.calls) {
        if (each.hart == hart) std::ranges::for_each(each.call.arguments, positionOf);
      }
    }
    const ptrdiff_t countPosition = count_.isFixed() ? 0 : positionOf(count_.length());

    MachineBuilder code(context_.module.isa());
    const std::vector<Reg> pointers = code.parameters(arguments.size());
    const Reg left =
        count_.isFixed() ? code.plus(kZero, count_.bound()) : loadLength(code, pointers[countPosition], count_.bound());
    const auto emitCall = [&](const HartCall& each) {
      std::vector<Reg> passed;
      for (const Argument& argument : each.call.arguments)
        passed.push_back(code.plus(pointers[positionOf(argument)], each.offsets[passed.size()]));
      const Reg status = code.call(each.call.callee, passed);
      if (each.call.callee.reportsStatus) code.passOn(status);
    };
    for (const Block& block : blocks_) {
      const auto emitBlock = [&] {
        for (const HartCall& each : block.job.calls) {
          if (each.hart == hart) emitCall(each);
        }
        for (size_t index = 0; index < streams_.size(); ++index)
          code.advance(pointers[index], block.units * bytesOfStep(streams_[index]));
        code.advance(left, -block.units);
      };
      const Label test = code.newLabel();
      code.bind(test);
      code.when({Bge, left, code.constant(block.units)}, [&] {
        emitBlock();
        code.jump(test);
      });
    }
    return {context_.module.addKernel(std::move(code), "blocks", context_.origin), arguments};
  }

  const KernelContext& context_;
  Extent count_;
  /// The result's, and then the input's.
  std::vector<Stream> streams_;
  std::vector<Block> blocks_;
  size_t asked_ = 0;
};

Job imageByImage(const KernelContext& context, const Contraction& whole, const Value& result, Crew crew) {
  BlockLoop loop(context, Extent::upTo(result.dim(0), whole.lengths.images));
  const auto firstOf = [&](const Value& value, Dims dims) {
    dims[0] = 1;
    return loop.view(value, dims, elementCount(dims));
  };
  Contraction one = whole;
  one.lengths.images = {};
  const Value image = firstOf(result, result.dims());
  one.input = firstOf(whole.input, whole.input.dims());
  one.residual = firstOf(whole.residual, result.dims());
  if (whole.weights.dim(0) > 1) one.weights = firstOf(whole.weights, whole.weights.dims());
  loop.add(1, generateJob(context, {image, one, {}}, crew));
  return loop.finish(whole);
}

Job inBlocksOfRows(KernelContext context, const Contraction& whole, const Value& result) {
  constexpr int64_t kMostRows = 16;
  constexpr int64_t kEnoughPixels = 64;
  context.isBlock = true;
  const int64_t columns = result.dim(2);
  const Dims in = whole.input.dims();
  const int64_t tallest = std::min({kMostRows, result.dim(1), ceilDivide(kEnoughPixels, columns)});
  // Kernels run along rows, so a signal that stands upright is laid down.
  const bool isSignal = in[2] == 1 && columns == 1 && whole.columns == WindowAxis{} && whole.rows.size > 1;
  const auto laidDown = [&](Dims dims) {
    if (isSignal) std::swap(dims[1], dims[2]);
    return dims;
  };

  BlockLoop loop(context, Extent(result.dim(1), whole.lengths.rows));
  for (auto rows = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(tallest))); rows > 0; rows /= 2) {
    if (context.goal.size && rows != 1 && rows != 4) continue;
    Contraction block = whole;
    block.lengths.rows = {};
    if (isSignal) std::swap(block.rows, block.columns);
    const Dims out = laidDown({1, rows, columns, result.dim(3)});
    const Value view = loop.view(result, out, columns * result.dim(3));
    block.input =
        loop.view(whole.input, laidDown({1, (rows - 1) * whole.rows.stride + whole.rows.span(), in[2], in[3]}),
                  whole.rows.stride * in[2] * in[3]);
    block.residual = loop.view(whole.residual, out, columns * result.dim(3));
    loop.add(rows, generateJob(context, {view, block, {}}, crewFor(1, context.goal)));
  }
  return loop.finish(whole);
}

}  // namespace

Job generateSizedJob(const KernelContext& context, const Contraction& contraction, const Value& result, Crew crew) {
  return contraction.lengths.images || result.dim(0) > 1 ? imageByImage(context, contraction, result, crew)
                                                         : inBlocksOfRows(context, contraction, result);
}

}  // namespace onnx2rv::backend
