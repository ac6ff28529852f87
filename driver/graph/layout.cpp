#include "driver/graph/layout.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "support/error.h"

namespace onnx2rv::driver {
namespace {

constexpr double kGapBetweenBoxes = 22;
constexpr double kGapBetweenLanes = 10;
constexpr double kLeastGapBetweenRows = 16;
constexpr double kLargestGapBetweenRows = 90;
constexpr size_t kMostLaneRows = 1'000'000;

/// Each box goes just below the last one that it reads, and one that reads nothing just above its first reader.
std::vector<size_t> rowsOf(size_t count, const std::vector<LayoutArrow>& arrows) {
  std::vector<std::vector<size_t>> readers(count);
  std::vector<size_t> sources(count);
  for (const LayoutArrow& arrow : arrows) {
    readers[arrow.from].push_back(arrow.to);
    ++sources[arrow.to];
  }
  std::vector<size_t> waiting = sources;
  std::set<std::pair<bool, size_t>> open;  // those that wait come last, and are taken only to break a cycle
  for (size_t box = 0; box < count; ++box) open.emplace(waiting[box] > 0, box);
  std::vector<size_t> rows(count);
  std::vector<size_t> order;
  while (!open.empty()) {
    const size_t box = order.emplace_back(open.extract(open.begin()).value().second);
    for (const size_t reader : readers[box]) {
      if (open.erase({true, reader}) == 0) continue;
      rows[reader] = std::max(rows[reader], rows[box] + 1);
      open.emplace(--waiting[reader] > 0, reader);
    }
  }
  for (auto box = order.rbegin(); box != order.rend(); ++box) {
    if (readers[*box].empty() || sources[*box] > 0) continue;
    size_t first = SIZE_MAX;
    for (const size_t reader : readers[*box]) first = std::min(first, rows[reader]);
    if (first > rows[*box]) rows[*box] = first - 1;
  }
  return rows;
}

class Arrangement {
 public:
  Arrangement(const std::vector<LayoutBox>& boxes, const std::vector<LayoutArrow>& arrows) : boxCount_(boxes.size()) {
    const std::vector<size_t> rows = rowsOf(boxes.size(), arrows);
    for (size_t box = 0; box < boxes.size(); ++box) cells_.push_back({boxes[box], rows[box]});
    addLanes(arrows);
    orderRows();
    formColumns();
    placeColumns();
  }

  Layout result() const {
    Layout layout;
    double leftEdge = 0;
    if (!cells_.empty()) leftEdge = xOf(0);
    for (size_t cell = 0; cell < cells_.size(); ++cell)
      leftEdge = std::min(leftEdge, xOf(cell) - cells_[cell].box.left);
    std::vector<double> tops;
    std::vector<double> bottoms;
    for (const std::vector<size_t>& row : rows_) {
      double height = 0;
      double slant = 0;
      for (const size_t cell : row) {
        height = std::max(height, cells_[cell].box.height);
        layout.width = std::max(layout.width, xOf(cell) + cells_[cell].box.right - leftEdge);
        for (const size_t source : cells_[cell].above) slant = std::max(slant, std::abs(xOf(source) - xOf(cell)));
      }
      // Arrows that go far sideways need more room to stay apart.
      const double gap = std::min(kLeastGapBetweenRows + slant / 8, kLargestGapBetweenRows);
      tops.push_back(tops.empty() ? 0 : layout.height + gap);
      layout.height = bottoms.emplace_back(tops.back() + height);
    }
    for (size_t box = 0; box < boxCount_; ++box) {
      layout.boxes.push_back({xOf(box) - leftEdge, tops[cells_[box].row]});
      layout.rowBottoms.push_back(bottoms[cells_[box].row]);
    }
    for (const std::vector<size_t>& way : ways_) {
      std::vector<Point>& lane = layout.lanes.emplace_back();
      for (const size_t cell : way) {
        lane.push_back({xOf(cell) - leftEdge, tops[cells_[cell].row]});
        lane.push_back({xOf(cell) - leftEdge, bottoms[cells_[cell].row]});
      }
    }
    return layout;
  }

 private:
  /// A box, or a lane's part in one row. Its neighbours are in the next rows up and down.
  struct Cell {
    LayoutBox box;
    size_t row;
    std::vector<size_t> above{};
    std::vector<size_t> below{};
    size_t position = 0;
    size_t column = 0;
  };

  /// Cells that lie on one vertical line.
  struct Column {
    std::vector<size_t> cells{};
    double x = 0;
  };

  bool isLane(size_t cell) const { return cell >= boxCount_; }
  double xOf(size_t cell) const { return columns_[cells_[cell].column].x; }

  void link(size_t upper, size_t lower) {
    cells_[upper].below.push_back(lower);
    cells_[lower].above.push_back(upper);
  }

  void addLanes(const std::vector<LayoutArrow>& arrows) {
    std::map<std::pair<size_t, size_t>, std::vector<size_t>> lanes;
    size_t passed = 0;
    for (const auto& [from, port, to] : arrows) {
      std::vector<size_t>& way = ways_.emplace_back();
      if (cells_[to].row <= cells_[from].row) continue;
      const size_t length = cells_[to].row - cells_[from].row - 1;
      passed += length;
      require(passed <= kMostLaneRows, "the graph is too tangled to draw as SVG; use `inspect --graph dot`");
      std::vector<size_t>& lane = lanes[{from, port}];
      while (lane.size() < length) {
        cells_.push_back({{0, 0, 0}, cells_[from].row + lane.size() + 1});
        link(lane.empty() ? from : lane.back(), cells_.size() - 1);
        lane.push_back(cells_.size() - 1);
      }
      way.assign(lane.begin(), lane.begin() + static_cast<ptrdiff_t>(length));
      link(way.empty() ? from : way.back(), to);
    }
  }

  void number(const std::vector<size_t>& row) {
    for (size_t position = 0; position < row.size(); ++position) cells_[row[position]].position = position;
  }

  size_t crossings() const {
    size_t count = 0;
    for (const std::vector<size_t>& row : rows_) {
      std::vector<size_t> ends;  // of the links from further left, sorted
      for (const size_t cell : row) {
        for (const size_t lower : cells_[cell].below)
          count += ends.end() - std::ranges::upper_bound(ends, cells_[lower].position);
        for (const size_t lower : cells_[cell].below)
          ends.insert(std::ranges::upper_bound(ends, cells_[lower].position), cells_[lower].position);
      }
    }
    return count;
  }

  /// Sorts a row by the mean position of each cell's neighbours. One without any keeps its place.
  void sortRow(std::vector<size_t>& row, std::vector<size_t> Cell::*side) {
    std::vector<std::pair<double, size_t>> moving;
    for (const size_t cell : row) {
      const std::vector<size_t>& neighbours = cells_[cell].*side;
      double sum = 0;
      for (const size_t neighbour : neighbours) sum += static_cast<double>(cells_[neighbour].position);
      if (!neighbours.empty()) moving.emplace_back(sum / static_cast<double>(neighbours.size()), cell);
    }
    std::ranges::stable_sort(moving, {}, &std::pair<double, size_t>::first);
    auto next = moving.begin();
    for (size_t& cell : row) {
      if (!(cells_[cell].*side).empty()) cell = (next++)->second;
    }
    number(row);
  }

  /// A depth-first walk keeps each branch together; sweeps down and up then look for fewer crossings.
  void orderRows() {
    std::vector<bool> seen(cells_.size());
    std::vector<size_t> pending(boxCount_);
    std::iota(pending.rbegin(), pending.rend(), 0);
    while (!pending.empty()) {
      const size_t cell = pending.back();
      pending.pop_back();
      if (seen[cell]) continue;
      seen[cell] = true;
      rows_.resize(std::max(rows_.size(), cells_[cell].row + 1));
      rows_[cells_[cell].row].push_back(cell);
      pending.insert(pending.end(), cells_[cell].below.rbegin(), cells_[cell].below.rend());
    }
    for (const std::vector<size_t>& row : rows_) number(row);

    constexpr int kSweeps = 16;
    std::vector<std::vector<size_t>> best = rows_;
    size_t fewest = crossings();
    for (int sweep = 0; sweep < kSweeps && fewest > 0; ++sweep) {
      const bool down = sweep % 2 == 0;
      for (size_t step = 0; step < rows_.size(); ++step)
        sortRow(rows_[down ? step : rows_.size() - 1 - step], down ? &Cell::above : &Cell::below);
      if (const size_t count = crossings(); count < fewest) {
        best = rows_;
        fewest = count;
      }
    }
    rows_ = std::move(best);
    for (const std::vector<size_t>& row : rows_) number(row);
  }

  /// Makes as many links vertical as it can without two of those crossing: lanes first, then plain chains of boxes.
  void formColumns() {
    const auto reluctance = [&](const std::pair<size_t, size_t>& link) {
      const auto [upper, lower] = link;
      const int kind = isLane(upper) && isLane(lower) ? 0 : isLane(upper) == isLane(lower) ? 1 : 2;
      return std::pair(kind, cells_[upper].below.size() + cells_[lower].above.size());
    };
    for (const std::vector<size_t>& row : rows_) {
      std::vector<std::pair<size_t, size_t>> links;
      for (const size_t cell : row) {
        for (const size_t upper : cells_[cell].above) links.emplace_back(upper, cell);
      }
      std::ranges::stable_sort(links, {}, reluctance);
      std::map<size_t, size_t> upright;  // from a position in this row to the cell above it
      for (const auto& [upper, lower] : links) {
        const size_t position = cells_[upper].position;
        const auto next = upright.lower_bound(cells_[lower].position);
        if (next != upright.end() && cells_[next->second].position <= position) continue;
        if (next != upright.begin() && cells_[std::prev(next)->second].position >= position) continue;
        upright.emplace(cells_[lower].position, upper);
      }
      for (const size_t cell : row) {
        const auto upper = upright.find(cells_[cell].position);
        cells_[cell].column = upper == upright.end() ? columns_.size() : cells_[upper->second].column;
        if (upper == upright.end()) columns_.emplace_back();
        columns_[cells_[cell].column].cells.push_back(cell);
      }
    }
  }

  /// How far a column may go to the left or the right, with the others where they are.
  double limitOf(const Column& column, bool toTheLeft, double unhindered) const {
    double limit = unhindered;
    for (const size_t cell : column.cells) {
      const std::vector<size_t>& row = rows_[cells_[cell].row];
      const size_t position = cells_[cell].position;
      if (position == (toTheLeft ? 0 : row.size() - 1)) continue;
      const size_t left = row[toTheLeft ? position - 1 : position];
      const size_t right = row[toTheLeft ? position : position + 1];
      const double distance = cells_[left].box.right + cells_[right].box.left +
                              (isLane(left) && isLane(right) ? kGapBetweenLanes : kGapBetweenBoxes);
      limit = toTheLeft ? std::max(limit, xOf(left) + distance) : std::min(limit, xOf(right) - distance);
    }
    return limit;
  }

  /// Each column comes after all those that it has on its left in some row.
  std::vector<size_t> columnsFromTheLeft() const {
    std::vector<size_t> waiting(columns_.size());
    for (const Cell& cell : cells_) waiting[cell.column] += cell.position > 0 ? 1 : 0;
    std::vector<size_t> order;
    for (size_t column = 0; column < columns_.size(); ++column) {
      if (waiting[column] == 0) order.push_back(column);
    }
    for (size_t next = 0; next < order.size(); ++next) {  // NOLINT(modernize-loop-convert): it grows meanwhile
      for (const size_t cell : columns_[order[next]].cells) {
        const std::vector<size_t>& row = rows_[cells_[cell].row];
        if (cell == row.back()) continue;
        const size_t right = cells_[row[cells_[cell].position + 1]].column;
        if (--waiting[right] == 0) order.push_back(right);
      }
    }
    ensure(order.size() == columns_.size(), "two columns of a drawing cross");
    return order;
  }

  /// Packs them to the left, and then lets each slide towards those that it is linked to.
  void placeColumns() {
    constexpr int kRounds = 40;
    std::vector<size_t> order = columnsFromTheLeft();
    for (const size_t column : order) columns_[column].x = limitOf(columns_[column], true, 0);
    for (int round = 0; round < kRounds; ++round) {
      std::ranges::reverse(order);
      for (const size_t index : order) {
        Column& column = columns_[index];
        double sum = 0;
        double links = 0;
        for (const size_t cell : column.cells) {
          for (const auto side : {&Cell::above, &Cell::below}) {
            for (const size_t neighbour : cells_[cell].*side) {
              if (cells_[neighbour].column == index) continue;
              sum += xOf(neighbour);
              ++links;
            }
          }
        }
        if (links > 0) column.x = limitOf(column, false, limitOf(column, true, sum / links));
      }
    }
  }

  size_t boxCount_;
  /// The boxes come first.
  std::vector<Cell> cells_;
  /// Each arrow has the cells of its lane here.
  std::vector<std::vector<size_t>> ways_;
  std::vector<std::vector<size_t>> rows_;
  std::vector<Column> columns_;
};

}  // namespace

Layout layOut(const std::vector<LayoutBox>& boxes, const std::vector<LayoutArrow>& arrows) {
  return Arrangement(boxes, arrows).result();
}

}  // namespace onnx2rv::driver
