#include "frontend/onnx/tensor_proto.h"

#include "frontend/onnx/conversion.h"
#include "frontend/onnx/fields.h"
#include "frontend/onnx/own_parser.h"
#include "support/os/input_file.h"

namespace onnx2rv::frontend {
namespace {

constexpr int kSequenceOfTensors = 1;

/// The tensors of a sequence have no name.
std::string tensorMessage(std::optional<std::string_view> name, const TypedTensor& tensor) {
  WireWriter writer;
  for (const int64_t extent : tensor.values.dims()) writer.add(numberOf(&message::Tensor::dims), extent);
  writer.add(numberOf(&message::Tensor::dataType), static_cast<int64_t>(tensor.type));
  if (name) writer.add(numberOf(&message::Tensor::name), *name);
  writer.add(numberOf(&message::Tensor::rawData),
             SharedBytes::owning(encodeElements(tensor.type, tensor.values)).text());
  return writer.finish();
}

}  // namespace

NamedTensor parseTensorProto(const std::string& contents, const std::filesystem::path& folder) {
  auto tensor = parseMessage<message::Tensor>(SharedBytes::owning(contents));
  require(tensor && tensor->dataType,
          "it is neither a NumPy .npy file nor an ONNX TensorProto (.pb); save the data with numpy.save");
  return tensorFromMessage(std::move(*tensor), folder);
}

std::string serializeTensorProto(const std::string& name, const TypedTensor& tensor) {
  return tensorMessage(name, tensor);
}

std::vector<TypedTensor> readSequenceProto(const std::filesystem::path& path) {
  auto sequence = parseMessage<message::Sequence>(SharedBytes::owning(readFile(path)));
  require(sequence && sequence->elementKind == kSequenceOfTensors,
          "{} is not a SequenceProto of tensors, and the model's output is a sequence", path.string());
  std::vector<TypedTensor> tensors;
  for (message::Tensor& tensor : sequence->tensors)
    tensors.push_back(tensorFromMessage(std::move(tensor), path.parent_path()).typed());
  return tensors;
}

std::string serializeSequenceProto(const std::string& name, std::span<const TypedTensor> tensors) {
  WireWriter writer;
  writer.add(numberOf(&message::Sequence::name), name);
  writer.add(numberOf(&message::Sequence::elementKind), kSequenceOfTensors);
  for (const TypedTensor& tensor : tensors)
    writer.add(numberOf(&message::Sequence::tensors), tensorMessage(std::nullopt, tensor));
  return writer.finish();
}

}  // namespace onnx2rv::frontend
