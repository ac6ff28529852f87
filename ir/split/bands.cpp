// Inside a chain, each tensor becomes a list of bands of rows, each a value of its own, which the memory plan frees as
// soon as its last reader is done. A band is made when a later layer first needs it. A window that spans several bands
// is copied together, with its padding, so that all the bands of a layer share one kernel.
#include "ir/split/bands.h"

#include <algorithm>

#include "ir/linear.h"
#include "ir/split/splitter.h"
#include "support/rounding.h"

namespace onnx2rv::ir {
namespace {

constexpr size_t kLongestChain = 24;
/// Each band of each layer is a call of its own in the code.
constexpr int64_t kMostBands = 24;

/// How an instruction reads the rows of one operand.
struct RowRead {
  Value operand;
  int64_t rows;
  WindowAxis window;
};

/// An instruction whose result can be made in bands.
struct RowWise {
  const Instruction* instruction;
  int64_t rows;
  std::vector<RowRead> reads;
};

/// A nest is row-wise if its outermost axis steps through every tensor by whole rows, and the rest stays inside a few.
std::optional<RowWise> nestByRows(const Instruction& instruction, const std::unordered_map<Value, int64_t>& rowCounts) {
  const auto& compute = std::get<Compute>(instruction.operation);
  const auto axes = compute.nests.size() == 1 ? denseAxes(compute.nests[0], instruction.result.count()) : std::nullopt;
  if (!axes || axes->size() < 2 || compute.initial || !axes->front().operands().empty()) return std::nullopt;
  const Expr& row = axes->front();
  RowWise result{&instruction, row.tripCount(), {}};
  for (const Expr& node : nodesOf(compute.nests[0].roots())) {
    if (node.op() != Op::Load || node.source().isConstant()) continue;
    const Linear address = Linear::of(node.operand(0));
    const auto known = rowCounts.find(node.source());
    const int64_t rows = known != rowCounts.end() ? known->second : row.tripCount();
    const int64_t length = node.source().count() / rows;
    const int64_t stride = address.strideOf(row);
    if (!address.isAffine() || length * rows != node.source().count() || stride <= 0 || stride % length != 0)
      return std::nullopt;
    const int64_t span =
        static_cast<int64_t>(node.operand(0).range().high - stride * (row.tripCount() - 1)) / length + 1;
    const auto read = std::ranges::find(result.reads, node.source(), &RowRead::operand);
    if (read == result.reads.end()) {
      result.reads.push_back({node.source(), rows, {.size = span, .stride = stride / length}});
    } else if (read->window.stride == stride / length) {
      read->window.size = std::max(read->window.size, span);
    } else {
      return std::nullopt;
    }
  }
  return dependsOutsideArenaLoads(compute.nests[0].value, row) ? std::nullopt : std::optional(result);
}

std::optional<RowWise> byRows(const Instruction& instruction, const std::unordered_map<Value, int64_t>& rowCounts) {
  const auto* contraction = std::get_if<Contraction>(&instruction.operation);
  if (contraction == nullptr) return nestByRows(instruction, rowCounts);
  if (contraction->lengths.any() || instruction.result.dim(0) != 1 || !contraction->weights.isConstant() ||
      contraction->input.isConstant())
    return std::nullopt;
  RowWise result{
      &instruction, instruction.result.dim(1), {{contraction->input, contraction->input.dim(1), contraction->rows}}};
  if (contraction->residual) result.reads.push_back({contraction->residual, result.rows, {}});
  const auto agrees = [&](const RowRead& read) {
    return !rowCounts.contains(read.operand) || rowCounts.at(read.operand) == read.rows;
  };
  return std::ranges::all_of(result.reads, agrees) ? std::optional(result) : std::nullopt;
}

/// In these two, each of `windows` takes the place of the part's view of one of the layer's operands.
Instruction bandOfContraction(const RowWise& layer, Range rows, const std::vector<Value>& windows) {
  Instruction band = cut({*layer.instruction}, Axis::Rows, rows, Border::Supplied).instruction;
  auto& operation = std::get<Contraction>(band.operation);
  operation.input = windows[0].reshaped(operation.input.shape());
  if (operation.residual) operation.residual = windows[1];
  return band;
}

Instruction bandOfNest(const RowWise& layer, Range rows, const std::vector<Value>& windows) {
  const Instruction& whole = *layer.instruction;
  const Nest& original = std::get<Compute>(whole.operation).nests[0];
  const Expr row = denseAxes(original, whole.result.count())->front();
  Instruction band = cutByMoving(whole, original, row, rows).value().instruction;
  band.result = whole.result.like({rows.count, whole.result.count() / layer.rows});
  Rewriter redirect([&](const Expr& node) {
    const auto read = std::ranges::find(layer.reads, node.source(), &RowRead::operand);
    if (node.op() != Op::Load || read == layer.reads.end()) return node;
    return load(windows[read - layer.reads.begin()], node.operand(0));
  });
  Nest& nest = std::get<Compute>(band.operation).nests[0];
  nest = rewritten(nest, redirect);
  return band;
}

/// Writes the instructions of one chain in bands.
class Streamer {
 public:
  Streamer(std::span<const RowWise> chain, int64_t bandCount, BandWidth width)
      : chain_(chain), bandCount_(bandCount), width_(width) {
    for (const RowWise& layer : chain) layers_.emplace(layer.instruction->result, Layer{&layer});
  }

  /// `wanted` says which results must exist whole afterwards.
  std::vector<Instruction> run(const std::function<bool(const Value&)>& wanted) && {
    std::unordered_map<Value, Compute> updates;
    for (int64_t band = 0; band < bandCount_; ++band) {
      for (const RowWise& layer : chain_) {
        const Value& result = layer.instruction->result;
        const int64_t first = band * heightOf(layer);
        if (!wanted(result) || first >= layer.rows) continue;
        const bool last = first + heightOf(layer) >= layer.rows;
        const Value piece = bandOf(result, band);
        Compute& update = updates[result];
        update.nests.push_back(rowCopy(piece, 0, first * (result.count() / layer.rows), piece.count()));
        // A number format can keep a tensor in its own form only if one instruction makes all of it.
        if (!last && width_ == BandWidth::Wide) continue;
        const Value whole = last ? result : result.like(result.shape());
        output_.push_back({whole, std::exchange(update, {whole, {}}), layer.instruction->origins});
      }
    }
    return std::move(output_);
  }

 private:
  struct Layer {
    const RowWise* rowWise;
    std::vector<Value> bands{};
  };

  int64_t heightOf(const RowWise& layer) const { return ceilDivide(layer.rows, bandCount_); }

  static Nest rowCopy(const Value& source, int64_t from, int64_t to, int64_t count) {
    const Indices index = variablesFor({count});
    return {count > 1 ? index : Indices(), index[0] + to, load(source, index[0] + from)};
  }

  Value bandOf(const Value& value, int64_t band) {
    Layer& layer = layers_.at(value);
    while (std::ssize(layer.bands) <= band) layer.bands.push_back(makeBand(*layer.rowWise, std::ssize(layer.bands)));
    return layer.bands[band];
  }

  /// Returns what these output rows read of one operand, as one value. `padding` fills what lies outside the operand.
  Value windowOf(const RowWise& reader, const RowRead& read, Range rows, const Expr& padding) {
    const int64_t length = read.operand.count() / read.rows;
    const Range touched = positionsReadBy(read.window, rows);
    const int64_t top = touched.first;
    const int64_t end = touched.end();
    const auto streamed = layers_.find(read.operand);
    const int64_t height = streamed != layers_.end() ? heightOf(*streamed->second.rowWise) : read.rows;
    Compute gather;
    for (int64_t row = top, next = 0; row < end; row = next) {
      const bool inside = row >= 0 && row < read.rows;
      next = std::min(end, row < 0 ? 0 : inside ? std::min((row / height + 1) * height, read.rows) : end);
      const int64_t elements = (next - row) * length;
      if (!inside) {
        const Indices index = variablesFor({elements});
        gather.nests.push_back({elements > 1 ? index : Indices(), index[0] + (row - top) * length, padding});
        continue;
      }
      Value source = streamed != layers_.end() ? bandOf(read.operand, row / height) : read.operand;
      if (row == top && next == end && elements == source.count()) return source;
      gather.nests.push_back(rowCopy(source, row % height * length, (row - top) * length, elements));
    }
    Value window = read.operand.like({(end - top) * length});
    output_.push_back({window, std::move(gather), reader.instruction->origins});
    return window;
  }

  Value makeBand(const RowWise& layer, int64_t band) {
    const int64_t first = band * heightOf(layer);
    const Range rows{first, std::min(heightOf(layer), layer.rows - first)};
    const auto* contraction = std::get_if<Contraction>(&layer.instruction->operation);
    const int64_t zero = contraction != nullptr && contraction->quantization ? contraction->quantization->inputZero : 0;
    // Everything is made before anything is copied, so that no copy waits while the layers before it run.
    for (const RowRead& read : layer.reads) {
      const int64_t last = std::min(positionsReadBy(read.window, rows).end(), read.rows) - 1;
      if (layers_.contains(read.operand) && last >= 0)
        bandOf(read.operand, last / heightOf(*layers_.at(read.operand).rowWise));
    }
    std::vector<Value> windows;
    windows.reserve(layer.reads.size());
    for (const RowRead& read : layer.reads)
      windows.push_back(windowOf(layer, read, rows, literal(read.operand.type(), zero)));
    output_.push_back(contraction != nullptr ? bandOfContraction(layer, rows, windows)
                                             : bandOfNest(layer, rows, windows));
    return output_.back().result;
  }

  std::span<const RowWise> chain_;
  int64_t bandCount_;
  BandWidth width_;
  std::unordered_map<Value, Layer> layers_;
  std::vector<Instruction> output_;
};

/// Finds the chain to stream, by trying them: the bytes in use at each step are quick to add up.
class ChainSearch {
 public:
  ChainSearch(const Function& function, BandWidth width)
      : function_(function), instructions_(function.blocks.back().instructions), width_(width) {
    for (size_t position = 0; position < instructions_.size(); ++position) {
      for (const Value& operand : operandsOf(instructions_[position])) lastReader_[operand] = position;
    }
    for (const Value& value : function.returned()) lastReader_[value] = instructions_.size();
    arriving_ = lastReader_;
    for (const Instruction& instruction : instructions_) arriving_.erase(instruction.result);
    std::erase_if(arriving_, [](const auto& entry) { return entry.first.isConstant(); });
  }

  std::optional<Function> run() const {
    const std::vector<int64_t> usage = usageOf(instructions_, bytesAliveAt(0), instructions_.size());
    if (usage.empty()) return std::nullopt;
    const size_t peak = std::ranges::max_element(usage) - usage.begin();
    const bool isWide = width_ == BandWidth::Wide;
    if (isWide && !isPooled(peak) && !(peak > 0 && isPooled(peak - 1))) return std::nullopt;
    struct Choice {
      ptrdiff_t first;
      ptrdiff_t end;
      std::vector<Instruction> bands;
    };
    std::optional<Choice> best;
    // A longer chain or a thinner band costs code and copies, and must pay for them.
    double leastCost = static_cast<double>(usage[peak]) * (isWide ? 0.9 : 0.97);
    const double costOfInstruction = isWide ? 0.005 : 0.001;
    for (size_t first = peak - std::min(peak, kLongestChain / 2); first <= peak; ++first) {
      const std::vector<RowWise> chain = chainFrom(first);
      const int64_t alive = bytesAliveAt(first);
      for (size_t end = std::max(first + 2, peak + 1); end <= first + chain.size(); ++end) {
        for (const int64_t bandCount : bandCountsFor(chain[end - first - 1].rows)) {
          const auto wanted = [&](const Value& value) { return lastReader_.at(value) >= end; };
          std::vector<Instruction> bands = Streamer(std::span(chain).first(end - first), bandCount, width_).run(wanted);
          const double cost = static_cast<double>(std::ranges::max(usageOf(bands, alive, end))) *
                              (1 + costOfInstruction * static_cast<double>(bands.size()));
          if (cost >= leastCost) continue;
          leastCost = cost;
          best = {static_cast<ptrdiff_t>(first), static_cast<ptrdiff_t>(end), std::move(bands)};
        }
      }
    }
    if (!best) return std::nullopt;
    Function streamed = function_;
    std::vector<Instruction>& all = streamed.blocks.back().instructions;
    all.insert(all.erase(all.begin() + best->first, all.begin() + best->end), best->bands.begin(), best->bands.end());
    return streamed;
  }

 private:
  /// Wide bands divide the last layer's rows, so that a pool finds each of its windows inside one band.
  std::vector<int64_t> bandCountsFor(int64_t rows) const {
    if (width_ == BandWidth::Thin) return {4, 8, 16, kMostBands};
    std::vector<int64_t> counts;
    for (int64_t count = 2; count <= std::min(rows, kMostBands); ++count) {
      if (rows % count == 0) counts.push_back(count);
    }
    return counts;
  }

  /// Whether a convolution is at this position, and only the pool after it reads its result.
  bool isPooled(size_t position) const {
    const Instruction& layer = instructions_[position];
    if (!std::holds_alternative<Contraction>(layer.operation) || lastReader_.at(layer.result) != position + 1)
      return false;
    const std::vector<RowWise> chain = chainFrom(position);
    return chain.size() > 1 && std::holds_alternative<Compute>(chain[1].instruction->operation) &&
           2 * chain[1].rows <= chain[0].rows;
  }

  std::vector<RowWise> chainFrom(size_t first) const {
    std::vector<RowWise> chain;
    std::unordered_map<Value, int64_t> rowCounts;
    for (size_t position = first; position < instructions_.size() && chain.size() < kLongestChain; ++position) {
      const std::optional<RowWise> layer = byRows(instructions_[position], rowCounts);
      if (!layer || layer->rows < 4) break;
      rowCounts.emplace(layer->instruction->result, layer->rows);
      chain.push_back(*layer);
    }
    return chain;
  }

  bool readFrom(const Value& value, size_t position) const {
    return lastReader_.contains(value) && lastReader_.at(value) >= position;
  }

  int64_t bytesAliveAt(size_t position) const {
    int64_t live = 0;
    for (const auto& [value, lastReader] : arriving_) live += lastReader >= position ? value.bytes() : 0;
    for (const Instruction& earlier : std::span(instructions_).first(position))
      live += readFrom(earlier.result, position) ? earlier.result.bytes() : 0;
    return live;
  }

  /// Returns the bytes in use at each of `steps`, which begin with `live` bytes and stand for instructions up to `end`.
  /// A result is taken to overlap the largest operand that dies with it.
  std::vector<int64_t> usageOf(const std::vector<Instruction>& steps, int64_t live, size_t end) const {
    std::unordered_map<Value, size_t> lastStep;
    for (size_t step = 0; step < steps.size(); ++step) {
      for (const Value& operand : operandsOf(steps[step])) {
        if (!operand.isConstant() && !readFrom(operand, end)) lastStep[operand] = step;
      }
    }
    std::vector<int64_t> freed(steps.size());
    std::vector<int64_t> largestFreed(steps.size());
    for (const auto& [value, step] : lastStep) {
      freed[step] += value.bytes();
      const auto* compute = std::get_if<Compute>(&steps[step].operation);
      const bool overlaps =
          compute == nullptr || (compute->initial ? compute->initial == value : compute->nests.size() == 1);
      if (overlaps) largestFreed[step] = std::max(largestFreed[step], value.bytes());
    }
    std::vector<int64_t> usage;
    for (size_t step = 0; step < steps.size(); ++step) {
      const int64_t made = steps[step].result.bytes();
      usage.push_back(live + std::max<int64_t>(made - largestFreed[step], 0));
      live += made - freed[step];
    }
    return usage;
  }

  const Function& function_;
  const std::vector<Instruction>& instructions_;
  BandWidth width_;
  std::unordered_map<Value, size_t> lastReader_;
  /// These are its entries for the values that the block does not define.
  std::unordered_map<Value, size_t> arriving_;
};

}  // namespace

std::optional<Function> streamAtPeak(const Function& function, BandWidth width) {
  // Whatever is alive in the last block is read there, which is not so in any other.
  return std::holds_alternative<Return>(function.blocks.back().terminator) ? ChainSearch(function, width).run()
                                                                           : std::nullopt;
}

}  // namespace onnx2rv::ir
