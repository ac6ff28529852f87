// The first few of many items, by a knockout tournament.
#pragma once

#include "frontend/compose/ordering.h"

namespace onnx2rv::frontend {

/// Gives what `sortedItems` does, for at least two items.
Value firstByTournament(Builder& builder, const Shape& rows, const Extent& items, const Extent& kept,
                        const Precedes& precedes);

}  // namespace onnx2rv::frontend
