// The weights of a kernel that multiplies two bytes at once, in the halves of a word.
//
// A half holds the sum of a run of products only if the magnitudes of the run's weights sum to at most 255. A run that
// has more gives its largest weight up to a short list, which the kernel works through afterwards.
#pragma once

#include "backend/kernels/layer.h"

namespace onnx2rv::backend {

class PairedWeights {
 public:
  /// These are the byte offsets of the fields of a list's entry. The input's offset counts from the end of the panel.
  enum EntryField : uint8_t { kColumn = 0, kWeight = 1, kInputOffset = 2, kEntryBytes = 4 };

  PairedWeights(const Layer& layer, int64_t run);

  int64_t run() const { return run_; }
  /// Returns the entries of all the lists.
  int64_t entries() const { return entries_; }
  /// Each tile takes the same room: its weights, term by term, then its list, and then a column that it does not have.
  int64_t tileBytes(const Layer& layer, int64_t columns) const;
  /// Returns where in its room the list of a tile with this many channels starts.
  static int64_t listOffset(const Layer& layer, int64_t columns) {
    return roundUp(columns * layer.outputWeightBytes(), 2);
  }

  Bytes pack(const Layer& layer, int64_t columns, int64_t termBytes) const;

 private:
  /// This is what a weight has given up.
  struct Surplus {
    int64_t term;
    int weight;
  };

  int64_t run_;
  /// There is one list for each output channel, in the order of the terms.
  std::vector<std::vector<Surplus>> lists_;
  int64_t entries_ = 0;
};

}  // namespace onnx2rv::backend
