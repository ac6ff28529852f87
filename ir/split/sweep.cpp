// A nest is asked by range analysis: bound to the positions away from its borders, its clamps and its tests of padding
// fold away, and what is left shows its strides.
#include "ir/split/sweep.h"

#include <bit>

#include "ir/linear.h"
#include "ir/loads.h"
#include "support/algorithms.h"

namespace onnx2rv::ir {
namespace {

Range valuesOf(const Expr& index) {
  return Range::between(static_cast<int64_t>(index.range().low), static_cast<int64_t>(index.range().high) + 1);
}

Expr elementOf(const Window& window, Indices at) {
  at[1] = Linear::of(at[1] - window.first).toExpr();
  return window.value(at);
}

/// Splits the nest's axes until none runs across the swept axis of an operand, or across `stored`.
Nest splitAtAxes(const Nest& nest, const FlatAxes& swept, const std::optional<FlatAxis>& stored) {
  std::vector<std::pair<Expr, FlatAxis>> accesses;
  if (stored) accesses.emplace_back(nest.address, *stored);
  for (const Expr& load : loadsOf(nest.roots())) {
    if (swept.contains(load.source())) accesses.emplace_back(load.operand(0), swept.at(load.source()));
  }
  for (const auto& [address, axis] : accesses) {
    for (const int64_t boundary : {axis.inner, axis.inner * axis.length}) {
      if (const std::optional<Nest> split = splitAcross(nest, address, boundary))
        return splitAtAxes(*split, swept, stored);
    }
  }
  return nest;
}

/// Returns the nest's axis that moves a load furthest along a swept operand, if any does.
Expr axisThatSweeps(const Nest& nest, const FlatAxes& swept) {
  Expr best;
  std::pair<int64_t, int64_t> furthest;
  for (const Expr& load : loadsOf(nest.roots())) {
    const auto axis = swept.find(load.source());
    const auto at =
        axis == swept.end() ? std::nullopt : unflatten(load.operand(0), axis->second.dimsOf(axis->second.length));
    for (const Expr& variable : at ? nest.axes : Indices()) {
      const std::pair reach{Linear::of((*at)[1]).strideOf(variable), variable.tripCount()};
      if (!(*at)[1].dependsOn(variable) || reach <= furthest) continue;
      furthest = reach;
      best = variable;
    }
  }
  return best;
}

bool isCuttable(const Compute& compute) {
  const auto hasFixedLoops = [](const Nest& nest) { return !nest.ordered && nest.isFixed(); };
  return !compute.initial && std::ranges::all_of(compute.nests, hasFixedLoops);
}

void addRead(std::vector<Sweep::Read>& reads, const Sweep::Read& read) {
  const auto known = std::ranges::find(reads, read.operand, &Sweep::Read::operand);
  if (known == reads.end()) return reads.push_back(read);
  known->positions = known->positions.hullWith(read.positions);
}

/// Returns false if the operand already has another stride.
bool addPace(std::vector<Sweep::Pace>& paces, const Sweep::Pace& pace) {
  for (Sweep::Pace& known : paces) {
    if (known.read.operand != pace.read.operand) continue;
    known.read.positions = known.read.positions.hullWith(pace.read.positions);
    return known.stride == pace.stride;
  }
  paces.push_back(pace);
  return true;
}

}  // namespace

FlatAxis FlatAxis::of(const Dims& dims, size_t axis) {
  return {elementCount(std::span(dims).first(axis)), dims[axis], elementCount(std::span(dims).subspan(axis + 1))};
}

Nest nestOverPositions(const FlatAxis& axis, const Expr& first, int64_t count,
                       const std::function<Expr(const Indices&)>& formula) {
  const Indices at = variablesFor(shapeOf(axis.dimsOf(count)));
  Nest nest{at, flatten({at[0], at[1] + first, at[2]}, axis.dimsOf(axis.length)), formula(at)};
  std::erase_if(nest.axes, [](const Expr& index) { return index.isLiteral(); });
  return nest;
}

Instruction copyOfPositions(const Window& window, const Expr& first, int64_t count, std::vector<Origin> origins) {
  const FlatAxis axis{window.value.dim(0), count, window.value.dim(2)};
  const Nest nest = nestOverPositions(axis, 0, count, [&](const Indices& at) {
    return elementOf(window, {at[0], at[1] + first, at[2]});
  });
  return {window.value.like(shapeOf(axis.dimsOf(count))), Compute{{}, {nest}}, std::move(origins)};
}

std::optional<Sweep> Sweep::following(const Instruction& instruction, const FlatAxes& swept) {
  const auto* compute = std::get_if<Compute>(&instruction.operation);
  if (compute == nullptr) return ofContraction(instruction, swept);
  if (!isCuttable(*compute)) return std::nullopt;

  // A nest may run along all of the result's axis. A piece of a padded one tells its length only by the next stride.
  const int64_t count = instruction.result.count();
  std::vector<FlatAxis> candidates;
  for (const Nest& whole : compute->nests) {
    const Nest nest = splitAtAxes(whole, swept, std::nullopt);
    const Expr variable = axisThatSweeps(nest, swept);
    const Linear store = Linear::of(nest.address);
    const int64_t inner = variable ? store.strideOf(variable) : 0;
    if (inner <= 0) continue;
    int64_t nextStride = count;
    for (const Linear::Term& term : store.terms) {
      if (std::abs(term.stride) > inner) nextStride = std::abs(term.stride);
    }
    for (const int64_t span : {inner * variable.tripCount(), nextStride}) {
      if (count % span == 0 && span % inner == 0) appendOnce(candidates, FlatAxis{count / span, span / inner, inner});
    }
  }
  std::optional<Sweep> best;
  int64_t longestRun = 0;
  for (const FlatAxis& axis : candidates) {
    std::optional<Sweep> sweep = along(instruction, axis, swept);
    const std::optional<SteadyRun> run = sweep ? sweep->steadyRun(Demand::SteadyReads) : std::nullopt;
    if (!run || run->positions.count <= longestRun) continue;
    longestRun = run->positions.count;
    best = std::move(sweep);
  }
  return best;
}

std::optional<Sweep> Sweep::along(const Instruction& instruction, const FlatAxis& axis, const FlatAxes& swept) {
  const auto* compute = std::get_if<Compute>(&instruction.operation);
  if (compute == nullptr || !isCuttable(*compute)) return std::nullopt;
  FlatAxes own;
  for (const Value& operand : operandsOf(instruction)) {
    if (swept.contains(operand)) own.emplace(operand, swept.at(operand));
  }
  Sweep sweep(instruction, axis, std::move(own));
  for (const Nest& nest : compute->nests) {
    std::optional<Piece> piece = sweep.pieceOf(splitAtAxes(nest, sweep.swept_, axis));
    if (!piece) return std::nullopt;
    sweep.pieces_.push_back(std::move(*piece));
  }
  return sweep;
}

std::optional<Sweep::Piece> Sweep::pieceOf(const Nest& nest) const {
  const std::optional<Indices> store = unflatten(nest.address, axis_.dimsOf(axis_.length));
  if (!store) return std::nullopt;
  const Linear position = Linear::of((*store)[1]);
  Piece piece{nest, {}, valuesOf((*store)[1]), *store, {}};
  if (!position.terms.empty()) {
    piece.variable = position.terms[0].factor;
    if (position.terms.size() > 1 || position.terms[0].stride != 1 || !position.isAffine() ||
        (*store)[0].dependsOn(piece.variable) || (*store)[2].dependsOn(piece.variable))
      return std::nullopt;
  }
  for (const Expr& load : loadsOf(nest.roots())) {
    const auto axis = swept_.find(load.source());
    if (axis == swept_.end()) continue;
    const std::optional<Indices> at = unflatten(load.operand(0), axis->second.dimsOf(axis->second.length));
    if (!at) return std::nullopt;
    piece.loads.emplace_back(load, *at);
  }
  return piece;
}

std::optional<Sweep> Sweep::ofContraction(const Instruction& instruction, const FlatAxes& swept) {
  const auto& layer = std::get<Contraction>(instruction.operation);
  if (layer.lengths.any() || !swept.contains(layer.input) || swept.contains(layer.weights)) return std::nullopt;
  const FlatAxis input = swept.at(layer.input);
  const Dims from = layer.input.dims();
  const Dims to = instruction.result.dims();
  const int64_t sets = layer.weights.dim(0);
  const int64_t imageSize = layer.input.count() / from[0];

  Sweep sweep(instruction, input, {{layer.input, input}});
  const auto runsAlong = [&](Axis axis, const WindowAxis& window) {
    const FlatAxis own = FlatAxis::of(from, static_cast<size_t>(axis));
    if (own.length == 1 || own.outer != input.outer || own.inner % input.inner != 0) return false;
    sweep.cut_ = {axis, window, own.inner / input.inner};
    sweep.axis_ = FlatAxis::of(to, static_cast<size_t>(axis));
    return true;
  };
  if (!runsAlong(Axis::Rows, layer.rows) && !runsAlong(Axis::Columns, layer.columns)) {
    if (sets == 1 && input.inner % imageSize == 0) {
      sweep.cut_ = {Axis::Images, {}, 1};
      sweep.axis_.inner = input.inner / imageSize * (instruction.result.count() / to[0]);
    } else if (isPointwise(layer, instruction.result) && input.inner % from[3] == 0 && input.outer % sets == 0) {
      sweep.cut_ = {Axis::Rows, {}, 1, true};
      sweep.axis_.inner = input.inner / from[3] * to[3];
    } else {
      return std::nullopt;
    }
  }
  if (swept.contains(layer.residual) && swept.at(layer.residual) != sweep.axis_) return std::nullopt;
  return sweep;
}

Expr Sweep::bind(const Piece& piece, Range positions, const Expr& shift, Rewriter& rewriter) {
  Expr own = variablesFor({positions.count})[0];
  if (piece.variable) rewriter.replace(piece.variable, own + (positions.first - piece.stored.first) + shift);
  return own;
}

std::vector<Sweep::Read> Sweep::readsOf(Range positions) const {
  std::vector<Read> reads;
  if (const auto* layer = std::get_if<Contraction>(&instruction_.operation)) {
    const FlatAxis& input = swept_.at(layer->input);
    const Range inside = positionsInside(positionsReadBy(cut_.window, positions), input.length / cut_.scale);
    reads.push_back({layer->input, input, {inside.first * cut_.scale, inside.count * cut_.scale}});
    if (layer->residual) reads.push_back({layer->residual, axis_, positions});
  }
  for (const Piece& piece : pieces_) {
    const Range own = positions.overlapWith(piece.stored);
    if (own.count == 0) continue;
    Rewriter rewriter;
    bind(piece, own, 0, rewriter);
    for (const auto& [load, at] : piece.loads) {
      const FlatAxis& axis = swept_.at(load.source());
      addRead(reads,
              {load.source(), axis, valuesOf(Linear::of(rewriter(at[1])).toExpr()).overlapWith({0, axis.length})});
    }
  }
  return reads;
}

std::optional<std::vector<Sweep::Pace>> Sweep::pacesOf(const Piece& piece, Range positions, Demand demand) const {
  if (!piece.variable || !piece.stored.holds(positions)) return std::nullopt;
  Rewriter rewriter;
  const Expr own = bind(piece, positions, 0, rewriter);
  std::vector<Pace> paces;
  for (const auto& [load, at] : piece.loads) {
    Linear position = Linear::of(rewriter(at[1]));
    const int64_t stride = position.strideOf(own);
    std::erase_if(position.terms, [&](const Linear::Term& term) { return term.factor == own; });
    position.offset -= stride * positions.first;
    const Expr rest = position.toExpr();
    const bool isSteady =
        stride > 0 && !rest.dependsOn(own) && !rewriter(at[0]).dependsOn(own) && !rewriter(at[2]).dependsOn(own);
    if (!isSteady || !addPace(paces, {{load.source(), swept_.at(load.source()), valuesOf(rest)}, stride}))
      return std::nullopt;
  }
  if (demand == Demand::SteadyReads) return paces;
  const auto isKnown = [&](const Expr& load) { return load.source().isConstant() || swept_.contains(load.source()); };
  const bool isInvariant = std::ranges::all_of(loadsOf(piece.nest.roots()), isKnown) &&
                           !dependsOutsideArenaLoads(rewriter(piece.nest.value), own);
  return isInvariant ? std::optional(paces) : std::nullopt;
}

/// Returns an empty range if the piece is not steady even from `middle` to the next position.
Range Sweep::steadyAround(const Piece& piece, int64_t middle, Demand demand) const {
  const auto isSteady = [&](Range positions) { return pacesOf(piece, positions, demand).has_value(); };
  if (isSteady(piece.stored)) return piece.stored;
  Range run{middle, 2};
  if (!isSteady(run)) return {middle, 0};
  for (auto step = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(piece.stored.count))); step > 0;
       step /= 2) {
    if (isSteady({run.first - step, run.count + step})) run = {run.first - step, run.count + step};
    if (isSteady({run.first, run.count + step})) run.count += step;
  }
  return run;
}

std::optional<Sweep::SteadyRun> Sweep::steadyRun(Demand demand) const {
  SteadyRun run{{0, axis_.length}, {}};
  if (const auto* layer = std::get_if<Contraction>(&instruction_.operation)) {
    const Range first{-cut_.window.padding * cut_.scale, cut_.window.span() * cut_.scale};
    run.paces.push_back({{layer->input, swept_.at(layer->input), first}, cut_.window.stride * cut_.scale});
    if (layer->residual) run.paces.push_back({{layer->residual, axis_, {0, 1}}, 1});
    return demand == Demand::SteadyReads || layer->weights.isConstant() ? std::optional(run) : std::nullopt;
  }
  if (pieces_.empty()) return std::nullopt;
  const auto weightOf = [](const Piece& piece) { return std::pair(!piece.loads.empty(), piece.stored.count); };
  const Range longest = std::ranges::max_element(pieces_, {}, weightOf)->stored;
  const int64_t middle = longest.first + (longest.count - 1) / 2;
  for (const Piece& piece : pieces_) {
    const Range& stored = piece.stored;
    run.positions = run.positions.overlapWith(stored.end() <= middle  ? Range::between(stored.end(), axis_.length)
                                              : stored.first > middle ? Range{0, stored.first}
                                                                      : steadyAround(piece, middle, demand));
  }
  if (run.positions.count < 2) return std::nullopt;
  for (const Piece& piece : pieces_) {
    if (!piece.stored.holds(run.positions)) continue;
    const std::optional<std::vector<Pace>> paces = pacesOf(piece, run.positions, demand);
    if (!paces || !std::ranges::all_of(*paces, [&](const Pace& pace) { return addPace(run.paces, pace); }))
      return std::nullopt;
  }
  return run;
}

Instruction Sweep::partOfContraction(Range positions, std::span<const Window> windows) const {
  Instruction part = instruction_;
  auto& layer = std::get<Contraction>(part.operation);
  const auto along = static_cast<size_t>(cut_.axis);
  Dims from = layer.input.dims();
  Dims to = part.result.dims();
  if (cut_.regroups) {
    from = {layer.weights.dim(0), 1, 1, from[3]};
    to = {layer.weights.dim(0), 1, 1, to[3]};
  } else if (cut_.axis != Axis::Images) {
    const Range touched = positionsReadBy(cut_.window, positions);
    (cut_.axis == Axis::Rows ? layer.rows : layer.columns).padding =
        positionsInside(touched, from[along]).first - touched.first;
  }
  const auto shapeHolding = [along](Dims dims, int64_t elements) {
    dims[along] = 1;
    dims[along] = elements / elementCount(dims);
    return shapeOf(dims);
  };
  layer.input = windows[0].value.reshaped(shapeHolding(from, windows[0].value.count()));
  part.result = part.result.like(shapeHolding(to, elementCount(axis_.dimsOf(positions.count))));
  if (layer.residual) layer.residual = windows[1].value.reshaped(part.result.shape());
  return part;
}

Instruction Sweep::partAt(Range positions, std::span<const Window> windows, const Expr& shift) const {
  if (needsExactWindows()) return partOfContraction(positions, windows);
  const std::vector<Read> reads = readsOf(positions);
  const Dims dims = axis_.dimsOf(positions.count);
  Compute part{{}, {}, std::get<Compute>(instruction_.operation).quantized};
  for (const Piece& piece : pieces_) {
    const Range stored = positions.overlapWith(piece.stored);
    if (stored.count == 0) continue;
    Rewriter rewriter;
    const Expr own = bind(piece, stored, shift, rewriter);
    for (const auto& [load, at] : piece.loads) {
      const Window& window = windows[std::ranges::find(reads, load.source(), &Read::operand) - reads.begin()];
      rewriter.replace(load, elementOf(window, {rewriter(at[0]), rewriter(at[1]), rewriter(at[2])}));
    }
    const Indices at{rewriter(piece.store[0]), own + (stored.first - positions.first), rewriter(piece.store[2])};
    Nest& nest = part.nests.emplace_back(Nest{piece.nest.axes, flatten(at, dims), rewriter(piece.nest.value)});
    std::ranges::replace(nest.axes, piece.variable, own);
    std::erase_if(nest.axes, [](const Expr& axis) { return axis.isLiteral(); });
  }
  return {instruction_.result.like(shapeOf(dims)), std::move(part), instruction_.origins};
}

}  // namespace onnx2rv::ir
