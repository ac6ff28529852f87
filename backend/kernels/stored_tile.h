// A register tile over a panel, [term][row], whose sums start from zero and go to memory unfinished.
//
// On RV64 exact integer sums need less than a register. Two or three rows then share one, as its fields, and one `mul`
// by a weight serves them all. Fields are added together, not joined, so a negative one borrows from the next.
#pragma once

#include "backend/kernels/layer.h"
#include "backend/kernels/tile_work.h"

namespace onnx2rv::backend {

struct StoredTile {
  /// It holds this many registers of `fields` rows each, for each of `columns` output channels.
  int64_t words;
  int64_t fields;
  int64_t columns;
  /// Terms in one iteration of its loop; even, so that odd terms stay odd.
  int64_t unroll;

  int64_t rows() const { return words * fields; }
  int64_t tripCount(int64_t reductionSize) const { return tripsOverTerms(reductionSize, unroll); }
  /// Returns the size of one term of the panel, as the tile reads it.
  int64_t termBytes(const Arithmetic::Traits& traits) const { return words * (fields > 1 ? 8 : traits.panelBytes); }
  /// The gathered inputs belong at the end of the panel, so that `packFields` can work in place.
  int64_t unpackedOffset(const Arithmetic::Traits& traits, int64_t reductionSize) const {
    return reductionSize * (termBytes(traits) - rows() * traits.panelBytes);
  }
};

/// Whether a generator that is built on such tiles should offer plans for the layer at all. They need constant weights,
/// and more scratch and code than plain register tiles do.
bool suitsStoredTiles(const Layer& layer);

/// Returns the tiles that the registers hold, with at least `fewestFields` fields.
std::vector<StoredTile> storedTilesFor(const Layer& layer, int64_t fewestFields);

/// Counts the tiles of all the layer's channels over one panel of `reductionSize` terms, with the packing of its
/// fields.
Work workOfPanel(const Layer& layer, const StoredTile& tile, int64_t reductionSize);

/// Turns the gathered inputs into what the tile reads. With one field they are that already.
void packFields(MachineBuilder& code, const Layer& layer, const StoredTile& tile, Reg panel, int64_t reductionSize);

/// Stores the sums of `reductionSize` terms at `sums`, as [column][row]. Moves `panel` and `weights` past those terms.
void emitStoredTile(MachineBuilder& code, const Layer& layer, const StoredTile& tile, int64_t reductionSize, Reg panel,
                    Reg weights, Reg sums);

/// Calls `body` in a loop for the whole tiles of `outputs` channels, and once more for a narrower tile of the rest.
void repeatForChannels(MachineBuilder& code, const StoredTile& tile, int64_t outputs,
                       const std::function<void(const StoredTile&)>& body);

}  // namespace onnx2rv::backend
