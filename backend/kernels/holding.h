// Choosing how a kernel holds its weights, so that a slow memory delivers each about once. A generator goes through all
// of them for every few pixels, and they may be many more than the cache has room for.
#pragma once

#include "backend/kernels/plan.h"

namespace onnx2rv::backend {

/// Returns the plan with the holding that serves the goal best, and with the stalls that remain.
Plan withBestHolding(Plan plan, const Layer& layer);

/// Without a cache, the parameters are copied to scratch with the weights. With one they are prefetched, if that pays.
bool copiesParameters(const Layer& layer, const Holding& holding);
bool prefetchesParameters(const Layer& layer, const Holding& holding);

/// The loops that copy and prefetch take this many words or lines in a trip.
int64_t fetchesInTrip(const Layer& layer);

}  // namespace onnx2rv::backend
