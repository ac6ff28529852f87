#include "driver/commands/verdict.h"

#include "driver/commands/run_summary.h"

namespace onnx2rv::driver {
namespace {
Json jsonOfAccuracy(const Accuracy& accuracy) {
  Json names = Json::array();
  for (const int64_t number : accuracy.confusion.classes) names.push_back(accuracy.names.of(number));
  return {{"accuracy", accuracy.share},
          {"expected_accuracy", accuracy.ofExpected ? Json(*accuracy.ofExpected) : Json()},
          {"classes", accuracy.confusion.classes},
          {"class_names", names},
          {"confusion", accuracy.confusion.counts}};
}

Json jsonOfLayers(const std::vector<LayerError>& layers, const std::optional<Drift>& drift) {
  Json json{{"layers", Json::array()}, {"first_drift", nullptr}};
  for (const LayerError& layer : layers) {
    json["layers"].push_back({{"node", layer.node.name},
                              {"operator", layer.node.opType},
                              {"tensor", layer.tensor},
                              {"fused", layer.fused},
                              {"max_error", layer.largestError},
                              {"relative_error", layer.relativeError},
                              {"peak", layer.peak},
                              {"cosine", layer.cosine},
                              {"saturated", layer.saturated},
                              {"drifts", layer.drifts}});
  }
  if (!drift) return json;
  json["first_drift"] = {{"nodes", Json::array()}, {"tensor", drift->at.tensor}, {"advice", drift->advice}};
  for (const ir::Origin& origin : drift->at.layer) json["first_drift"]["nodes"].push_back(origin.name);
  return json;
}

}  // namespace

Json jsonOf(const Verdict& verdict) {
  Json json{{"name", verdict.name},
            {"passed", verdict.passed()},
            {"status", verdict.run.status},
            {"samples", verdict.run.samples},
            {"outputs", Json::array()}};
  json.update(costJson(verdict.run));
  for (const OutputVerdict& output : verdict.outputs) {
    const Comparison& comparison = output.comparison;
    json["outputs"].push_back({{"name", output.name},
                               {"passed", comparison.problem.empty()},
                               {"expected_from", output.interpreted ? "interpreter" : "file"},
                               {"max_error", comparison.largestError},
                               {"mean_error", comparison.meanError},
                               {"cosine", comparison.cosine},
                               {"top1_agreement", output.topAgreement ? Json(*output.topAgreement) : Json()},
                               {"peak", comparison.peak},
                               {"atol", output.tolerance.absolute},
                               {"rtol", output.tolerance.relative},
                               {"problem", comparison.problem}});
  }
  if (verdict.accuracy) json.update(jsonOfAccuracy(*verdict.accuracy));
  if (verdict.layers) json.update(jsonOfLayers(*verdict.layers, verdict.drift));
  return json;
}

}  // namespace onnx2rv::driver
