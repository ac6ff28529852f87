// Follows the nest's loop tree. Addresses are never computed in full: each loop keeps a pointer for every stream of
// accesses inside it, and steps it. A loop runs several iterations at once, as lanes: unrolled if it is
// innermost, or as a strip, whose values are vectors.
#include "backend/kernels/nest_emitter.h"

#include <bit>
#include <cstdlib>

#include "backend/kernels/rare_arms.h"
#include "backend/vector/vector.h"
#include "ir/linear.h"
#include "ir/loop_tree.h"
#include "support/algorithms.h"

namespace onnx2rv::backend {
namespace {

using ir::Expr;
using ir::Op;
using ir::Statement;
using enum Opcode;

/// Accesses this close together share a pointer, and this much is left of an offset's reach for the lanes.
constexpr int64_t kStreamReach = 1280;
constexpr int64_t kLaneReach = 768;

/// A load or a store, with its offset and strides in bytes.
struct Access {
  ir::Value tensor;
  ir::Linear address;
  /// The offset that its pointers start from.
  int64_t origin;
};

/// An address in terms of registers: base + origin + the sum of index * stride.
struct Place {
  Reg base;
  int64_t origin;
  std::vector<std::pair<Reg, int64_t>> terms{};

  bool isPrefixOf(const Place& other) const {
    return base == other.base && origin == other.origin &&
           std::ranges::all_of(terms, [&](const auto& term) { return contains(other.terms, term); });
  }
};

struct Pointer {
  Place place;
  Reg reg;
};

/// The iterations of a loop that vectors hold at the moment.
struct VectorStrip {
  Expr variable;
  VectorEmitter vectors;
};

/// The lanes' distances in bytes from a pointer, as the sum of index * stride, less `least`.
struct LaneOffsets {
  std::vector<std::pair<Reg, int64_t>> terms;
  int64_t least = 0;
  Reg reg{};
};

class NestEmitter {
 public:
  NestEmitter(MachineBuilder& code, Module& module, std::span<const ir::Nest> nests, const ir::Value& result,
              const std::unordered_map<ir::Value, Reg>& bases, Goal goal, const NestWidths& widths)
      : code_(code),
        scalars_(code, module),
        core_(module.target().core),
        nests_(nests),
        bases_(bases),
        goal_(goal),
        widths_(widths),
        deferred_(nodesOfRareArms(rootsOf(nests))) {
    for (const Expr& node : nodesOf(rootsOf(nests))) {
      if (node.op() == Op::Load) loads_.emplace(node, accessTo(node.source(), node.operand(0)));
    }
    for (const ir::Nest& nest : nests) stores_.push_back(accessTo(result, nest.address));
  }

  void emit(const std::vector<Statement>& statements) {
    for (const Statement& statement : statements) {
      switch (statement.kind) {
        case Statement::Kind::Evaluate:
          if (!deferred_.contains(statement.expr)) compute(statement.expr);
          break;
        case Statement::Kind::Repeat: emitLoop(statement.expr, statement.body, widthOf(statement), [] {}); break;
        case Statement::Kind::Reduce: emitReduction(statement); break;
        case Statement::Kind::Store: emitStore(nests_[statement.nest].value, stores_[statement.nest]); break;
      }
    }
  }

 private:
  Access accessTo(const ir::Value& tensor, const Expr& index) {
    ir::Linear address = ir::Linear::of(index);
    address.offset *= bytesOf(tensor.type());
    for (ir::Linear::Term& term : address.terms) term.stride *= bytesOf(tensor.type());
    std::vector<int64_t>& origins = origins_.try_emplace(tensor, 1, 0).first->second;
    const auto near =
        std::ranges::find_if(origins, [&](int64_t origin) { return std::abs(address.offset - origin) < kStreamReach; });
    return {tensor, address, near != origins.end() ? *near : origins.emplace_back(address.offset)};
  }

  void collectAccesses(const std::vector<Statement>& statements, std::vector<const Access*>& found) const {
    for (const Statement& statement : statements) {
      if (statement.kind == Statement::Kind::Store) found.push_back(&stores_[statement.nest]);
      if (const auto load = loads_.find(statement.expr); load != loads_.end()) found.push_back(&load->second);
      collectAccesses(statement.body, found);
    }
  }

  void define(const Expr& expr, std::vector<Scalar> lanes) {
    values_[expr] = std::move(lanes);
    defined_.push_back(expr);
  }

  const Scalar& valueOf(const Expr& expr, int lane) const {
    const std::vector<Scalar>& lanes = values_.at(expr);
    return lanes[lanes.size() > 1 ? lane : 0];
  }

  /// Returns the value as an operand. A strip's variable is otherwise known by its first iteration.
  Scalar operandOf(const Expr& expr, int lane) {
    Scalar value = valueOf(expr, lane);
    if (strip_ && expr == strip_->variable) value.low = strip_->vectors.sequence(value.low);
    return value;
  }

  void compute(const Expr& expr) {
    if (!strip_ || widths_.values.contains(expr)) define(expr, evaluate(expr));
  }

  std::vector<Scalar> evaluate(const Expr& expr) {
    if (expr.isLiteral()) return {scalars_.literal(expr.type(), expr.number())};
    if (expr.op() == Op::Unlikely) return values_.at(expr.operand(0));
    if (isRareSelect(expr)) return evaluateRareSelect(expr);
    std::vector<Scalar> results;
    for (int lane = 0; lane < lanes_; ++lane) {
      if (expr.op() == Op::Load) {
        results.emplace_back(load(expr, lane)).range = expr.range();
      } else {
        std::vector<Scalar> operands;
        for (const Expr& operand : expr.operands()) operands.push_back(operandOf(operand, lane));
        results.push_back(applyTo(expr, operands));
      }
    }
    return results;
  }

  Scalar applyTo(const Expr& expr, std::span<const Scalar> operands) {
    const bool varies = strip_ && std::ranges::any_of(operands, [](const Scalar& x) { return x.low.isVector(); });
    return varies ? strip_->vectors.apply(expr.op(), expr.type(), expr.range(), operands)
                  : scalars_.apply(expr.op(), expr.type(), expr.range(), operands);
  }

  /// Every lane takes the usual arm. If any should not have, all of them select again, out of the way.
  std::vector<Scalar> evaluateRareSelect(const Expr& select) {
    const bool varies = strip_ && select.dependsOn(strip_->variable);
    std::vector<Scalar> results;
    for (int lane = 0; lane < lanes_; ++lane) {
      const Scalar usual = operandOf(select.operand(2), lane);
      results.emplace_back(varies ? strip_->vectors.copy(usual) : scalars_.copy(usual)).range = select.range();
    }
    code_.rarely(holdsInAnyLane(select.operand(0)), [&] {
      scoped([&] {
        computeDeferred(select.operand(1));
        for (int lane = 0; lane < lanes_; ++lane) {
          const Scalar rare = operandOf(select.operand(1), lane);
          const std::array operands{valueOf(select.operand(0), lane), rare, results[lane]};
          scalars_.move(results[lane], applyTo(select, operands));
        }
      });
    });
    return results;
  }

  Condition holdsInAnyLane(const Expr& flag) {
    const Scalar& first = valueOf(flag, 0);
    if (first.low.isVector()) return {Bne, code_.op(Vcpop, first.low)};
    if (lanes_ == 1 && first.condition) return *first.condition;
    Reg any = first.low;
    for (int lane = 1; lane < lanes_; ++lane) any = code_.op(Or, any, valueOf(flag, lane).low);
    return {Bne, any};
  }

  void computeDeferred(const Expr& expr) {
    if (values_.contains(expr) || !deferred_.contains(expr)) return;
    for (const Expr& operand : expr.operands()) computeDeferred(operand);
    compute(expr);
  }

  Scalar load(const Expr& expr, int lane) {
    const Address address = addressOf(loads_.at(expr), lane);
    if (!strip_) return scalars_.load(expr.type(), address);
    const ir::Linear& linear = loads_.at(expr).address;
    if (const std::optional<LaneOffsets> offsets = offsetsOf(linear, *strip_))
      return strip_->vectors.gather(expr.type(), address + offsets->least, offsets->reg);
    const int64_t stride = linear.strideOf(strip_->variable);
    return stride == 0 ? scalars_.load(expr.type(), address) : strip_->vectors.load(expr.type(), address, stride);
  }

  /// Returns nothing where the lanes are evenly spaced. The columns of one table share their offsets.
  std::optional<LaneOffsets> offsetsOf(const ir::Linear& address, VectorStrip& strip) {
    LaneOffsets offsets;
    const auto add = [&](Reg indices, const ir::Interval& range, int64_t stride) {
      offsets.terms.emplace_back(indices, stride);
      // Offsets are unsigned, which does no harm where addresses wrap at 32 bits too.
      if (code_.isa().xlen() == 64)
        offsets.least += static_cast<int64_t>(std::min<ir::Wide>({range.low * stride, range.high * stride, 0}));
    };
    for (const auto& [factor, stride] : address.terms) {
      if (const Reg index = valueOf(factor, 0).low; index.isVector()) add(index, factor.range(), stride);
    }
    if (offsets.terms.empty()) return std::nullopt;
    if (const int64_t stride = address.strideOf(strip.variable))
      add(strip.vectors.sequence(kZero), {0, strip.vectors.lanes().count - 1}, stride);
    for (const LaneOffsets& known : offsets_) {
      if (known.terms == offsets.terms && known.least == offsets.least) return known;
    }
    for (const auto& [indices, stride] : offsets.terms) {
      const auto bits = static_cast<uint64_t>(stride);
      const Reg scaled = stride == 1                 ? indices
                         : std::has_single_bit(bits) ? code_.op(Vsll, indices, std::countr_zero(bits))
                                                     : code_.op(Vmul, indices, stride);
      offsets.reg = offsets.reg ? code_.op(Vadd, offsets.reg, scaled) : scaled;
    }
    if (offsets.least != 0) offsets.reg = code_.op(Vadd, offsets.reg, -offsets.least);
    return offsets_.emplace_back(offsets);
  }

  void emitStore(const Expr& value, const Access& access) {
    if (strip_) {
      const Scalar lanes = operandOf(value, 0);
      return strip_->vectors.store(lanes, addressOf(access, 0), access.address.strideOf(strip_->variable));
    }
    for (int lane = 0; lane < lanes_; ++lane) scalars_.store(valueOf(value, lane), addressOf(access, lane));
  }

  /// The part of an access whose factors are known here, and the constant offset that is left.
  std::pair<Place, int64_t> placeOf(const Access& access, int lane) const {
    Place place{bases_.at(access.tensor), access.origin};
    int64_t offset = access.address.offset - access.origin;
    for (const auto& [factor, stride] : access.address.terms) {
      if (!values_.contains(factor)) continue;
      // The lanes of a variable differ from its first by constants.
      const bool isVariable = factor.op() == Op::Variable;
      const Scalar& index = valueOf(factor, isVariable ? 0 : lane);
      if (isVariable && values_.at(factor).size() > 1) offset += stride * lane;
      if (index.low != kZero && !index.low.isVector()) place.terms.emplace_back(index.low, stride);
    }
    return {place, offset};
  }

  Reg pointerAt(const Place& place) {
    std::optional<Pointer> nearest;
    for (const Pointer& pointer : pointers_) {
      const bool nearer = !nearest || pointer.place.terms.size() > nearest->place.terms.size();
      if (nearer && pointer.place.isPrefixOf(place)) nearest = pointer;
    }
    if (!nearest) {
      const Reg start = place.origin == 0 ? place.base : code_.plus(place.base, place.origin);
      nearest = pointers_.emplace_back(Pointer{{place.base, place.origin}, start});
    }
    if (nearest->place.terms.size() == place.terms.size()) return nearest->reg;
    Reg reg = nearest->reg;
    for (const auto& term : place.terms) {
      if (!contains(nearest->place.terms, term)) reg = code_.scaledSum(reg, term.first, term.second);
    }
    return pointers_.emplace_back(Pointer{place, reg}).reg;
  }

  Address addressOf(const Access& access, int lane) {
    const auto [place, offset] = placeOf(access, lane);
    return {pointerAt(place), offset};
  }

  /// Runs `body`, and then forgets the values and the pointers that it made.
  void scoped(const MachineBuilder::Body& body) {
    const size_t pointerCount = pointers_.size();
    const size_t offsetCount = offsets_.size();
    const size_t valueCount = defined_.size();
    body();
    pointers_.resize(pointerCount);
    offsets_.resize(offsetCount);
    for (; defined_.size() > valueCount; defined_.pop_back()) values_.erase(defined_.back());
  }

  /// The lanes of a loop's strips, or 0 if it has none.
  int widthOf(const Statement& loop) const {
    const auto width = widths_.lanes.find(&loop);
    return width == widths_.lanes.end() ? 0 : width->second;
  }

  /// Whether a loop's strips learn their lengths at run time, which spares a shorter last one its own code.
  bool countsLanes(const Expr& variable, int width) const {
    return width > 0 && (!variable.operands().empty() || (goal_.size && variable.tripCount() % width != 0));
  }

  Scalar identityFor(const Expr& reduction) {
    return scalars_.literal(reduction.type(), identityOf(reduction.op(), reduction.type()));
  }

  void emitReduction(const Statement& statement) {
    const Expr& reduction = statement.expr;
    const bool varies = strip_ && reduction.dependsOn(strip_->variable);
    Scalar total = varies ? strip_->vectors.copy(identityFor(reduction)) : scalars_.copy(identityFor(reduction));
    if (widthOf(statement) > 0) {
      reduceInStrips(statement, total);
    } else {
      reduceInOrder(statement, total);
    }
    total.range = reduction.range();
    define(reduction, {total});
  }

  void reduceInOrder(const Statement& statement, const Scalar& total) {
    const Expr& reduction = statement.expr;
    const Op combiner = combinerOf(reduction.op());
    const auto forEachTerm = [&](const ScalarEmitter::TermSink& take) {
      emitLoop(reduction.operand(1), statement.body, 0, [&] {
        for (int lane = 0; lane < lanes_; ++lane) take(operandOf(reduction.operand(0), lane));
      });
    };
    if (total.low.isVector()) {
      forEachTerm([&](const Scalar& term) { strip_.value().vectors.accumulate(combiner, total, term); });
    } else {
      scalars_.reduce(combiner, total, forEachTerm);
    }
  }

  /// Whole strips gather in a vector, which is folded once. A shorter strip is folded at once, as its tail is junk.
  void reduceInStrips(const Statement& statement, const Scalar& total) {
    const Expr& reduction = statement.expr;
    const Expr& variable = reduction.operand(1);
    const int width = widthOf(statement);
    // Saturation depends on the order of the terms. So they are added plainly, and again in order if one was huge.
    const bool saturates = reduction.op() == Op::SaturatingSum;
    const Op combiner = saturates ? Op::Add : combinerOf(reduction.op());
    const Reg hugeTerms = code_.copy(kZero);
    VectorEmitter whole(code_, scalars_, Lanes::of(width, code_.isa()));
    const bool gathers = !countsLanes(variable, width) && variable.tripCount() / width > 1;
    const Scalar partial = gathers ? whole.copy(identityFor(reduction)) : total;
    emitLoop(variable, statement.body, width, [&] {
      VectorEmitter& vectors = strip_.value().vectors;
      const Scalar terms = operandOf(reduction.operand(0), 0);
      if (saturates) code_.assign(hugeTerms, Or, hugeTerms, vectors.countHuge(terms, variable.tripCount()));
      if (gathers && vectors.lanes() == whole.lanes()) {
        vectors.accumulate(combiner, partial, terms);
      } else {
        vectors.fold(combiner, total, terms);
      }
    });
    if (gathers) whole.fold(combiner, total, partial);
    if (!saturates) return;
    code_.rarely({Bne, hugeTerms}, [&] {
      scalars_.move(total, identityFor(reduction));
      reduceInOrder(statement, total);
    });
  }

  /// Each step of a float formula waits for the last, unless the steps of other iterations come between them.
  int64_t lanesToHideLatency(const std::vector<Statement>& body, int64_t tripCount) const {
    // Shorter formulas are unrolled anyway. Longer ones, and short loops, would grow the code by more than they gain.
    constexpr int64_t kLeastSteps = 6;
    constexpr int64_t kMostStepsInAllLanes = 128;
    constexpr int64_t kLeastRounds = 8;
    constexpr int kMostLanes = 4;
    const int64_t steps = std::ranges::count_if(body, [&](const Statement& statement) {
      const Expr& node = statement.expr;
      return node && isFloat(node.type()) && bytesOf(node.type()) <= code_.isa().floatBytes() &&
             floatInstructionFor(node.op());
    });
    // A body that is mostly other work has enough to do meanwhile, and no integer registers to spare.
    if (steps < kLeastSteps || 3 * steps < std::ssize(body)) return 1;
    const Core::Timing& timing = core_.timings[InstructionClass::FloatArithmetic];
    int64_t lanes = 1;
    while (lanes * timing.cycles < timing.latency && lanes < kMostLanes && 2 * lanes * steps <= kMostStepsInAllLanes &&
           2 * lanes * kLeastRounds <= tripCount)
      lanes *= 2;
    return lanes;
  }

  int laneCount(const Expr& variable, const std::vector<Statement>& body,
                const std::vector<const Access*>& accesses) const {
    if (strip_ || (nests_.front().ordered && contains(nests_.front().axes, variable))) return 1;
    const bool innermost = std::ranges::all_of(body, [](const Statement& statement) {
      return statement.kind == Statement::Kind::Evaluate || statement.kind == Statement::Kind::Store;
    });
    if (goal_.size || !innermost || !variable.operands().empty()) return 1;
    std::vector<Statement> usual = body;
    std::erase_if(usual, [&](const Statement& statement) { return deferred_.contains(statement.expr); });
    const double work = workOf(usual) * (code_.isa().isEmbedded() ? 3 : 1);
    // The less a trip does, the more its branch weighs, and the further the loop is unrolled.
    int64_t lanes = 1;
    for (const double mostWork : {24, 10, 3}) lanes *= work <= mostWork ? 2 : 1;
    lanes = std::max(lanes, lanesToHideLatency(usual, variable.tripCount()));
    for (const Access* access : accesses) {
      while (std::abs(access->address.strideOf(variable)) * (lanes - 1) > kLaneReach) lanes /= 2;
    }
    return static_cast<int>(std::min(lanes, variable.tripCount()));
  }

  /// Emits `lanes` iterations of a loop at once, from the iteration in `counter`.
  void emitIterations(const Expr& variable, Reg counter, int lanes, const std::vector<Statement>& body,
                      const MachineBuilder::Body& afterwards) {
    scoped([&] {
      std::vector<Scalar> indices;
      indices.reserve(lanes);
      for (int lane = 0; lane < lanes; ++lane) {
        indices.push_back({variable.type(),
                           lane == 0 ? counter : code_.plus(counter, lane),
                           {},
                           ir::Interval{0, variable.tripCount()}});
      }
      define(variable, std::move(indices));
      lanes_ = lanes;
      emit(body);
      afterwards();
      lanes_ = 1;
    });
  }

  /// Emits several iterations of a loop at once, on vectors.
  void emitStrip(const Expr& variable, Reg counter, const Lanes& lanes, const std::vector<Statement>& body,
                 const MachineBuilder::Body& afterwards) {
    strip_.emplace(VectorStrip{variable, {code_, scalars_, lanes}});
    emitIterations(variable, counter, 1, body, afterwards);
    strip_.reset();
  }

  /// Gives each stream that moves with `variable` a pointer of its own, and returns them with their strides.
  std::vector<std::pair<Reg, int64_t>> startPointers(const Expr& variable, Reg counter,
                                                     const std::vector<const Access*>& accesses) {
    std::vector<std::pair<Reg, int64_t>> moving;
    for (const Access* access : accesses) {
      Place place = placeOf(*access, 0).first;
      const Reg start = pointerAt(place);
      const int64_t stride = access->address.strideOf(variable);
      place.terms.emplace_back(counter, stride);
      const auto same = [&](const Pointer& other) {
        return place.isPrefixOf(other.place) && other.place.isPrefixOf(place);
      };
      if (stride == 0 || std::ranges::any_of(pointers_, same)) continue;
      moving.emplace_back(pointers_.emplace_back(Pointer{place, code_.copy(start)}).reg, stride);
    }
    return moving;
  }

  void emitLoop(const Expr& variable, const std::vector<Statement>& body, int width,
                const MachineBuilder::Body& afterwards) {
    std::vector<const Access*> accesses;
    collectAccesses(body, accesses);
    const int lanes = width > 0 ? width : laneCount(variable, body, accesses);
    const bool counted = countsLanes(variable, width);
    const bool fixed = variable.operands().empty() && !counted;
    const auto emitRound = [&](Reg counter, int count, Reg end = {}) {
      if (width == 0) return emitIterations(variable, counter, count, body, afterwards);
      Lanes strip = Lanes::of(count, code_.isa());
      if (counted) {
        strip.counter = code_.op(Sub, end, counter);
        code_.lowerTo(strip.counter, code_.constant(count));
      }
      emitStrip(variable, counter, strip, body, afterwards);
    };
    if (fixed && lanes == variable.tripCount()) return emitRound(kZero, lanes);

    scoped([&] {
      const Reg counter = code_.copy(kZero);
      const int64_t rounds = variable.tripCount() / lanes;
      const auto moving = startPointers(variable, counter, accesses);
      std::unordered_map<int64_t, Reg> largeSteps;
      for (const auto& [pointer, stride] : moving) {
        if (!fitsImmediate(stride * lanes) && !largeSteps.contains(stride))
          largeSteps[stride] = code_.constant(stride * lanes);
      }
      // Where a pointer can tell the end, the counter is dead code unless the body uses the index itself.
      const Reg end = variable.operands().empty() ? code_.constant(fixed ? rounds * lanes : variable.tripCount())
                                                  : valueOf(variable.operand(0), 0).low;
      Condition more{counted ? Blt : Bne, counter, end};
      if (fixed && !moving.empty())
        more = {Bne, moving[0].first, code_.plus(moving[0].first, moving[0].second * rounds * lanes)};
      const auto run = [&] {
        code_.loop(static_cast<double>(rounds), [&] {
          emitRound(counter, lanes, end);
          code_.advance(counter, lanes);
          for (const auto& [pointer, stride] : moving) {
            if (largeSteps.contains(stride)) {
              code_.assign(pointer, Add, pointer, largeSteps[stride]);
            } else {
              code_.advance(pointer, stride * lanes);
            }
          }
          return more;
        });
      };
      if (fixed) {
        run();
      } else {
        code_.when(more, run, 1);
      }
      for (const auto& [pointer, stride] : moving) code_.describeWalk(pointer, std::abs(stride), rounds * lanes);
      if (const auto rest = static_cast<int>(variable.tripCount() % lanes); fixed && rest > 0) emitRound(counter, rest);
    });
  }

  MachineBuilder& code_;
  ScalarEmitter scalars_;
  const Core& core_;
  std::span<const ir::Nest> nests_;
  const std::unordered_map<ir::Value, Reg>& bases_;
  Goal goal_;
  const NestWidths& widths_;
  /// These nodes are computed where a Select finds that it needs them, and not where the loop tree has them.
  std::unordered_set<Expr> deferred_;
  std::unordered_map<Expr, Access> loads_;
  std::vector<Access> stores_;
  std::unordered_map<ir::Value, std::vector<int64_t>> origins_;

  /// What is known at the point being emitted. A value has one Scalar, or one for each lane.
  std::unordered_map<Expr, std::vector<Scalar>> values_;
  std::vector<Expr> defined_;
  std::vector<Pointer> pointers_;
  std::vector<LaneOffsets> offsets_;
  int lanes_ = 1;
  std::optional<VectorStrip> strip_;
};

}  // namespace

bool emitNests(MachineBuilder& code, Module& module, std::span<const ir::Nest> nests, const ir::Value& result,
               const std::unordered_map<ir::Value, Reg>& bases, Goal goal, const WidthLimits& limits) {
  const std::vector<Statement> tree = loopTreeOf(nests, result);
  const NestWidths widths = chooseWidths(nests, tree, module.target(), limits);
  NestEmitter(code, module, nests, result, bases, goal, widths).emit(tree);
  return widths.reorders;
}

}  // namespace onnx2rv::backend
