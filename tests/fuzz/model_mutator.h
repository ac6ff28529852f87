// Changes a model in ways that leave it a protobuf message, so that a fuzzer's inputs get past the parser.
#pragma once

#include <algorithm>
#include <climits>
#include <cmath>
#include <random>

#include "frontend/operators/registry.h"
#include "onnx.pb.h"

namespace onnx2rv::fuzz {

class ModelMutator {
 public:
  explicit ModelMutator(unsigned seed) : random_(seed) {}

  bool oneIn(size_t chances) { return below(chances) == 0; }

  void mutate(wire::Model& model) {
    if (oneIn(24)) return pick(*model.mutable_opset_import()).set_version(1 + static_cast<int>(below(28)));
    if (model.functions_size() > 0 && oneIn(3)) {
      wire::Function& function = pick(*model.mutable_functions());
      wire::Node& node = pick(*function.mutable_node());
      if (!oneIn(8)) return mutate(node, *model.mutable_graph());
      node.set_domain(function.domain());
      return node.set_op_type(pick(*model.mutable_functions()).name());
    }
    mutate(*model.mutable_graph());
  }

  /// Takes an attribute from the other model, or lets the other's nodes go on from this one's result.
  void cross(wire::Model& model, wire::Model other) {
    wire::Graph& graph = *model.mutable_graph();
    wire::Graph& donor = *other.mutable_graph();
    if (oneIn(3)) {
      *pick(*graph.mutable_node()).add_attribute() = pick(*pick(*donor.mutable_node()).mutable_attribute());
      return;
    }
    const std::string suffix = std::to_string(below(1000));
    const std::string joint = donor.input_size() > 0 ? donor.input(0).name() : "";
    const std::string result = pick(*graph.mutable_output()).name();
    const auto rename = [&](std::string& name) {
      if (!name.empty()) name = name == joint ? result : name + suffix;
    };
    for (wire::Node& node : *donor.mutable_node()) {
      std::ranges::for_each(*node.mutable_input(), rename);
      std::ranges::for_each(*node.mutable_output(), rename);
    }
    if (donor.input_size() > 0) donor.mutable_input()->DeleteSubrange(0, 1);
    for (wire::ValueInfo& input : *donor.mutable_input()) rename(*input.mutable_name());
    for (wire::ValueInfo& output : *donor.mutable_output()) rename(*output.mutable_name());
    for (wire::Tensor& weight : *donor.mutable_initializer()) rename(*weight.mutable_name());
    graph.clear_output();
    graph.MergeFrom(donor);
  }

 private:
  size_t below(size_t count) { return random_() % count; }

  /// Adds an item to an empty list.
  template <class List>
  auto pick(List& list) -> decltype(*list.Mutable(0)) {
    return list.empty() ? *list.Add() : *list.Mutable(static_cast<int>(below(list.size())));
  }

  /// Mostly small, and otherwise at the edge of some type. Sizes in between are valid, and only make a run slow.
  int64_t integer() {
    constexpr auto kEdges = std::to_array<int64_t>({INT64_MIN, INT64_MIN + 1, INT64_MAX, INT64_MAX - 1, INT32_MIN,
                                                    INT32_MAX, 1LL << 31, 1LL << 32, 1LL << 62, 1 << 30, -(1LL << 40)});
    return oneIn(3) ? kEdges[below(kEdges.size())] : static_cast<int64_t>(below(12)) - 3;
  }

  float real() {
    constexpr auto kEdges =
        std::to_array<float>({0, -1, 0.5F, 3, 1e-30F, 1e30F, -1e30F, 3e9F, INFINITY, -INFINITY, NAN});
    return kEdges[below(kEdges.size())];
  }

  int32_t elementType() { return static_cast<int32_t>(below(28)); }

  void mutate(google::protobuf::RepeatedField<int64_t>& list) {
    if (oneIn(6)) return list.Add(oneIn(2) ? 1 : integer());
    if (oneIn(6) && !list.empty()) return list.RemoveLast();
    pick(list) = integer();
  }

  void mutate(wire::Graph& graph) {
    const size_t choice = below(10);
    if (choice < 3 && graph.input_size() > 0) return mutate(*pick(*graph.mutable_input()).mutable_type());
    if (choice < 6 && graph.initializer_size() > 0) return mutate(pick(*graph.mutable_initializer()));
    if (oneIn(16)) return graph.add_output()->set_name(nameIn(graph));
    mutate(pick(*graph.mutable_node()), graph);
  }

  void mutate(wire::Type& type) {
    if (oneIn(4)) return type.mutable_tensor_type()->set_element_type(elementType());
    auto& dims = *type.mutable_tensor_type()->mutable_shape()->mutable_dim();
    if (oneIn(5)) return dims.Add()->set_value(static_cast<int64_t>(below(3)));
    if (oneIn(4) && !dims.empty()) return dims.RemoveLast();
    pick(dims).set_value(integer());
  }

  void mutate(wire::Tensor& tensor) {
    if (oneIn(3)) return reshape(tensor);
    std::string& raw = *tensor.mutable_raw_data();
    const auto overwrite = [&](auto value) {
      if (raw.size() >= sizeof value)
        std::memcpy(raw.data() + below(raw.size() / sizeof value) * sizeof value, &value, sizeof value);
    };
    tensor.data_type() == static_cast<int>(ir::DataType::Float32) ? overwrite(real()) : overwrite(integer());
  }

  /// Keeps the data as long as the new shape needs, where that is short.
  void reshape(wire::Tensor& tensor) {
    constexpr double kLongest = 4096;
    oneIn(3) ? tensor.set_data_type(elementType()) : mutate(*tensor.mutable_dims());
    try {
      double bits = ir::factsOf(static_cast<ir::DataType>(tensor.data_type())).bits;
      for (const int64_t extent : tensor.dims()) bits *= static_cast<double>(extent);
      if (bits >= 0 && bits <= 8 * kLongest) tensor.mutable_raw_data()->resize(std::lround(std::ceil(bits / 8)));
    } catch (const UserError&) {
      return;
    }
  }

  void mutate(wire::Node& node, wire::Graph& graph) {
    if (node.attribute_size() > 0 && !oneIn(3)) return mutate(pick(*node.mutable_attribute()));
    switch (below(7)) {
      case 0: return node.add_input(nameIn(graph));
      case 1: pick(*node.mutable_input()) = oneIn(3) ? "" : nameIn(graph); return;
      case 2: return node.input_size() > 0 ? node.mutable_input()->RemoveLast() : node.clear_output();
      case 3: return node.add_output(std::to_string(below(4)));
      case 4: return node.attribute_size() > 0 ? node.mutable_attribute()->RemoveLast() : node.clear_domain();
      default: return changeOperator(node);
    }
  }

  void changeOperator(wire::Node& node) {
    static const frontend::Registry registry;
    const auto& [domain, name] =
        std::next(registry.all().begin(), static_cast<int>(below(registry.all().size())))->first;
    node.set_domain(domain);
    node.set_op_type(name);
  }

  void mutate(wire::Attribute& attribute) {
    if (attribute.has_graph()) return mutate(*attribute.mutable_graph());
    if (attribute.has_tensor()) return mutate(*attribute.mutable_tensor());
    if (attribute.has_real()) return attribute.set_real(real());
    if (attribute.has_integer()) return attribute.set_integer(integer());
    if (attribute.has_text()) {
      if (!attribute.text().empty()) attribute.mutable_text()->at(below(attribute.text().size())) = "ij.,->"[below(6)];
    } else if (attribute.texts_size() > 0) {
      attribute.mutable_texts()->RemoveLast();
    } else if (attribute.reals_size() == 0) {
      mutate(*attribute.mutable_integers());
    } else if (oneIn(3)) {
      attribute.mutable_reals()->RemoveLast();
    } else {
      pick(*attribute.mutable_reals()) = real();
    }
  }

  std::string nameIn(wire::Graph& graph) {
    if (graph.input_size() > 0 && oneIn(2)) return pick(*graph.mutable_input()).name();
    if (graph.initializer_size() > 0 && oneIn(2)) return pick(*graph.mutable_initializer()).name();
    return pick(*pick(*graph.mutable_node()).mutable_output());
  }

  std::mt19937 random_;
};

}  // namespace onnx2rv::fuzz
