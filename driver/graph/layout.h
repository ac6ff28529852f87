// Places the boxes of a directed graph in rows, top to bottom, and routes its arrows between them (Sugiyama's method).
// Graphviz is not used. It takes over 15 s for a transformer of 1,200 nodes, which this lays out in 0.1 s.
#pragma once

#include <cstddef>
#include <vector>

namespace onnx2rv::driver {

struct Point {
  double x = 0;
  double y = 0;
};

/// The room that a box takes, to either side of its axis and downwards.
struct LayoutBox {
  double left;
  double right;
  double height;
};

/// The arrows from one port of a box share their way for as long as they can.
struct LayoutArrow {
  size_t from;
  size_t port;
  size_t to;
};

struct Layout {
  /// Each box has the top of its axis here.
  std::vector<Point> boxes;
  /// Each box has the lower edge of its row here.
  std::vector<double> rowBottoms;
  /// Each arrow has here the top and the bottom of its lane in each row that it passes.
  std::vector<std::vector<Point>> lanes;
  double width = 0;
  double height = 0;
};

/// An arrow that closes a cycle points upwards, and has no lanes.
Layout layOut(const std::vector<LayoutBox>& boxes, const std::vector<LayoutArrow>& arrows);

}  // namespace onnx2rv::driver
