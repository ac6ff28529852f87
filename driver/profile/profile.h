// The cost of one inference, by the model's own nodes.
#pragma once

#include "driver/pipeline.h"
#include "driver/profile/cost.h"
#include "driver/running/runner.h"

namespace onnx2rv::driver {

/// The layers that come from one node, or from nodes that were fused.
struct ProfileRow {
  /// None in the row of what belongs to no layer.
  std::vector<ir::Origin> nodes;
  Cost cost{};
  /// Of the time of all the rows, from 0 to 1.
  double share = 0;
  /// Of its busiest layer: above 1 in a loop, and 0 in a branch that was not taken.
  double turns = 0;
  double multiplyAccumulates = 0;
  /// The most that any of its layers has in use.
  int64_t arenaBytes = 0;
};

struct Profile {
  /// In the order of their first layers.
  std::vector<ProfileRow> rows;
  /// For each layer of the program.
  std::vector<size_t> rowOfLayer;
  /// The sums of the rows.
  ProfileRow total;
  /// The same inferences without stepping.
  RunResult whole;
  sim::Manifest manifest;

  /// A QEMU without plugins may count nothing, and then no row has a cost or a share.
  bool isMeasured() const { return total.cost.time() > 0; }
  /// Positions in `rows`, of those with nodes. It is empty if nothing was measured.
  std::vector<size_t> slowestFirst() const;
  double millisecondsOf(const Cost& cost) const;
};

Profile measureProfile(const Compilation& compilation, const std::vector<Feed>& feeds, const TargetOptions& options);

}  // namespace onnx2rv::driver
