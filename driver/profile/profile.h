// The cost of one inference, by the model's own nodes.
#pragma once

#include "driver/pipeline.h"
#include "driver/profile/cost.h"
#include "driver/running/runner.h"

namespace onnx2rv::driver {

/// The layers that come from one node, or from nodes that were fused.
struct ProfileRow {
  /// The row of what belongs to no layer has no nodes.
  std::vector<ir::Origin> nodes;
  Cost cost{};
  /// The row's share of the time of all the rows, from 0 to 1.
  double share = 0;
  /// How often the row's busiest layer ran, which is above 1 in a loop, and 0 in a branch that was not taken.
  double runs = 0;
  double multiplyAccumulates = 0;
  /// The most that any of its layers has in use.
  int64_t arenaBytes = 0;
  /// These name the arithmetic of its layers, each kind once.
  std::vector<std::string_view> arithmetic{};
};

struct Profile {
  /// The rows are in the order of their first layers.
  std::vector<ProfileRow> rows;
  /// Each layer of the program has its row here.
  std::vector<size_t> rowOfLayer;
  /// The sums of the rows.
  ProfileRow total;
  /// The result of the same inferences without stepping.
  RunResult whole;
  backend::Manifest manifest;

  /// A QEMU without plugins may count nothing, and then no row has a cost or a share.
  bool isMeasured() const { return total.cost.time() > 0; }
  /// Positions in `rows`, of those with nodes. It is empty if nothing was measured.
  std::vector<size_t> slowestFirst() const;
  double millisecondsOf(const Cost& cost) const;
};

Profile measureProfile(const Compilation& compilation, const std::vector<data::Feed>& feeds,
                       const sim::DeviceOptions& options);

}  // namespace onnx2rv::driver
