// Generators offer plans for a contraction, each with the work that it would take, and one function picks among them.
#pragma once

#include <functional>

#include "backend/kernels/layer.h"
#include "target/work.h"

namespace onnx2rv::backend {

/// What a generator has decided, beside the code that it wrote.
struct EmittedLayer {
  /// This ends the routine's name, as in `tile_4x4`.
  std::string method;
  /// There are none for weights that are computed at run time.
  Bytes packedWeights;
  int64_t scratchBytes = 0;
  std::optional<int64_t> overlapLead{};
};

/// How a kernel keeps its weights near while the pixels go by.
struct Holding {
  enum class Place : uint8_t {
    /// They stay in the cache, if they fit, from when they are first used.
    Cached,
    /// A loop first draws them into the cache, as fast as the memory delivers them.
    Prefetched,
    /// They are copied to scratch.
    Copied,
  };

  Place place = Place::Cached;
  /// The kernel makes this many output channels of all the pixels before it goes on to the next, or all if it is 0.
  int64_t channels = 0;
};

struct LayerTraffic {
  Traffic weights;
  Traffic parameters;
  Traffic inputs;
};

struct Plan {
  Work work;
  std::function<EmittedLayer(MachineBuilder&, const Layer&, const ContractionPointers&)> emit;
  /// There is none if all the plans of the generator read the weights in one order.
  std::optional<WeightOrder> weightOrder{};
  /// Whether it forms fewer products than the layer has.
  bool isShortcut = false;
  /// This is set where the plan is not for the layer's own arithmetic.
  std::shared_ptr<Arithmetic> arithmetic{};
  /// A generator that heeds `Layer::blockOutputs` gives the part of its work that each block repeats.
  std::optional<Work> gathering{};
  /// Where time depends on the data, `work` is for typical data, and the worst adds this many cycles.
  double addedAtWorst = 0;
  /// These are the weights that typical data lets it leave unread.
  std::optional<Traffic::Skips> skips{};
  /// This is set where a last, narrower tile takes more than its channels' share of the weights.
  std::optional<int64_t> tileWeightBytes{};
  /// `plansFor` chooses the holding, and counts it in `work`. The traffic follows from it.
  Holding holding{};
  LayerTraffic traffic{};

  /// Returns how far the weights move on for each channel of a whole tile.
  int64_t channelWeightBytes(const Layer& layer) const {
    return tileWeightBytes ? *tileWeightBytes / weightOrder->channels
                           : static_cast<int64_t>(work.weightBytes) / layer.outputs;
  }
};

using Plans = std::vector<Plan>;

/// A generator returns no plan for a layer that it cannot take.
#define GENERATOR(offer) Plans offer(const Layer& layer);
#include "backend/kernels/generators.def"
#undef GENERATOR

/// Returns the plans of all the generators, each with its best holding. They keep to the layer's order of weights if
/// any of them can.
Plans plansFor(Layer layer);

/// Returns the one that serves the goal best on the layer's target.
const Plan& cheapest(const Plans& plans, const Layer& layer);

/// Returns what vectors should run over: channels where there are enough of them, and otherwise pixels. It returns
/// nothing for a layer that vectors would not help.
std::optional<InLanes> chooseLanes(const ir::Contraction& operation, const ir::Value& result);

}  // namespace onnx2rv::backend
