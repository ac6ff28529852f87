#include "data/npy.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>

#include "data/data_limits.h"
#include "support/error.h"
#include "support/rounding.h"
#include "support/text.h"

namespace onnx2rv::data {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";

/// The text after `'key':` in the header's dictionary, between the two delimiters.
std::string_view field(std::string_view header, std::string_view key, std::string_view opening,
                       std::string_view closing) {
  const size_t colon = header.find(':', header.find(key));
  const size_t first = header.find_first_of(opening, colon);
  const size_t last = first == std::string_view::npos ? first : header.find_first_of(closing, first + 1);
  require(last != std::string_view::npos, "its .npy header has no {}; save the array again with numpy.save", key);
  return header.substr(first + 1, last - first - 1);
}

ir::Dims parseShape(std::string_view text) {
  ir::Dims dims;
  // Python 2 wrote long integers with an L.
  for (size_t next = 0; (next = text.find_first_not_of(", L", next)) != std::string_view::npos;) {
    require(std::ssize(dims) < kMostAxes, "it has more than the limit of {} axes; reshape the array", kMostAxes);
    const auto [end, error] = std::from_chars(text.data() + next, text.data() + text.size(), dims.emplace_back());
    require(error == std::errc(), "its .npy header has the shape ({}), which is not a list of numbers",
            printable(text));
    next = end - text.data();
  }
  return dims;
}

/// Returns a code such as "f4", for the types that NumPy has.
std::optional<std::string> codeOf(ir::DataType type) {
  if (!factsOf(type).held || (isNarrow(type) && type != ir::DataType::Float16)) return std::nullopt;
  return fmt::format("{}{}", nameOf(type)[0], factsOf(type).bits / 8);
}

ir::DataType typeCoded(std::string_view code) {
  for (int number = 1; number <= static_cast<int>(ir::DataType::UInt64); ++number) {
    if (codeOf(static_cast<ir::DataType>(number)) == code) return static_cast<ir::DataType>(number);
  }
  fail("its elements are of NumPy type '{}', not plain numbers; convert the array with .astype(numpy.float32)",
       printable(code));
}

ir::Tensor fromFortranOrder(const ir::Tensor& stored) {
  const ir::Dims& dims = stored.dims();
  const ir::Dims strides = ir::stridesOf(dims);
  const int64_t width = bytesOf(stored.type());
  Bytes bytes(stored.bytes().size());
  // An odometer whose first wheel turns fastest, as the file's first axis does.
  ir::Dims position(dims.size());
  for (int64_t source = 0, target = 0; source < stored.count(); ++source) {
    std::copy_n(&stored.bytes()[source * width], width, &bytes[target * width]);
    for (size_t axis = 0; axis < dims.size(); ++axis) {
      target += strides[axis];
      if (++position[axis] < dims[axis]) break;
      target -= strides[axis] * std::exchange(position[axis], 0);
    }
  }
  return {stored.type(), dims, std::move(bytes)};
}

}  // namespace

bool looksLikeNpy(std::string_view contents) { return contents.starts_with(kMagic); }

ir::TypedTensor parseNpy(std::string_view contents) {
  require(looksLikeNpy(contents), "it is not in the .npy format; save the array again with numpy.save");
  require(contents.size() >= 12, "it is cut short in its .npy header; save the array again");
  const auto bytes = std::as_bytes(std::span(contents));
  const ir::ElementType lengthType = contents[6] == 1 ? ir::ElementType::UInt16 : ir::ElementType::UInt32;
  const size_t headerStart = 8 + bytesOf(lengthType);
  const size_t headerLength = readElement(bytes.data() + 8, lengthType, 0).integer;
  require(headerLength <= contents.size() - headerStart, "it is cut short in its .npy header; save the array again");
  const std::string_view header = contents.substr(headerStart, headerLength);

  require(header.find("'descr': [") == std::string_view::npos,
          "its elements are records; convert them with numpy.lib.recfunctions.structured_to_unstructured");
  const std::string_view descriptor = field(header, "descr", "'\"", "'\"");
  const ir::DataType type =
      typeCoded(descriptor.substr(std::min(descriptor.find_first_not_of("<>|="), descriptor.size())));
  std::span<const std::byte> raw = bytes.subspan(headerStart + headerLength);
  Bytes swapped;
  if (descriptor.starts_with('>')) {
    swapped.assign(raw.begin(), raw.end());
    const ptrdiff_t width = factsOf(type).bits / 8;
    for (auto element = swapped.begin(); swapped.end() - element >= width; element += width)
      std::reverse(element, element + width);
    raw = swapped;
  }
  const ir::Tensor values = decodeElements(type, parseShape(field(header, "shape", "(", ")")), raw);
  const bool fortranOrder = field(header, "fortran_order", ":", ",}").find("True") != std::string_view::npos;
  return {type, fortranOrder ? fromFortranOrder(values) : values};
}

std::string serializeNpy(const ir::TypedTensor& tensor) {
  const ir::DataType type = codeOf(tensor.type) ? tensor.type : dataTypeOf(tensor.values.type());
  const ir::Dims& dims = tensor.values.dims();
  std::string header =
      fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}", factsOf(type).bits == 8 ? '|' : '<',
                  *codeOf(type), fmt::join(dims, ", "), dims.size() == 1 ? "," : "");
  // The data starts at a multiple of 64 bytes, after ten bytes of preamble and a newline.
  header.resize(roundUp(std::ssize(header) + 11, 64) - 11, ' ');
  header += '\n';
  std::string contents(kMagic);
  contents += {1, 0, static_cast<char>(header.size() & 0xff), static_cast<char>(header.size() >> 8)};
  const Bytes raw = encodeElements(type, tensor.values);
  return contents.append(header).append(reinterpret_cast<const char*>(raw.data()), raw.size());
}

}  // namespace onnx2rv::data
