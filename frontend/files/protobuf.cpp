#include "frontend/files/protobuf.h"

#include <charconv>
#include <unordered_set>

#include "frontend/files/file.h"
#include "frontend/files/foreign_formats.h"
#include "frontend/files/wire_survey.h"
#include "frontend/limits.h"
#include "ir/error.h"
#include "onnx.pb.h"

namespace onnx2rv::frontend {
namespace {

namespace fs = std::filesystem;

template <class Repeated>
auto vectorOf(const Repeated& items) {
  return std::vector<typename Repeated::value_type>(items.begin(), items.end());
}

std::string standardized(const std::string& domain) { return domain == "ai.onnx" ? "" : domain; }

Opsets opsetsOf(const google::protobuf::RepeatedPtrField<wire::OperatorSet>& imports) {
  Opsets opsets;
  for (const wire::OperatorSet& opset : imports) opsets[standardized(opset.domain())] = opset.version();
  return opsets;
}

/// The typed fields give each element a slot of its own, or each byte of packed elements.
Bytes takeTypedField(wire::Tensor& tensor, int bits) {
  Bytes raw;
  const auto take = [&]<class Slot>(google::protobuf::RepeatedField<Slot>* field) {
    google::protobuf::RepeatedField<Slot> slots;
    slots.Swap(field);
    const size_t width = std::clamp<size_t>(bits / 8, 1, sizeof(Slot));
    const size_t start = raw.size();
    raw.resize(start + slots.size() * width);
    std::byte* next = raw.data() + start;
    for (const Slot& slot : slots) next = std::copy_n(reinterpret_cast<const std::byte*>(&slot), width, next);
  };
  take(tensor.mutable_float_data());
  take(tensor.mutable_double_data());
  take(tensor.mutable_int32_data());
  take(tensor.mutable_int64_data());
  take(tensor.mutable_uint64_data());
  return raw;
}

constexpr int kSequenceOfTensors = 1;
/// Protobuf's own limit.
constexpr uintmax_t kLargestMessage = INT32_MAX;
/// Of all a model's sparse tensors, with their zeros written out.
constexpr int64_t kMostSparseBytes = 256 << 20;

wire::Tensor messageOf(const TypedTensor& tensor) {
  wire::Tensor message;
  message.set_data_type(static_cast<int32_t>(tensor.type));
  for (const int64_t extent : tensor.values.dims()) message.add_dims(extent);
  const Bytes raw = encodeElements(tensor.type, tensor.values);
  message.set_raw_data(raw.data(), raw.size());
  return message;
}

/// Takes the weights out of the messages that it is given, so that they are never in memory twice.
class Reader {
 public:
  explicit Reader(fs::path folder) : folder_(std::move(folder)) {}

  NamedTensor tensorOf(wire::Tensor& tensor) {
    NamedTensor result{tensor.name(), static_cast<DataType>(tensor.data_type()), {}};
    try {
      if (!factsOf(result.type).held) return result;
      const ir::Dims dims = vectorOf(tensor.dims());
      constexpr int kExternal = 1;
      if (tensor.data_location() == kExternal) {
        const int64_t size = ceilDivide(ir::elementCount(dims) * factsOf(result.type).bits, 8);
        result.values = decodeElements(result.type, dims, externalData(tensor, size));
      } else if (!tensor.raw_data().empty()) {
        result.values =
            decodeElements(result.type, dims, ir::SharedBytes::owning(std::move(*tensor.mutable_raw_data())));
      } else {
        result.values = decodeElements(result.type, dims,
                                       ir::SharedBytes::owning(takeTypedField(tensor, factsOf(result.type).bits)));
      }
    } catch (const UserError& error) {
      fail("tensor \"{}\": {}", printable(tensor.name()), error.what());
    }
    return result;
  }

  Graph graphOf(wire::Graph& graph) {
    Graph result;
    std::unordered_set<std::string> weights;
    for (wire::Node& node : *graph.mutable_node()) result.nodes.push_back(nodeOf(node));
    for (wire::Tensor& tensor : *graph.mutable_initializer()) result.initializers.push_back(tensorOf(tensor));
    for (wire::SparseTensor& tensor : *graph.mutable_sparse_initializer())
      result.initializers.push_back(tensorOf(tensor));
    for (const NamedTensor& tensor : result.initializers) weights.insert(tensor.name);
    for (const wire::ValueInfo& input : graph.input()) {
      if (!weights.contains(input.name())) result.inputs.push_back(infoOf(input));
    }
    for (const wire::ValueInfo& output : graph.output()) result.outputs.push_back(infoOf(output));
    for (const wire::ValueInfo& value : graph.value_info()) result.declared.push_back(infoOf(value));
    return result;
  }

  LocalFunction functionOf(wire::Function& function) {
    LocalFunction result{standardized(function.domain()),  function.name(), function.overload(), {}, {},
                         opsetsOf(function.opset_import())};
    for (wire::Node& node : *function.mutable_node()) result.body.nodes.push_back(nodeOf(node));
    for (const std::string& name : function.input()) result.body.inputs.push_back({name});
    for (const std::string& name : function.output()) result.body.outputs.push_back({name});
    for (wire::Attribute& attribute : *function.mutable_attribute_default())
      result.defaults.push_back(attributeOf(attribute));
    return result;
  }

 private:
  ir::SharedBytes externalData(const wire::Tensor& tensor, int64_t size) {
    std::map<std::string, std::string> entries;
    for (const wire::Tensor::Entry& entry : tensor.external_data()) entries[entry.key()] = entry.value();
    const auto number = [&](const std::string& key, int64_t value) {
      if (!entries.contains(key)) return value;
      const std::string& text = entries[key];
      const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
      require(error == std::errc() && end == text.data() + text.size(), "its external {} is not a number", key);
      return value;
    };
    // A model must not be a way to read the user's other files, whether by ".." or by a link.
    std::error_code error;
    const fs::path folder = fs::weakly_canonical(fs::absolute(folder_ / "."), error);
    const fs::path inside = fs::weakly_canonical(folder / entries["location"], error).lexically_relative(folder);
    require(
        !error && !inside.empty() && *inside.begin() != "..",
        "its data is in \"{}\", outside the model's folder; copy the file there and save the model with its new place",
        printable(entries["location"]));
    require(fs::is_regular_file(folder / inside, error), "its data file {} is missing; keep it beside the model",
            printable((folder / inside).string()));
    const int64_t length = number("length", size);
    require(length == size, "its external length is {} bytes, but its shape takes {}", length, size);
    // Tied weights share their bytes, but only a few times.
    constexpr uintmax_t kMostReadings = 8;
    constexpr uintmax_t kSpareBytes = 64 << 20;
    uintmax_t& taken = bytesTakenFrom_[inside];
    require(taken <= kMostReadings * fs::file_size(folder / inside, error) + kSpareBytes,
            "the weights take the bytes of {} more than {} times over; store a shared weight once, under one name",
            printable(inside.string()), kMostReadings);
    taken += size;
    return mapFile(folder / inside, number("offset", 0), size);
  }

  NamedTensor tensorOf(wire::SparseTensor& sparse) {
    NamedTensor result = tensorOf(*sparse.mutable_values());
    const ir::Tensor values = result.typed().values;
    const ir::Tensor indices = tensorOf(*sparse.mutable_indices()).typed().values;
    const ir::Dims dims = vectorOf(sparse.dims());
    const int64_t count = ir::elementCount(dims);
    // Each value has a flat index, or one index for each axis.
    const ir::Dims strides = indices.dims().size() == 2 ? ir::stridesOf(dims) : ir::Dims{1};
    require(indices.count() == values.count() * std::ssize(strides),
            "sparse tensor \"{}\" has the wrong number of indices", printable(result.name));
    sparseBytes_ += count * bytesOf(values.type());
    require(sparseBytes_ <= kMostSparseBytes,
            "sparse tensor \"{}\" of shape {} takes the sparse tensors past the limit of {} MiB; store it densely",
            printable(result.name), ir::toString(dims), kMostSparseBytes >> 20);
    Bytes dense(count * bytesOf(values.type()));
    for (int64_t entry = 0; entry < values.count(); ++entry) {
      ir::Wide flat = 0;
      for (int64_t axis = 0; axis < std::ssize(strides); ++axis)
        flat += ir::Wide{indices.integer(entry * std::ssize(strides) + axis)} * strides[axis];
      require(flat >= 0 && flat < count, "sparse tensor \"{}\" has an index out of range", printable(result.name));
      writeElement(dense.data(), values.type(), static_cast<int64_t>(flat), values.at(entry));
    }
    result.values = ir::Tensor(values.type(), dims, std::move(dense));
    result.sparse = true;
    return result;
  }

  static ValueInfo infoOf(const wire::ValueInfo& info) {
    const wire::Type::TensorType& type = info.type().tensor_type();
    ValueInfo result{info.name(), static_cast<DataType>(type.element_type())};
    if (!type.has_shape()) return result;
    result.shape.emplace();
    for (const wire::Shape::Dimension& dim : type.shape().dim()) {
      // Some exporters write -1 for a dimension that they do not know.
      result.shape->push_back(
          {dim.has_value() && dim.value() != -1 ? std::optional(dim.value()) : std::nullopt, dim.symbol()});
    }
    return result;
  }

  GraphNode nodeOf(wire::Node& node) {
    GraphNode result{node.op_type(),         standardized(node.domain()), node.name(),
                     vectorOf(node.input()), vectorOf(node.output()),     {},
                     node.overload()};
    if (result.name.empty() && !result.outputs.empty()) result.name = result.outputs[0];
    for (wire::Attribute& attribute : *node.mutable_attribute()) result.attributes.push_back(attributeOf(attribute));
    return result;
  }

  Attribute attributeOf(wire::Attribute& attribute) {
    enum Kind : uint8_t { Real = 1, Integer, Text, Tensor, Subgraph, Reals, Integers, Texts, Sparse = 11 };
    // The oldest files leave the kind to be told from the field that is set.
    const auto is = [&](Kind kind, bool isSet) { return attribute.kind() == kind || (attribute.kind() == 0 && isSet); };
    const std::string& name = attribute.name();
    if (!attribute.reference().empty()) return {name, Attribute::Reference{attribute.reference()}};
    if (is(Real, attribute.has_real())) return {name, double{attribute.real()}};
    if (is(Integer, attribute.has_integer())) return {name, attribute.integer()};
    if (is(Text, attribute.has_text())) return {name, attribute.text()};
    if (is(Tensor, attribute.has_tensor())) return {name, tensorOf(*attribute.mutable_tensor())};
    if (is(Sparse, attribute.has_sparse_tensor())) return {name, tensorOf(*attribute.mutable_sparse_tensor())};
    if (is(Subgraph, attribute.has_graph()))
      return {name, std::make_shared<const Graph>(graphOf(*attribute.mutable_graph()))};
    if (is(Reals, attribute.reals_size() > 0))
      return {name, std::vector<double>(attribute.reals().begin(), attribute.reals().end())};
    if (is(Integers, attribute.integers_size() > 0)) return {name, vectorOf(attribute.integers())};
    if (is(Texts, attribute.texts_size() > 0)) return {name, vectorOf(attribute.texts())};
    return {name, Attribute::Unreadable{}};
  }

  fs::path folder_;
  int64_t sparseBytes_ = 0;
  std::map<fs::path, uintmax_t> bytesTakenFrom_;
};

void requireNoOtherFormat(const fs::path& path, std::string_view start) {
  if (const std::optional<ForeignFormat> format = foreignFormatOf(start))
    fail("{} is not an ONNX model but {}; {}", path.string(), format->what, format->advice);
}

/// Looks at the start first, so that a file of gigabytes is not read only to be refused.
ir::SharedBytes readModelFile(const fs::path& path) {
  std::error_code error;
  if (const uintmax_t size = fs::file_size(path, error); !error) {
    requireNoOtherFormat(path, readFile(path, 0, std::min<uintmax_t>(size, kTellingBytes)));
    require(size <= kLargestMessage,
            "{} is over 2 GiB, which no ONNX file can be; save the model with save_as_external_data=True",
            path.string());
  }
  ir::SharedBytes contents = mapFile(path);
  if (error) requireNoOtherFormat(path, contents.text());
  require(contents.size() > 0, "{} is empty; export the model to ONNX again", path.string());
  return contents;
}

bool parseDeeply(std::string_view contents, wire::Model& message) {
  google::protobuf::io::CodedInputStream stream(reinterpret_cast<const uint8_t*>(contents.data()),
                                                static_cast<int>(contents.size()));
  // Each level is a graph, a node and an attribute, and the innermost graph has its types and tensors.
  stream.SetRecursionLimit(3 * kDeepestNesting + 16);
  return message.ParseFromCodedStream(&stream) && stream.ConsumedEntireMessage();
}

}  // namespace

Model readModel(const fs::path& path, Parser /*parser*/) {
  ir::SharedBytes contents = readModelFile(path);
  try {
    return parseModel(std::move(contents), path.parent_path());
  } catch (const UserError& error) {
    fail("{}: {}{}", path.string(), error.what(),
         path.extension() == ".pb" ? ". If it is from TensorFlow, convert it with tf2onnx" : "");
  }
}

Model parseModel(ir::SharedBytes contents, const fs::path& folder) {
  requireModestMessages(contents.text());
  wire::Model message;
  require(parseDeeply(contents.text(), message) && message.has_graph(),
          "it is not an ONNX model, or is cut short; export or download it again");
  // The message has its own copy, and narrow weights are about to be widened.
  contents = {nullptr, {}};
  Reader reader(folder);
  Model model{reader.graphOf(*message.mutable_graph()), opsetsOf(message.opset_import())};
  for (wire::Function& function : *message.mutable_functions()) model.functions.push_back(reader.functionOf(function));
  constexpr int kFirstVersionWithOpsets = 3;
  if (message.ir_version() < kFirstVersionWithOpsets) model.opsets.try_emplace("", 1);
  require(!model.opsets.empty(), "it names no opset, so it is cut short or not an ONNX model; export it again");
  return model;
}

NamedTensor parseTensorProto(const std::string& contents, const fs::path& folder) {
  wire::Tensor message;
  require(message.ParseFromString(contents) && message.has_data_type(),
          "it is neither a NumPy .npy file nor an ONNX TensorProto (.pb); save the data with numpy.save");
  return Reader(folder).tensorOf(message);
}

std::string serializeTensorProto(const std::string& name, const TypedTensor& tensor) {
  wire::Tensor message = messageOf(tensor);
  message.set_name(name);
  return message.SerializeAsString();
}

std::vector<TypedTensor> readSequenceProto(const fs::path& path) {
  wire::Sequence message;
  require(message.ParseFromString(readFile(path)) && message.element_kind() == kSequenceOfTensors,
          "{} is not a SequenceProto of tensors, and the model's output is a sequence", path.string());
  std::vector<TypedTensor> tensors;
  for (wire::Tensor& tensor : *message.mutable_tensors())
    tensors.push_back(Reader(path.parent_path()).tensorOf(tensor).typed());
  return tensors;
}

std::string serializeSequenceProto(const std::string& name, std::span<const TypedTensor> tensors) {
  wire::Sequence message;
  message.set_name(name);
  message.set_element_kind(kSequenceOfTensors);
  for (const TypedTensor& tensor : tensors) *message.add_tensors() = messageOf(tensor);
  return message.SerializeAsString();
}

}  // namespace onnx2rv::frontend
