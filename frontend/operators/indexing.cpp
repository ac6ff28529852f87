// Operators that read or write at positions which another tensor gives.
#include <algorithm>

#include "frontend/compose/lengths.h"
#include "frontend/operators/families.h"

namespace onnx2rv::frontend {
namespace {

Value indicesInput(Node& node, size_t index) {
  Value indices = node.input(index);
  require(indices.type() == ElementType::Int32 || indices.type() == ElementType::Int64,
          "indices must be int32 or int64, not {}", nameOf(indices.type()));
  return indices;
}

/// The position of an index that may count from the end. The run fails if there is none.
Expr positionIn(const Extent& extent, const Expr& index) {
  const Expr length = lengthOf(extent);
  return checkedIndex(select(index < 0, index + cast(length, index.type()), index), length);
}

/// Refuses constant indices that no run could accept.
void requireIndicesFit(const Value& indices, const Extent& extent) {
  if (!indices.isConstant() || indices.count() == 0 || !extent.isFixed()) return;
  for (const Wide index : {indices.range().low, indices.range().high}) {
    require(index >= -extent.bound() && index < extent.bound(), "index {} lies outside an axis of length {}",
            static_cast<int64_t>(index), extent.bound());
  }
}

template <class Item>
std::vector<Item> itemsBetween(const std::vector<Item>& items, int64_t first, int64_t end) {
  return pick(items, axisRange(first, end));
}

/// The element of `value` at indices that run over `shape`. Only the run can compare lengths that it finds.
Expr elementOver(const Value& value, const Shape& shape, Indices at) {
  for (size_t axis = 0; axis < at.size(); ++axis) {
    if (value.shape()[axis] != shape[axis]) at[axis] = checkedIndex(at[axis], lengthOf(value.shape()[axis]));
  }
  return value(at);
}

void requireUpdatesOfShape(const Value& updates, const Value& data, const Shape& shape) {
  const auto mayAgree = [](const Extent& a, const Extent& b) { return a == b || !a.isFixed() || !b.isFixed(); };
  require(std::ranges::equal(updates.shape(), shape, mayAgree), "the updates must have the shape {}, not {}",
          toString(boundsOf(shape)), toString(updates.bounds()));
  require(updates.type() == data.type(), "{} updates do not suit {} data", nameOf(updates.type()), nameOf(data.type()));
  require(data.count() > 0 || updates.count() == 0, "the data is empty, so no index is in range");
}

Results gatherOperator(Node& node) {
  const Value data = node.input(0);
  const Value indices = indicesInput(node, 1);
  const int64_t axis = normalizedAxis(node.integer("axis", 0), data.rank());
  requireIndicesFit(indices, data.shape()[axis]);
  const Shape shape = joined(joined(itemsBetween(data.shape(), 0, axis), indices.shape()),
                             itemsBetween(data.shape(), axis + 1, data.rank()));
  const Value result = node.builder().map(shape, [&](const Indices& at) {
    const int64_t end = axis + indices.rank();
    const Expr position = positionIn(data.shape()[axis], indices(itemsBetween(at, axis, end)));
    return data(joined(joined(itemsBetween(at, 0, axis), {position}), itemsBetween(at, end, std::ssize(at))));
  });
  return constantIfKnown(node.builder(), result);
}

/// The place in the data for each element of the indices, as GatherElements and ScatterElements see it.
std::function<Indices(const Indices&)> elementPlaces(Node& node) {
  const Value data = node.input(0);
  const Value indices = indicesInput(node, 1);
  const int64_t axis = normalizedAxis(node.integer("axis", 0), data.rank());
  bool fits = indices.rank() == data.rank();
  for (int64_t other = 0; fits && other < data.rank(); ++other) {
    fits = other == axis || !indices.shape()[other].isFixed() || indices.dim(other) <= data.bounds()[other];
  }
  require(fits, "indices of shape {} do not suit data of shape {}", toString(indices.bounds()),
          toString(data.bounds()));
  requireIndicesFit(indices, data.shape()[axis]);
  return [=](const Indices& at) {
    Indices place = with(at, axis, positionIn(data.shape()[axis], indices(at)));
    for (int64_t other = 0; other < data.rank(); ++other) {
      const Extent& extent = data.shape()[other];
      if (other != axis && extent != indices.shape()[other]) place[other] = checkedIndex(at[other], lengthOf(extent));
    }
    return place;
  };
}

Results gatherElements(Node& node) {
  const auto placeOf = elementPlaces(node);
  return node.builder().map(node.input(1).shape(), [&](const Indices& at) { return node.input(0)(placeOf(at)); });
}

/// The slices of the data that tuples along the last axis of the indices name, as GatherND and ScatterND see them.
class NamedSlices {
 public:
  NamedSlices(Node& node, int64_t batchAxes)
      : data_(node.input(0)), indices_(indicesInput(node, 1)), batchAxes_(batchAxes), listAxes_(indices_.rank() - 1) {
    require(batchAxes >= 0 && batchAxes <= listAxes_ && batchAxes + indices_.dim(-1) <= data_.rank() &&
                itemsBetween(data_.shape(), 0, batchAxes) == itemsBetween(indices_.shape(), 0, batchAxes),
            "indices of shape {} do not suit data of shape {} with {} batch axes", toString(indices_.bounds()),
            toString(data_.bounds()), batchAxes);
  }

  Shape shape() const {
    return joined(itemsBetween(indices_.shape(), 0, listAxes_),
                  itemsBetween(data_.shape(), batchAxes_ + indices_.dim(-1), data_.rank()));
  }

  Indices placeOf(const Indices& at) const {
    Indices place = itemsBetween(at, 0, batchAxes_);
    for (int64_t part = 0; part < indices_.dim(-1); ++part) {
      const Expr index = indices_(joined(itemsBetween(at, 0, listAxes_), {part}));
      place.push_back(positionIn(data_.shape()[batchAxes_ + part], index));
    }
    return joined(place, itemsBetween(at, listAxes_, std::ssize(at)));
  }

 private:
  Value data_;
  Value indices_;
  int64_t batchAxes_;
  int64_t listAxes_;
};

Results gatherNd(Node& node) {
  const NamedSlices slices(node, node.opset() >= 12 ? node.integer("batch_dims", 0) : 0);
  return node.builder().map(slices.shape(), [&](const Indices& at) { return node.input(0)(slices.placeOf(at)); });
}

Expr scatteredElement(const std::string& reduction, const Expr& old, const Expr& update) {
  if (old.type() == ElementType::Bool) return reduction == "add" || reduction == "max" ? old | update : old & update;
  if (reduction == "add") return old + update;
  if (reduction == "mul") return old * update;
  return reduction == "max" ? max(old, update) : min(old, update);
}

/// Input 0 after each element of input 2, which has this shape, has gone to its place.
Value scatteredUpdates(Node& node, const Shape& shape, const std::function<Indices(const Indices&)>& placeOf) {
  const Value data = node.input(0);
  const Value updates = node.input(2);
  requireUpdatesOfShape(updates, data, shape);
  const bool reduces = node.opset() >= 16 && node.opType() != "Scatter";
  const std::string reduction = reduces ? node.choice("reduction", {"none", "add", "mul", "max", "min"}) : "none";
  return node.builder().update(data, shape, [&](const Indices& at, const Value& current) {
    const Indices place = placeOf(at);
    const Expr update = elementOver(updates, shape, at);
    return Assignment{place, reduction == "none" ? update : scatteredElement(reduction, current(place), update)};
  });
}

Results scatterElements(Node& node) { return scatteredUpdates(node, node.input(1).shape(), elementPlaces(node)); }

Results scatterNd(Node& node) {
  const NamedSlices slices(node, 0);
  return scatteredUpdates(node, slices.shape(), [&](const Indices& at) { return slices.placeOf(at); });
}

Results tensorScatter(Node& node) {
  const Value cache = node.input(0);
  const Value update = node.input(1, cache.rank());
  const int64_t axis = normalizedAxis(node.integer("axis", -2), cache.rank());
  const bool circular = node.choice("mode", {"linear", "circular"}) == "circular";
  const int64_t capacity = cache.dim(axis);
  require(axis > 0, "the sequence axis cannot be the batch axis");
  require(update.dim(axis) <= capacity, "an update of {} steps does not fit a cache of {}", update.dim(axis), capacity);
  const Shape shape = with(cache.shape(), axis, update.dim(axis));
  requireUpdatesOfShape(update, cache, shape);
  const Value starts = node.hasInput(2) ? reshaped(indicesInput(node, 2), {cache.dim(0)}) : Value();
  return node.builder().update(cache, shape, [&](const Indices& at, const Value&) {
    const Expr start = starts ? starts({at[0]}) : Expr(0);
    const Expr position = circular ? (positionIn(capacity, start % capacity) + at[axis]) % capacity
                                   : checkedIndex(start, capacity - update.dim(axis) + 1) + at[axis];
    return Assignment{with(at, axis, position), elementOver(update, shape, at)};
  });
}

}  // namespace

Operators indexingOperators() {
  return {
      {"Gather", gatherOperator},       {"GatherElements", gatherElements},   {"GatherND", gatherNd},
      {"Scatter", scatterElements},     {"ScatterElements", scatterElements}, {"ScatterND", scatterNd},
      {"TensorScatter", tensorScatter},
  };
}

}  // namespace onnx2rv::frontend
