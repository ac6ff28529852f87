#include "frontend/compose/ordering.h"

#include "frontend/compose/tournament.h"
#include "support/algorithms.h"
#include "support/rounding.h"

namespace onnx2rv::frontend {
namespace {

/// Among few items, a pass for each of this many places is as fast as the other ways, and its code is far smaller.
constexpr int64_t kMostPasses = 5;
constexpr int64_t kFewItems = 16;

/// One sort, by passes or by merging.
class Sorter {
 public:
  Sorter(Builder& builder, const Shape& rows, const Extent& items, const Extent& kept, const Precedes& precedes)
      : builder_(builder), rows_(rows), items_(items), kept_(kept), precedes_(precedes) {}

  /// Each pass finds the first item among those that follow the previous pass's.
  Value byPasses() const {
    const Value none = filledWith(builder_, joined(rows_, {kept_}), -1);
    return builder_.update(none, joined(rows_, {kept_, items_}), [&](const Indices& at, const Value& found) {
      const auto [row, place, item] = split(at);
      const Expr previous = confined(found(joined(row, {max(place - 1, 0)})), items_.bound());
      const Expr follows =
          select(item > previous, logicalNot(precedes_(row, item, previous)), precedes_(row, previous, item));
      const Expr best = found(joined(row, {place}));
      const Expr better = (best < 0) | precedes_(row, item, confined(best, items_.bound()));
      return Assignment{joined(row, {place}), select((equal(place, 0) | follows) & better, item, best)};
    });
  }

  Value byMerging() const {
    Runs runs = [](const Indices&, const Expr& run, const Expr&) { return run; };
    for (int64_t width = 1; width < items_.bound(); width *= 2) runs = merged(runs, width);
    return builder_.map(joined(rows_, {kept_}), [&](const Indices& at) {
      return runs({at.begin(), at.end() - 1}, 0, at.back());
    });
  }

 private:
  /// The item at a place of a sorted run. A run holds only the items that could still be kept.
  using Runs = std::function<Expr(const Indices& row, const Expr& run, const Expr& place)>;

  static std::tuple<Indices, Expr, Expr> split(const Indices& at) {
    return {Indices(at.begin(), at.end() - 2), at[at.size() - 2], at.back()};
  }

  /// Merges neighbouring runs, each of which covers `width` items.
  Runs merged(const Runs& runs, int64_t width) const {
    const Expr length = lengthOf(items_);
    const int64_t held = std::min(width, kept_.bound());
    const Extent pairs = extentOf(builder_, (length + (2 * width - 1)) / (2 * width));
    const Shape shape = joined(rows_, {pairs, extentOf(builder_, min(length, std::min(2 * width, kept_.bound())))});
    const auto itemOf = [&](const Indices& row, const Expr& run, const Expr& place) {
      return runs(row, confined(run, ceilDivide(items_.bound(), width)), confined(place, held));
    };
    const auto has = [&](const Expr& run, const Expr& place) { return place < min(length - run * width, held); };

    // An iteration stores one number: twice the items taken from the left run before it, plus 1 if it takes another.
    const auto choose = [&](const Indices& at, const Value& earlier) {
      const auto [row, pair, place] = split(at);
      const Expr left = (earlier(joined(row, {pair, max(place - 1, 0)})) + 1) >> 1;
      const Expr right = place - left;
      const Expr rightIsFirst = precedes_(row, itemOf(row, 2 * pair + 1, right), itemOf(row, 2 * pair, left));
      const Expr takesRight = has(2 * pair + 1, right) & (logicalNot(has(2 * pair, left)) | rightIsFirst);
      return Assignment{at, 2 * left + cast(logicalNot(takesRight), ElementType::Int32)};
    };
    const Value choices = builder_.update(filledWith(builder_, shape, 0), shape, choose);
    const Value order = builder_.map(shape, [&](const Indices& at) {
      const auto [row, pair, place] = split(at);
      const Expr left = choices(at) >> 1;
      const Expr tookLeft = choices(at) & 1;
      return itemOf(row, 2 * pair + 1 - tookLeft, select(equal(tookLeft, 0), place - left, left));
    });
    return [order, count = items_.bound()](const Indices& row, const Expr& run, const Expr& place) {
      return confined(order(joined(row, {run, place})), count);
    };
  }

  Builder& builder_;
  const Shape& rows_;
  const Extent& items_;
  const Extent& kept_;
  const Precedes& precedes_;
};

}  // namespace

Filter::Filter(Builder& builder, const Shape& rows, const Extent& items, const Formula& holds) : items_(items) {
  const Shape shape = joined(rows, {items});
  const auto runningCount = [&](const Indices& at, const Value& counts) {
    return Assignment{with(at, std::ssize(rows), at.back() + 1), counts(at) + cast(holds(at), ElementType::Int32)};
  };
  counts_ = builder.update(filledWith(builder, joined(rows, {items.bound() + 1}), 0), shape, runningCount);
  // Every item claims the next free place, and one that does not pass is overwritten by its successor.
  passed_ = builder.update(filledWith(builder, shape, 0), shape, [&](const Indices& at, const Value&) {
    return Assignment{with(at, std::ssize(rows), confined(counts_(at), items.bound())), at.back()};
  });
}

Expr Filter::countBefore(const Indices& row, const Expr& item) const {
  return clamp(counts_(joined(row, {item})), 0, items_.bound());
}

Expr Filter::item(const Indices& row, const Expr& place) const {
  return confined(passed_(joined(row, {place})), items_.bound());
}

Value sortedItems(Builder& builder, const Shape& rows, const Extent& items, const Extent& kept,
                  const Precedes& precedes) {
  const Shape shape = joined(rows, {kept});
  if (contains(boundsOf(shape), 0)) return filledWith(builder, shape, 0);
  require(items.bound() <= kMostElements / 4, "{} items are too many to sort", items.bound());
  const Sorter sorter(builder, rows, items, kept, precedes);
  if (kept.bound() <= (items.bound() <= kFewItems ? kMostPasses : 1)) return sorter.byPasses();
  // A tournament has room for all the items that there might be, where merging takes time only for those there are.
  if (2 * kept.bound() <= items.bound()) return firstByTournament(builder, rows, items, kept, precedes);
  return sorter.byMerging();
}

Expr sortsBelow(const Expr& a, const Expr& b) { return isFloat(a.type()) ? equal(a, a) & logicalNot(b <= a) : a < b; }

Value filledWith(Builder& builder, const Shape& shape, int value) {
  return builder.map(shape, [&](const Indices&) { return literal(ElementType::Int32, value); });
}

}  // namespace onnx2rv::frontend
