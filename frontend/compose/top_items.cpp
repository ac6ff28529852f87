// The best k items lie in the k blocks whose own best are best. Finding a block's best is a plain reduction, so only a
// few items of a long row are ever sorted.
#include "frontend/compose/top_items.h"

#include <bit>

namespace onnx2rv::frontend {
namespace {

/// With fewer items for each that is kept, the second sort costs more than the blocks save.
constexpr int64_t kLeastItemsForEachKept = 32;

Indices rowIn(const Indices& at) { return {at.begin(), at.end() - 1}; }

Value sortedNumbers(Builder& builder, const NumberRows& numbers, const Extent& kept, bool largest) {
  return sortedItems(builder, numbers.rows, numbers.items, kept, [&](const Indices& row, const Expr& a, const Expr& b) {
    return sortsBelow(numbers.number(joined(row, {largest ? b : a})), numbers.number(joined(row, {largest ? a : b})));
  });
}

/// Returns the one of `count` numbers that sorts first.
Expr bestOf(int64_t count, const std::function<Expr(const Expr&)>& number, bool largest) {
  const Expr first = number(0);
  if (largest || !isFloat(first.type())) return reduce(largest ? Op::Maximum : Op::Minimum, count, number);
  // A minimum would keep a NaN, which here wins only if there is nothing else.
  const auto isNumber = [&](const Expr& item) {
    const Expr x = number(item);
    return equal(x, x);
  };
  const Expr least = reduce(Op::Minimum, count, [&](const Expr& item) {
    return select(isNumber(item), number(item), std::numeric_limits<double>::infinity());
  });
  const Expr found = reduce(Op::Sum, count, [&](const Expr& item) { return cast(isNumber(item), ElementType::Int32); });
  return select(found > 0, least, first);
}

}  // namespace

Value topItems(Builder& builder, const NumberRows& numbers, const Extent& kept, bool largest) {
  const int64_t itemsForEachKept = kept.bound() > 0 ? numbers.items.bound() / kept.bound() : 0;
  if (itemsForEachKept < kLeastItemsForEachKept) return sortedNumbers(builder, numbers, kept, largest);

  // Blocks of about this ratio's root make the two sorts equally long.
  const int shift = static_cast<int>(std::bit_width(static_cast<uint64_t>(itemsForEachKept))) / 2;
  const int64_t size = int64_t{1} << shift;
  const Shape& rows = numbers.rows;
  const Expr length = lengthOf(numbers.items);
  const Extent blocks = extentOf(builder, length >> shift);
  const Value bests = builder.map(joined(rows, {blocks}), [&](const Indices& at) {
    const auto number = [&](const Expr& item) { return numbers.number(joined(rowIn(at), {at.back() * size + item})); };
    return bestOf(size, number, largest);
  });

  // The chosen blocks go back into the row's order, in which ties are broken.
  const Extent taken = extentOf(builder, min(lengthOf(blocks), lengthOf(kept)));
  const Value ranking = sortedNumbers(builder, {rows, blocks, bests}, taken, largest);
  const Value marks =
      builder.update(filledWith(builder, bests.shape(), 0), ranking.shape(), [&](const Indices& at, const Value&) {
        return Assignment{joined(rowIn(at), {confined(ranking(at), blocks.bound())}), 1};
      });
  const Filter chosen(builder, rows, blocks, [&](const Indices& at) { return marks(at) > 0; });

  // The items past the last whole block are candidates too.
  const Extent count = extentOf(builder, lengthOf(taken) * size + (length & (size - 1)));
  const auto itemOf = [&](const Indices& row, const Expr& candidate) {
    const Expr place = candidate >> shift;
    const Expr block =
        select(place < lengthOf(taken), chosen.item(row, confined(place, blocks.bound())), lengthOf(blocks));
    return confined(block * size + (candidate & (size - 1)), numbers.items.bound());
  };
  const Value candidates = builder.map(joined(rows, {count}), [&](const Indices& at) {
    return numbers.number(joined(rowIn(at), {itemOf(rowIn(at), at.back())}));
  });
  const Value order = sortedNumbers(builder, {rows, count, candidates}, kept, largest);
  return builder.map(order.shape(),
                     [&](const Indices& at) { return itemOf(rowIn(at), confined(order(at), count.bound())); });
}

}  // namespace onnx2rv::frontend
