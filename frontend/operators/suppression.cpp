// NonMaxSuppression. The boxes that pass the score threshold are sorted, and each is compared with those kept so far,
// so the work follows the data and not the number of boxes.
#include "frontend/operators/suppression.h"

#include "frontend/compose/ordering.h"

namespace onnx2rv::frontend {
namespace {

/// For each image and class, these are the boxes that pass the score threshold, the best first.
struct Candidates {
  Filter passing;
  /// [images, classes, the longest count]
  Value boxes;
};

Candidates candidatesOf(Builder& builder, const Value& scores, const Value& threshold) {
  const Shape rows = pick(scores.shape(), {0, 1});
  const Filter passing(builder, rows, scores.shape()[2], [&](const Indices& at) {
    return threshold ? scores(at) > onlyElement(threshold) : equal(scores(at), scores(at));
  });
  const Expr most = reduce(Op::Maximum, rows, [&](const Indices& row) { return passing.count(row); });
  const Extent longest = extentOf(builder, clamp(most, 0, scores.bounds()[2]));
  const Shape shape = joined(rows, {longest});
  const Value keys = builder.map(shape, [&](const Indices& at) {
    return scores(with(at, 2, passing.item({at[0], at[1]}, at[2])));
  });
  const Value order =
      sortedItems(builder, rows, longest, longest, [&](const Indices& row, const Expr& a, const Expr& b) {
        const Expr count = passing.count(row);
        return (a < count) & ((b >= count) | (keys(joined(row, {a})) > keys(joined(row, {b}))));
      });
  return {passing, builder.map(shape, [&](const Indices& at) { return passing.item({at[0], at[1]}, order(at)); })};
}

/// [images, boxes, 4]: the low end of each box along both axes, and then the high end.
Value cornersOf(Builder& builder, const Value& boxes, bool centred) {
  const Shape half = with(boxes.shape(), 2, 2);
  const auto end = [&](Op which) {
    return [&, which](const Indices& at) {
      const Expr first = boxes(at);
      const Expr second = boxes(with(at, 2, at[2] + 2));
      return centred ? first + second * (which == Op::Min ? -0.5 : 0.5) : apply(which, {first, second});
    };
  };
  return builder.assemble(boxes.shape(), {{{0, 0, 0}, half, end(Op::Min)}, {{0, 0, 2}, half, end(Op::Max)}});
}

/// Whether the intersection of two boxes, over their union, exceeds the threshold.
Expr overlapExceeds(const Value& corners, const Expr& image, const Expr& a, const Expr& b, const Expr& threshold) {
  const auto low = [&](const Expr& box, int axis) { return corners({image, box, axis}); };
  const auto high = [&](const Expr& box, int axis) { return corners({image, box, axis + 2}); };
  const auto area = [&](const Expr& box) { return (high(box, 0) - low(box, 0)) * (high(box, 1) - low(box, 1)); };
  const auto shared = [&](int axis) {
    return max(min(high(a, axis), high(b, axis)) - max(low(a, axis), low(b, axis)), 0);
  };
  const Expr intersection = shared(0) * shared(1);
  return intersection / select(intersection > 0, area(a) + area(b) - intersection, 1) > threshold;
}

/// Returns, for each image and class, how many boxes are kept, and then those boxes, with one place to spare.
Value keptBoxes(Builder& builder, const Candidates& candidates, const Value& corners, const Expr& limit,
                const Expr& threshold) {
  const auto bound = static_cast<int64_t>(limit.range().high);
  const Value none = filledWith(builder, with(candidates.boxes.shape(), 2, bound + 2), 0);
  // An iteration stores one number, so a candidate takes two: it is written after the list, and the list may grow over
  // it.
  return builder.update(none, joined(candidates.boxes.shape(), {2}), [&](const Indices& at, const Value& kept) {
    const Indices row{at[0], at[1]};
    const Expr deciding = equal(at[3], 1);
    const Expr box = candidates.boxes({at[0], at[1], at[2]});
    const Expr count = clamp(kept(joined(row, {0})), 0, bound);
    const Expr open = deciding & (at[2] < candidates.passing.count(row)) & (count < limit);
    const Expr rival = variable(bound, select(open, count, 0));
    const Expr overlaps = overlapExceeds(corners, at[0], box, kept(joined(row, {rival + 1})), threshold);
    const Expr stays = open & equal(apply(Op::Sum, {cast(overlaps, ElementType::Int32), rival}), 0);
    return Assignment{joined(row, {select(deciding, 0, count + 1)}),
                      select(deciding, count + cast(stays, ElementType::Int32), box)};
  });
}

/// Returns a row of (image, class, box) for each box that is kept.
Value listOfKept(Builder& builder, const Value& kept) {
  const int64_t classes = kept.dim(1);
  const int64_t places = kept.dim(2) - 2;
  const auto entryOf = [&](const Expr& slot, const Expr& place) {
    return Indices{slot / places / classes, slot / places % classes, place};
  };
  const Filter used(builder, {}, kept.dim(0) * classes * places,
                    [&](const Indices& at) { return at[0] % places < kept(entryOf(at[0], 0)); });
  return builder.map({extentOf(builder, used.count()), 3}, [&](const Indices& at) {
    const Expr slot = used.item({}, at[0]);
    const Indices entry = entryOf(slot, slot % places + 1);
    return cast(select(equal(at[1], 0), entry[0], select(equal(at[1], 1), entry[1], kept(entry))), ElementType::Int64);
  });
}

}  // namespace

Results nonMaxSuppression(Node& node) {
  Builder& builder = node.builder();
  const Value boxes = node.input(0, 3);
  const Value scores = node.input(1, 3);
  const bool centred = node.flag("center_point_box");
  const bool mayPair =
      boxes.shape()[1] == scores.shape()[2] || !boxes.shape()[1].isFixed() || !scores.shape()[2].isFixed();
  require(boxes.dim(2) == 4 && boxes.dim(0) == scores.dim(0) && mayPair && isFloat(boxes.type()),
          "it needs floats of shapes [images, boxes, 4] and [images, classes, boxes], not {} and {}",
          toString(boxes.bounds()), toString(scores.bounds()));
  const auto given = [&](size_t index) { return node.hasInput(index) && node.input(index).count() > 0; };
  const Expr wanted = cast(given(2) ? onlyElement(node.input(2)) : 0, ElementType::Int64);
  const Expr limit = cast(clamp(wanted, 0, scores.bounds()[2]), ElementType::Int32);
  const Expr threshold = given(3) ? onlyElement(node.input(3)) : 0;
  require(!threshold.isLiteral() || ((threshold >= 0) & (threshold <= 1)).isLiteral(1),
          "iou_threshold must lie between 0 and 1");
  if (scores.count() == 0 || limit.isLiteral(0)) return Value(Tensor::ofIntegers(ElementType::Int64, {0, 3}, {}));

  const Value scored = reshapedTo(builder, boxes, with(boxes.shape(), 1, scores.shape()[2]));
  const Candidates candidates = candidatesOf(builder, scores, given(4) ? node.input(4) : Value());
  return listOfKept(builder, keptBoxes(builder, candidates, cornersOf(builder, scored, centred), limit, threshold));
}

}  // namespace onnx2rv::frontend
