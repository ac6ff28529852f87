// The work of each loop is counted twice: with lanes of its own, and with the best that the loops inside it can do.
#include "backend/kernels/nest_widths.h"

#include <algorithm>

#include "backend/vector/vector.h"
#include "ir/linear.h"

namespace onnx2rv::backend {
namespace {

using ir::Expr;
using ir::Linear;
using ir::Op;
using ir::Statement;

class WidthChooser {
 public:
  WidthChooser(std::span<const ir::Nest> nests, const Target& target, const WidthLimits& limits)
      : nests_(nests), target_(target), isa_(target.isa), limits_(limits) {
    for (const ir::Nest& nest : nests) {
      noteAddress(nest.address);
      noteValue(nest.value);
    }
    for (const Expr& axis : nests.front().axes) noteTripCount(axis);
  }

  NestWidths choose(const std::vector<Statement>& tree) && {
    for (const auto& [loop, lanes] : bestOf(tree).loops) {
      widths_.lanes.emplace(loop, lanes);
      widths_.reorders = widths_.reorders || hasRepeat(*loop);
    }
    return std::move(widths_);
  }

 private:
  /// These are the instructions that go round a loop inside a strip, that start a strip, and that fold its lanes.
  static constexpr double kTripInstructions = 2;
  static constexpr double kStripInstructions = 4;
  static constexpr double kFoldInstructions = 8;
  /// Another order of stores may cost RAM, so it must be clearly faster.
  static constexpr double kReorderingMargin = 1.5;
  /// An addi can hold it, and a sum of this many 16-bit numbers fits a word.
  static constexpr int kMostLanes = 1024;

  struct Choice {
    Work work{};
    std::vector<std::pair<const Statement*, int>> loops{};
  };

  static const Expr& variableOf(const Statement& loop) {
    return loop.kind == Statement::Kind::Repeat ? loop.expr : loop.expr.operand(1);
  }
  static bool isLoop(const Statement& statement) {
    return statement.kind == Statement::Kind::Repeat || statement.kind == Statement::Kind::Reduce;
  }
  static bool hasRepeat(const Statement& loop) {
    return std::ranges::find(loop.body, Statement::Kind::Repeat, &Statement::kind) != loop.body.end();
  }
  /// Whether the lanes' addresses are not evenly spaced.
  static bool isIndexed(const Linear& address, const Expr& variable) {
    return std::ranges::any_of(address.terms, [&](const Linear::Term& term) {
      return term.factor != variable && term.factor.dependsOn(variable);
    });
  }

  void noteTripCount(const Expr& variable) {
    for (const Expr& tripCount : variable.operands()) noteValue(tripCount);
  }

  void noteAddress(const Expr& index) {
    for (const Linear::Term& term : Linear::of(index).terms) {
      if (term.factor.op() != Op::Variable) noteValue(term.factor);
    }
  }

  void noteValue(const Expr& node) {
    if (!widths_.values.insert(node).second) return;
    if (node.op() == Op::Load) return noteAddress(node.operand(0));
    if (isReduction(node.op())) {
      noteTripCount(node.operand(1));
      return noteValue(node.operand(0));
    }
    for (const Expr& operand : node.operands()) noteValue(operand);
  }

  /// The largest element that lanes along `variable` need for the statements; nothing, if they cannot have lanes.
  std::optional<int> widestIn(const std::vector<Statement>& statements, const Expr& variable) const {
    int widest = widths_.values.contains(variable) ? 4 : 1;
    for (const Statement& statement : statements) {
      const Expr& node = statement.kind == Statement::Kind::Store ? nests_[statement.nest].value : statement.expr;
      if (statement.kind == Statement::Kind::Store) {
        const Linear address = Linear::of(nests_[statement.nest].address);
        if (isIndexed(address, variable) || address.strideOf(variable) == 0 ||
            !VectorEmitter::canHold(node.type(), isa_))
          return std::nullopt;
      } else if (statement.kind != Statement::Kind::Repeat) {
        if (!widths_.values.contains(node)) continue;
        // Even what is the same in all lanes may not call a library, which would be free to overwrite the vectors.
        if (!VectorEmitter::canCompute(node, isa_)) return std::nullopt;
        if (node.op() == Op::Load && isIndexed(Linear::of(node.operand(0)), variable)) {
          // A gather's offsets are bytes, in 32 bits.
          if (node.source().count() * bytesOf(node.type()) > INT32_MAX) return std::nullopt;
          widest = 4;
        }
      }
      if (isLoop(statement)) {
        const auto varies = [&](const Expr& tripCount) { return tripCount.dependsOn(variable); };
        const std::optional<int> inner = widestIn(statement.body, variable);
        if (!inner || std::ranges::any_of(variableOf(statement).operands(), varies)) return std::nullopt;
        widest = std::max(widest, *inner);
      }
      if (statement.kind == Statement::Kind::Repeat) continue;
      widest = std::max(widest, VectorEmitter::elementBytesOf(node.type()));
      if (statement.kind != Statement::Kind::Evaluate || node.op() == Op::Load) continue;
      for (const Expr& operand : node.operands())
        widest = std::max(widest, VectorEmitter::elementBytesOf(operand.type()));
    }
    return widest;
  }

  static Work plain(double instructions) { return Work::of(InstructionClass::Alu, instructions); }
  static double tripsOf(const Statement& loop) { return static_cast<double>(variableOf(loop).tripCount()); }

  Work scalarWorkOf(const Expr& node) const {
    if (!widths_.values.contains(node)) return {};
    const int words = bytesOf(node.type()) > isa_.wordBytes() ? 3 : 1;
    return Work::of(node.op() == Op::Load ? InstructionClass::Load : InstructionClass::Alu,
                    instructionsOf(node.op()) * words);
  }

  /// An instruction counts once for each register of its group, and once for each lane if these are not neighbours.
  Work stripWorkOf(const std::vector<Statement>& statements, const Expr& variable, const Lanes& lanes) const {
    const auto passes = [&](ir::ElementType type) {
      return VectorType{lanes, VectorEmitter::elementBytesOf(type)}.registers(isa_) * (bytesOf(type) == 8 ? 3.0 : 1.0);
    };
    const auto access = [&](InstructionClass kind, const Expr& index, ir::ElementType type) {
      const Linear address = Linear::of(index);
      const bool dense = address.strideOf(variable) == 1 && !isIndexed(address, variable);
      if (bytesOf(type) == 8) return Work::of(kind, 2 * static_cast<double>(lanes.count));
      return Work::of(kind, dense ? passes(type) : static_cast<double>(lanes.count));
    };
    Work work;
    for (const Statement& statement : statements) {
      const Expr& node = statement.expr;
      if (statement.kind == Statement::Kind::Store) {
        work +=
            access(InstructionClass::VectorStore, nests_[statement.nest].address, nests_[statement.nest].value.type());
      } else if (isLoop(statement)) {
        const Work combining =
            Work::of(InstructionClass::VectorAlu, statement.kind == Statement::Kind::Reduce ? passes(node.type()) : 0);
        work += (stripWorkOf(statement.body, variable, lanes) + combining + plain(kTripInstructions))
                    .repeated(tripsOf(statement));
      } else if (!widths_.values.contains(node) || !node.dependsOn(variable)) {
        work += scalarWorkOf(node);
      } else if (node.op() == Op::Load) {
        work += access(InstructionClass::VectorLoad, node.operand(0), node.type());
      } else {
        work += Work::of(InstructionClass::VectorAlu, instructionsOf(node.op()) * passes(node.type()));
      }
    }
    return work;
  }

  std::optional<Choice> withLanes(const Statement& loop) const {
    const bool reduces = loop.kind == Statement::Kind::Reduce;
    const bool allowed = reduces ? VectorEmitter::canFold(loop.expr) && VectorEmitter::canCompute(loop.expr, isa_)
                                 : !nests_.front().ordered && (limits_.mayReorder || !hasRepeat(loop));
    const Expr& variable = variableOf(loop);
    const std::optional<int> inBody = allowed ? widestIn(loop.body, variable) : std::nullopt;
    if (!inBody || variable.tripCount() < 2) return std::nullopt;
    const int widest = std::max(*inBody, reduces ? VectorEmitter::elementBytesOf(loop.expr.type()) : 1);
    const int64_t most = std::min(limits_.group * isa_.vectorBytes() / widest, kMostLanes);
    const int64_t lanes = std::min(most, variable.tripCount());

    const auto strip = [&](int64_t count) {
      if (count == 0) return Work();
      const Lanes some = Lanes::of(count, isa_);
      const Work combining =
          Work::of(InstructionClass::VectorAlu, reduces ? VectorType{some, widest}.registers(isa_) : 0);
      return stripWorkOf(loop.body, variable, some) + combining + plain(kStripInstructions);
    };
    const int64_t wholeStrips = variable.tripCount() / lanes;
    Work work = strip(lanes).repeated(static_cast<double>(wholeStrips)) + strip(variable.tripCount() % lanes);
    if (reduces) work += plain(kFoldInstructions * (bytesOf(loop.expr.type()) == 8 ? 3 : 1));
    return Choice{hasRepeat(loop) ? work.repeated(kReorderingMargin) : work, {{&loop, static_cast<int>(lanes)}}};
  }

  Choice bestOf(const std::vector<Statement>& statements) const {
    Choice all;
    for (const Statement& statement : statements) {
      if (!isLoop(statement)) {
        all.work +=
            statement.kind == Statement::Kind::Store ? Work::of(InstructionClass::Store) : scalarWorkOf(statement.expr);
        continue;
      }
      Choice best = bestOf(statement.body);
      if (statement.kind == Statement::Kind::Reduce) best.work += scalarWorkOf(statement.expr);
      best.work = (best.work + plain(1)).repeated(tripsOf(statement));
      const std::optional<Choice> wide = withLanes(statement);
      if (wide && cyclesOf(wide->work, target_) < cyclesOf(best.work, target_)) best = *wide;
      all.work += best.work;
      all.loops.insert(all.loops.end(), best.loops.begin(), best.loops.end());
    }
    return all;
  }

  std::span<const ir::Nest> nests_;
  const Target& target_;
  const Isa& isa_;
  WidthLimits limits_;
  NestWidths widths_;
};

}  // namespace

NestWidths chooseWidths(std::span<const ir::Nest> nests, const std::vector<Statement>& tree, const Target& target,
                        const WidthLimits& limits) {
  return limits.group == 0 || target.isa.vectorBytes() == 0 ? NestWidths()
                                                            : WidthChooser(nests, target, limits).choose(tree);
}

}  // namespace onnx2rv::backend
