#include "driver/layers/dump.h"

#include <nlohmann/json.hpp>

#include "data/npy.h"
#include "support/os/output_file.h"

namespace onnx2rv::driver {
namespace {

std::string harmless(const std::string& name) {
  constexpr size_t kLongest = 80;
  std::string text;
  for (const unsigned char character : name) {
    const bool kept = character < 0x80 && (std::isalnum(character) != 0 || character == '-' || character == '.');
    if (kept || (!text.empty() && text.back() != '_')) text += kept ? static_cast<char>(character) : '_';
  }
  return text.substr(0, kLongest);
}

}  // namespace

void dumpTensors(const std::vector<NodeOutput>& outputs, const frontend::Model& model,
                 const std::filesystem::path& folder) {
  const TemporaryFolder staging;
  std::vector<std::filesystem::path> files;
  nlohmann::ordered_json index{
      {"format_version", 1}, {"nodes", nlohmann::json::array()}, {"weights", nlohmann::json::array()}};
  const auto add = [&](const std::string& list, const std::string& name, const ir::TypedTensor& tensor) -> auto& {
    const std::string file =
        fmt::format("{}_{:03}_{}.npy", list == "nodes" ? "node" : "weight", index[list].size(), harmless(name));
    writeFile(files.emplace_back(staging / file), data::serializeNpy(tensor));
    return index[list].emplace_back(nlohmann::ordered_json{{"file", file}, {"tensor", name}});
  };
  for (const NodeOutput& output : outputs) {
    add("nodes", output.tensor, output.values)
        .update({{"node", output.node.name}, {"operator", output.node.opType}, {"fused", output.layer.empty()}});
  }
  for (const frontend::NamedTensor& weight : model.graph.initializers) {
    if (weight.values) add("weights", weight.name, weight.typed());
  }
  for (const frontend::GraphNode& node : model.graph.nodes) {
    const bool isConstant = node.opType == "Constant" && node.attributes.size() == 1 && node.outputs.size() == 1;
    const auto* weight = isConstant ? std::get_if<frontend::NamedTensor>(&node.attributes[0].value) : nullptr;
    if (weight != nullptr && weight->values) add("weights", node.outputs[0], weight->typed());
  }
  writeFile(files.emplace_back(staging / "index.json"),
            index.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + "\n");
  publishFiles(files, folder);
}

}  // namespace onnx2rv::driver
