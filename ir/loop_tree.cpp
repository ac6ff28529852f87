#include "ir/loop_tree.h"

#include <iterator>
#include <unordered_set>

#include "support/algorithms.h"
#include "support/error.h"

namespace onnx2rv::ir {
namespace {

class Placer {
 public:
  Placer(std::span<const Nest> nests, const Value& result) : nests_(nests), axes_(nests.front().axes) {
    for (const Expr& node : nodesOf(rootsOf(nests))) {
      const bool reads = (node.op() == Op::Load && node.source() == result) ||
                         std::ranges::any_of(node.operands(), [&](const Expr& x) { return readsResult_.contains(x); });
      if (reads) readsResult_.insert(node);
    }
  }

  std::vector<Statement> build() {
    scopes_.emplace_back();
    for (const Expr& axis : axes_) open(axis);
    for (size_t index = 0; index < nests_.size(); ++index) {
      place(nests_[index].address);
      place(nests_[index].value);
      scopes_.back().statements.push_back({Statement::Kind::Store, {}, {}, index});
    }
    while (scopes_.size() > 1) close(Statement::Kind::Repeat, scopes_.back().variable);
    return std::move(scopes_[0].statements);
  }

 private:
  struct Scope {
    Expr variable;
    std::vector<Statement> statements;
    std::unordered_set<Expr> placed;
  };

  void open(const Expr& variable) {
    for (const Expr& tripCount : variable.operands()) place(tripCount);
    scopes_.push_back({variable, {}, {variable}});
  }

  void close(Statement::Kind kind, Expr expr) {
    Statement loop{kind, std::move(expr), std::move(scopes_.back().statements)};
    scopes_.pop_back();
    scopes_.back().statements.push_back(std::move(loop));
  }

  size_t levelOf(const Expr& expr) const {
    const size_t outermost = readsResult_.contains(expr) ? axes_.size() : 0;
    size_t level = scopes_.size() - 1;
    while (level > outermost && !expr.dependsOn(scopes_[level].variable) && !isGuard(scopes_[level].variable)) --level;
    return level;
  }

  /// An axis of one iteration or none. Its index folds to 0, so what it guards may no longer seem to depend on it.
  bool isGuard(const Expr& variable) const {
    return variable.tripCount() == 1 && !variable.operands().empty() && contains(axes_, variable);
  }

  void place(const Expr& expr) {
    if (std::ranges::any_of(scopes_, [&](const Scope& scope) { return scope.placed.contains(expr); })) return;
    const size_t level = levelOf(expr);
    scopes_[level].placed.insert(expr);
    ensure(expr.op() != Op::Variable, "a variable is used outside its loop");
    if (isReduction(expr.op())) return placeReduction(expr, level);
    for (const Expr& operand : expr.operands()) place(operand);
    scopes_[level].statements.push_back({Statement::Kind::Evaluate, expr, {}});
  }

  /// The reduction's loop opens directly inside `level`, so the scopes below that step aside meanwhile.
  void placeReduction(const Expr& reduction, size_t level) {
    const auto below = scopes_.begin() + static_cast<ptrdiff_t>(level) + 1;
    std::vector<Scope> aside(std::make_move_iterator(below), std::make_move_iterator(scopes_.end()));
    scopes_.resize(level + 1);
    open(reduction.operand(1));
    place(reduction.operand(0));
    close(Statement::Kind::Reduce, reduction);
    std::ranges::move(aside, std::back_inserter(scopes_));
  }

  std::span<const Nest> nests_;
  const std::vector<Expr>& axes_;
  std::unordered_set<Expr> readsResult_;
  std::vector<Scope> scopes_;
};

/// Address arithmetic turns into pointer increments.
bool isFree(const Expr& expr) {
  return expr.type() == ElementType::Int32 && (expr.op() == Op::Add || expr.op() == Op::Multiply);
}

}  // namespace

std::vector<Statement> loopTreeOf(std::span<const Nest> nests, const Value& result) {
  return Placer(nests, result).build();
}

std::vector<Expr> rootsOf(std::span<const Nest> nests) {
  std::vector<Expr> roots;
  for (const Nest& nest : nests) std::ranges::copy(nest.roots(), std::back_inserter(roots));
  return roots;
}

double workOf(const std::vector<Statement>& statements) {
  double work = 0;
  for (const auto& [kind, expr, body, nest] : statements) {
    switch (kind) {
      case Statement::Kind::Evaluate: work += isFree(expr) ? 0 : instructionsOf(expr.op()); break;
      case Statement::Kind::Repeat: work += static_cast<double>(expr.tripCount()) * (workOf(body) + 1); break;
      case Statement::Kind::Reduce:
        work += static_cast<double>(expr.operand(1).tripCount()) * (workOf(body) + instructionsOf(expr.op()));
        break;
      case Statement::Kind::Store: work += 1; break;
    }
  }
  return work;
}

}  // namespace onnx2rv::ir
