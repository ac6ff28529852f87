#include "frontend/files/tensor_file.h"

#include <cmath>

#include "frontend/files/data_file.h"
#include "frontend/files/npy.h"
#include "frontend/files/npz.h"
#include "frontend/files/tensor_proto.h"
#include "frontend/files/text_table.h"

namespace onnx2rv::frontend {
namespace {

NamedTensor tensorOfText(const DataFile& file) {
  Notes notes;
  const ir::Tensor table = parseTextTable(file.contents, false, notes);
  for (const std::string& note : notes) fmt::print(stderr, "note: {}: {}\n", printable(file.path.string()), note);
  return {"", dataTypeOf(table.type()), table.dims()[1] == 1 ? table.reshaped({table.count()}) : table};
}

NamedTensor tensorOfFile(const DataFile& file) {
  const auto named = [](const std::string& name, const TypedTensor& tensor) {
    return NamedTensor{name, tensor.type, tensor.values};
  };
  if (file.format == DataFormat::Npy) return named("", parseNpy(file.contents));
  if (file.format == DataFormat::Text) return tensorOfText(file);
  if (file.format == DataFormat::Npz) {
    const std::vector<NpzMember> members = listNpz(file.contents);
    require(members.size() == 1, "it holds the arrays {}, and one is needed here; save that with numpy.save",
            namesOf(members));
    return named(members[0].name, members[0].unpack());
  }
  require(file.format == DataFormat::Protobuf, "such a file can only be a model's input; give .npy, .pb or CSV here");
  const NamedTensor tensor = parseTensorProto(file.contents, file.path.parent_path());
  return named(tensor.name, tensor.typed());
}

}  // namespace

NamedTensor readTensorFile(const std::filesystem::path& path) {
  const DataFile file = DataFile::read(path);
  return file.naming([&] { return tensorOfFile(file); });
}

ir::Tensor convertData(const ir::Tensor& data, DataType type) {
  const ir::ElementType held = heldTypeOf(type);
  if (isFloat(held)) {
    const ir::Tensor converted = data.converted(held);
    return isNarrow(type) ? decodeElements(type, data.dims(), encodeElements(type, converted)) : converted;
  }
  const ir::Interval range = rangeOf(type);
  if (isInteger(data.type()) && ir::Interval::of(data.type()).within(range)) return data.converted(held);
  for (int64_t index = 0; index < data.count(); ++index) {
    const double real = data.real(index);
    const bool whole = real == std::trunc(real) && std::abs(real) < 0x1p65;
    const ir::Wide exact =
        isInteger(data.type()) ? wideOf(data.at(index), data.type()) : static_cast<ir::Wide>(whole ? real : 0);
    require(whole && exact >= range.low && exact <= range.high,
            "element {} is {}, which {} cannot hold; save the data as {}", index, real, nameOf(type), nameOf(type));
  }
  return data.converted(held);
}

}  // namespace onnx2rv::frontend
