// Choosing how a kernel holds its weights, so that a slow memory delivers each about once. A generator goes through all
// of them for every few pixels, and they may be many more than the cache has room for.
#pragma once

#include "backend/kernels/plan.h"

namespace onnx2rv::backend {

/// Gives each plan the holding that serves the goal best, and the stalls that remain. It drops those that would raise
/// the peak of RAM by more than the layer's room allows, but never all.
Plans withHoldings(Plans plans, const Layer& layer);

/// Without a cache, the parameters are copied to scratch with the weights. With one they are prefetched, if that pays.
bool copiesParameters(const Layer& layer, const Holding& holding);
bool prefetchesParameters(const Layer& layer, const Holding& holding);

/// The loops that copy and prefetch take this many words or lines in a trip.
int64_t fetchesInTrip(const Layer& layer);

}  // namespace onnx2rv::backend
