#include "ir/bulk.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "ir/linear.h"
#include "support/os/memory.h"

namespace onnx2rv::ir {
namespace {

constexpr int64_t kBulkLanes = 256;

/// The innermost axis that is long enough to pay for a pass over the nodes, or else the longest.
size_t laneAxisOf(const std::vector<Expr>& axes) {
  constexpr int64_t kEnoughLanes = 32;
  size_t best = 0;
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    if (axes[axis].tripCount() >= std::min(axes[best].tripCount(), kEnoughLanes)) best = axis;
  }
  return best;
}

/// Runs one nest, in strips along one of its axes. Each node has a column, with its value in each lane of the strip.
class BulkRunner {
 public:
  BulkRunner(const Nest& nest, ElementType type, Bytes& elements, const Contents& contents, Status& status)
      : axes_(nest.axes),
        laneAxis_(laneAxisOf(axes_)),
        iteration_(axes_.size()),
        type_(type),
        elements_(elements),
        contents_(contents),
        status_(status) {
    value_ = columnOf(nest.value);
    store_ = accessOf(nest.address);
  }

  /// The strips are the outermost loop, so that a transpose stays within the cache lines of a few hundred rows.
  void run() {
    const int64_t length = axes_[laneAxis_].tripCount();
    for (int64_t& first = iteration_[laneAxis_]; first < length; first += kBulkLanes) {
      const int64_t lanes = std::min(kBulkLanes, length - first);
      do {
        runStrip(lanes);
      } while (nextIteration());
    }
  }

 private:
  /// An address, as a stride for each axis and for each column of computed indices.
  struct Access {
    int64_t offset = 0;
    Dims axisStrides{};
    std::vector<std::pair<size_t, int64_t>> columnStrides{};
  };

  struct Column {
    Expr expr;
    bool variesByLane;
    std::vector<size_t> operands{};
    /// The bytes that a Load reads.
    const std::byte* source = nullptr;
    Access access{};
    std::vector<Number> lanes = std::vector<Number>(kBulkLanes);
  };

  size_t positionOf(const Expr& axis) const { return std::ranges::find(axes_, axis) - axes_.begin(); }

  Access accessOf(const Expr& address) {
    const Linear linear = Linear::of(address);
    Access access{linear.offset, Dims(axes_.size())};
    for (const auto& [factor, stride] : linear.terms) {
      if (factor.op() == Op::Variable) {
        access.axisStrides.at(positionOf(factor)) = stride;
      } else {
        access.columnStrides.emplace_back(columnOf(factor), stride);
      }
    }
    return access;
  }

  /// Operands come before their users.
  size_t columnOf(const Expr& expr) {
    if (const auto known = known_.find(expr); known != known_.end()) return known->second;
    Column column{expr, expr.dependsOn(axes_[laneAxis_])};
    if (expr.isLiteral()) {
      std::ranges::fill(column.lanes, expr.number());
    } else if (expr.op() == Op::Load) {
      column.source = contents_(expr.source()).bytes().data();
      column.access = accessOf(expr.operand(0));
    } else {
      for (const Expr& operand : expr.operands()) column.operands.push_back(columnOf(operand));
    }
    columns_.push_back(std::move(column));
    return known_[expr] = columns_.size() - 1;
  }

  /// Counts through the other axes. False once they are back at their start.
  bool nextIteration() {
    for (size_t axis = axes_.size(); axis-- > 0;) {
      if (axis == laneAxis_) continue;
      if (++iteration_[axis] < axes_[axis].tripCount()) return true;
      iteration_[axis] = 0;
    }
    return false;
  }

  void runStrip(int64_t lanes) {
    for (Column& column : columns_) {
      if (column.expr.isLiteral()) continue;
      evaluateColumn(column, column.variesByLane ? lanes : 1);
      if (!column.variesByLane) std::fill_n(column.lanes.begin() + 1, lanes - 1, column.lanes[0]);
    }
    locate(store_, lanes);
    withNativeType(type_, [&, values = columns_[value_].lanes.data(), target = elements_.data()]<class Native>(Native) {
      for (int64_t lane = 0; lane < lanes; ++lane) {
        writeNative(target, addresses_[lane],
                    std::is_floating_point_v<Native> ? static_cast<Native>(values[lane].real)
                                                     : static_cast<Native>(values[lane].integer));
      }
    });
  }

  void locate(const Access& access, int64_t lanes) {
    int64_t first = access.offset;
    for (size_t axis = 0; axis < axes_.size(); ++axis) first += iteration_[axis] * access.axisStrides[axis];
    const int64_t step = access.axisStrides[laneAxis_];
    for (int64_t lane = 0; lane < lanes; ++lane) addresses_[lane] = first + lane * step;
    for (const auto& [column, stride] : access.columnStrides) {
      for (int64_t lane = 0; lane < lanes; ++lane) addresses_[lane] += columns_[column].lanes[lane].integer * stride;
    }
  }

  void evaluateColumn(Column& column, int64_t lanes) {
    const Expr& expr = column.expr;
    if (expr.op() == Op::Load) return loadColumn(column, lanes);
    if (expr.op() == Op::Variable) {
      for (int64_t lane = 0, first = iteration_.at(positionOf(expr)); lane < lanes; ++lane)
        column.lanes[lane].integer = first + lane;
      return;
    }
    if (evaluateCommon(column, lanes)) return;
    const auto [op, type, operandType] = std::tuple(expr.op(), expr.type(), expr.operand(0).type());
    std::array<Number, 3> operands;
    for (int64_t lane = 0; lane < lanes; ++lane) {
      for (size_t index = 0; index < column.operands.size(); ++index)
        operands[index] = columns_[column.operands[index]].lanes[lane];
      column.lanes[lane] = evaluate(op, type, operandType, {operands.data(), column.operands.size()}, status_);
    }
  }

  void loadColumn(Column& column, int64_t lanes) {
    locate(column.access, lanes);
    withNativeType(column.expr.type(), [&]<class Native>(Native) {
      for (int64_t lane = 0; lane < lanes; ++lane) {
        const auto element = readNative<Native>(column.source, addresses_[lane]);
        column.lanes[lane] = std::is_floating_point_v<Native> ? Number{.real = static_cast<double>(element)}
                                                              : Number{.integer = static_cast<int64_t>(element)};
      }
    });
  }

  /// Loops of their own for what quantising and dequantising are made of. False for any other operation.
  bool evaluateCommon(Column& column, int64_t lanes) {
    const Expr& expr = column.expr;
    const ElementType from = expr.operand(0).type();
    const Number* left = columns_[column.operands.front()].lanes.data();
    const Number* right = columns_[column.operands.back()].lanes.data();
    const auto each = [&](auto formula) {
      for (int64_t lane = 0; lane < lanes; ++lane) column.lanes[lane] = formula(left[lane], right[lane]);
      return true;
    };
    const auto floats = [&](auto operation) {
      return each([&](Number a, Number b) { return Number{.real = static_cast<float>(operation(a.real, b.real))}; });
    };
    if (expr.op() == Op::Select) {
      const Number* then = columns_[column.operands[1]].lanes.data();
      for (int64_t lane = 0; lane < lanes; ++lane)
        column.lanes[lane] = left[lane].integer != 0 ? then[lane] : right[lane];
      return true;
    }
    if (expr.op() == Op::Less && isFloat(from))
      return each([](Number a, Number b) { return Number{.integer = a.real < b.real ? 1 : 0}; });
    if (expr.op() == Op::Cast && isFloat(from) &&
        (expr.type() == ElementType::Int8 || expr.type() == ElementType::Int16)) {
      const double limit = expr.type() == ElementType::Int8 ? 0x1p7 : 0x1p15;
      return each([&](Number a, Number) {
        return a.real >= -limit && a.real < limit ? Number{.integer = static_cast<int64_t>(a.real)}
                                                  : convert(a, from, expr.type());
      });
    }
    if (expr.type() == ElementType::Float32) {
      switch (expr.op()) {
        case Op::Add: return floats(std::plus());
        case Op::Subtract: return floats(std::minus());
        case Op::Multiply: return floats(std::multiplies());
        case Op::Divide: return floats(std::divides());
        case Op::Round: return floats([](double a, double) { return std::nearbyint(a); });
        default: break;
      }
      return expr.op() == Op::Cast && isInteger(from) && from != ElementType::UInt64 &&
             each([](Number a, Number) { return Number{.real = static_cast<float>(a.integer)}; });
    }
    if (expr.type() != ElementType::Int32 || isFloat(from)) return false;
    if (expr.op() == Op::Cast)
      return each([](Number a, Number) { return Number{.integer = static_cast<int32_t>(a.integer)}; });
    return expr.op() == Op::Subtract &&
           each([](Number a, Number b) { return Number{.integer = static_cast<int32_t>(a.integer - b.integer)}; });
  }

  const std::vector<Expr>& axes_;
  size_t laneAxis_;
  /// The index of each axis, in the strip's first lane.
  Dims iteration_;
  ElementType type_;
  Bytes& elements_;
  const Contents& contents_;
  Status& status_;
  std::vector<Column> columns_;
  std::unordered_map<Expr, size_t> known_;
  size_t value_ = 0;
  Access store_;
  std::array<int64_t, kBulkLanes> addresses_{};
};

}  // namespace

bool suitsBulk(const Compute& compute) {
  const auto isFixed = [](const Expr& axis) { return axis.operands().empty() && axis.tripCount() > 0; };
  const auto reduces = [](const Expr& node) { return isReduction(node.op()); };
  return std::ranges::all_of(compute.nests, [&](const Nest& nest) {
    return !nest.ordered && !nest.axes.empty() && std::ranges::all_of(nest.axes, isFixed) &&
           std::ranges::none_of(nodesOf(nest.roots()), reduces);
  });
}

Tensor evaluateInBulk(const Compute& compute, const Value& result, const Contents& contents, Status& status) {
  Bytes elements = zeroedBytes(result.count() * bytesOf(result.type()));
  if (compute.initial) std::ranges::copy(contents(compute.initial).bytes(), elements.begin());
  for (const Nest& nest : compute.nests) {
    const Nest merged = coalesced(nest);
    BulkRunner(merged, result.type(), elements, contents, status).run();
  }
  return {result.type(), result.bounds(), std::move(elements)};
}

}  // namespace onnx2rv::ir
