// The matches of a round are independent, so they run on vectors. Each champion then retires, and only its own matches
// are played again.
#include "frontend/compose/tournament.h"

#include "frontend/compose/tables.h"
#include "support/rounding.h"

namespace onnx2rv::frontend {
namespace {

/// The tree of a row lists the entrants of each round in turn, and then the champions. An entrant is an item, or
/// nobody.
class Tournament {
 public:
  Tournament(Builder& builder, const Shape& rows, const Extent& items, const Extent& kept, const Precedes& precedes)
      : builder_(builder), rows_(rows), items_(items), kept_(kept), precedes_(precedes) {}

  Value play() {
    const Value tree = replayed(firstTree());
    return builder_.map(joined(rows_, {kept_}), [&](const Indices& at) {
      return confined(entrantIn(tree, rowOf(at), starts_.back() + at.back()), items_.bound());
    });
  }

 private:
  using Entrants = std::function<Expr(const Indices& row, const Expr& place)>;

  int64_t nobody() const { return items_.bound(); }
  Indices rowOf(const Indices& at) const { return {at.begin(), at.begin() + std::ssize(rows_)}; }

  Expr stored(const Expr& entrant) const {
    return cast(entrant, nobody() <= UINT16_MAX ? ElementType::UInt16 : ElementType::Int32);
  }
  static Expr entrantIn(const Value& entrants, const Indices& row, const Expr& place) {
    return cast(entrants(joined(row, {place})), ElementType::Int32);
  }

  /// The left entrant is the earlier item, so it wins a tie.
  Expr winnerOf(const Indices& row, const Expr& left, const Expr& right) const {
    const Expr isUpset = precedes_(row, confined(right, items_.bound()), confined(left, items_.bound()));
    return select(left < nobody(), select((right < nobody()) & isUpset, right, left), right);
  }

  /// Plays all the rounds once, and notes where each starts.
  Value firstTree() {
    std::vector<Piece> rounds;
    const auto addRound = [&](const Entrants& entrants, int64_t count) {
      starts_.push_back(size_);
      const Formula entrant = [this, entrants](const Indices& at) { return stored(entrants(rowOf(at), at.back())); };
      rounds.push_back({joined(Dims(rows_.size(), 0), {size_}), joined(rows_, {count}), entrant});
      size_ += count;
    };
    Entrants entrants = [this](const Indices&, const Expr& place) {
      return select(place < lengthOf(items_), place, nobody());
    };
    for (int64_t count = items_.bound(); count > 1;) {
      count = ceilDivide(count, 2);
      addRound(entrants, 2 * count);
      const Value winners = builder_.map(joined(rows_, {count}), [&](const Indices& at) {
        const Indices row = rowOf(at);
        return stored(winnerOf(row, entrants(row, 2 * at.back()), entrants(row, 2 * at.back() + 1)));
      });
      entrants = [this, winners, count](const Indices& row, const Expr& place) {
        return select(place < count, entrantIn(winners, row, min(place, count - 1)), nobody());
      };
    }
    addRound(entrants, kept_.bound());
    return builder_.assemble(joined(rows_, {size_}), rounds);
  }

  /// Finds each champion after the first. An iteration stores one entrant on the last champion's way up.
  Value replayed(const Value& tree) const {
    const int64_t rounds = std::ssize(starts_);
    const Value starts = integerTable(starts_);
    const Value earlierStarts = integerTable(joined({0}, starts_));
    const Extent later = extentOf(builder_, max(lengthOf(kept_) - 1, 0));
    return builder_.update(tree, joined(rows_, {later, rounds}), [&](const Indices& at, const Value& current) {
      const Indices row = rowOf(at);
      const Expr& rank = at[rows_.size()];
      const Expr& round = at.back();
      const Expr place = confined(entrantIn(current, row, starts_.back() + rank), items_.bound()) >> round;
      const Expr match = confined(indexIn(earlierStarts, {round}) + 2 * place, size_ - 1);
      const Expr winner = winnerOf(row, entrantIn(current, row, match), entrantIn(current, row, match + 1));
      const Expr target = indexIn(starts, {round}) + select(round < rounds - 1, place, rank + 1);
      return Assignment{joined(row, {confined(target, size_)}), stored(select(equal(round, 0), nobody(), winner))};
    });
  }

  Builder& builder_;
  const Shape& rows_;
  const Extent& items_;
  const Extent& kept_;
  const Precedes& precedes_;
  Dims starts_;
  int64_t size_ = 0;
};

}  // namespace

Value firstByTournament(Builder& builder, const Shape& rows, const Extent& items, const Extent& kept,
                        const Precedes& precedes) {
  return Tournament(builder, rows, items, kept, precedes).play();
}

}  // namespace onnx2rv::frontend
