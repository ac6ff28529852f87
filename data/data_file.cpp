#include "data/data_file.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "data/data_limits.h"
#include "data/npy.h"
#include "data/npz.h"
#include "data/picture.h"
#include "data/text_table.h"
#include "data/wav.h"
#include "frontend/onnx/tensor_proto.h"
#include "support/decoding.h"
#include "support/os/input_file.h"
#include "support/text.h"

namespace onnx2rv::data {
namespace {

/// So much of a file tells its format.
constexpr int64_t kHeadBytes = 256;

void refuseForeignData(std::string_view head) {
  struct Foreign {
    size_t offset;
    std::string_view magic;
    std::string_view advice;
  };
  constexpr auto kForeign = std::to_array<Foreign>({
      {0, "version https://git-lfs", "a Git LFS pointer, not the data; fetch that with `git lfs pull`"},
      {0, "GIF8", "a GIF image; save it as PNG"},
      {0, "II*", "a TIFF image; save it as PNG"},
      {8, "WEBP", "a WebP image; save it as PNG"},
      {4, "ftyp", "a HEIC, AVIF or MP4 file; save an image as PNG, or sound as WAV"},
      {0, "fLaC", "FLAC sound; convert it to WAV"},
      {0, "OggS", "Ogg sound; convert it to WAV"},
      {0, "ID3\3", "MP3 sound; convert it to WAV"},
      {0, "ID3\4", "MP3 sound; convert it to WAV"},
      {0, "\x1f\x8b", "compressed with gzip; unpack it"},
      {0, "\x89HDF", "an HDF5 file; save its array with numpy.save"},
      {0, "\xd0\xcf\x11\xe0", "an Excel workbook; save it as CSV"},
  });
  for (const auto& [offset, magic, advice] : kForeign)
    require(!head.substr(std::min(offset, head.size())).starts_with(magic), "it is {}", advice);
}

DataFormat formatOfFile(const std::filesystem::path& path, std::string_view head) {
  require(!head.empty(), "the file is empty; save the data again");
  if (looksLikeNpy(head)) return DataFormat::Npy;
  const std::optional<DataFormat> named = formatNamedBy(path);
  // Raw data may start with any bytes, and the other marks are short.
  if (named == DataFormat::Raw) return DataFormat::Raw;
  if (looksLikeZip(head)) return DataFormat::Npz;
  if (looksLikePng(head) || looksLikeJpeg(head)) return DataFormat::Image;
  if (looksLikeWav(head)) return DataFormat::Wav;
  refuseForeignData(head);
  if (named == DataFormat::Text || named == DataFormat::Protobuf) return *named;
  require(!named, "it does not start as a {} file does; copy or save it again", printable(path.extension().string()));
  return looksLikeText(head) ? DataFormat::Text : DataFormat::Protobuf;
}

ir::Tensor arrayFor(const std::vector<NpzMember>& members, const std::string& input) {
  const auto member = members.size() == 1 ? members.begin() : std::ranges::find(members, input, &NpzMember::name);
  require(member != members.end(), "none of its arrays ({0}) is named \"{1}\"; save it with numpy.savez(FILE, {1}=...)",
          namesOf(members), printable(input));
  return member->unpack().values;
}

}  // namespace

std::optional<DataFormat> formatNamedBy(const std::filesystem::path& path) {
  using enum DataFormat;
  using Extension = std::pair<std::string_view, DataFormat>;
  // clang-format off
  constexpr auto kExtensions = std::to_array<Extension>({
      {".npy", Npy}, {".npz", Npz}, {".pb", Protobuf}, {".bin", Raw}, {".raw", Raw}, {".csv", Text}, {".tsv", Text},
      {".txt", Text}, {".png", Image}, {".jpg", Image}, {".jpeg", Image}, {".wav", Wav}});
  // clang-format on
  std::string extension = path.extension().string();
  for (char& letter : extension) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  const auto* const known = std::ranges::find(kExtensions, extension, &Extension::first);
  return known == kExtensions.end() ? std::nullopt : std::optional(known->second);
}

DataFile DataFile::read(const std::filesystem::path& path) {
  std::error_code error;
  const auto size = static_cast<int64_t>(std::filesystem::file_size(path, error));
  // A pipe has no size, and can be read only once.
  const bool isWhole = error || size <= kHeadBytes;
  DataFile file{path, DataFormat::Raw, isWhole ? readFile(path) : readFile(path, 0, kHeadBytes)};
  file.naming([&] {
    file.format = formatOfFile(path, std::string_view(file.contents).substr(0, kHeadBytes));
    const bool isMedia =
        file.format == DataFormat::Text || file.format == DataFormat::Image || file.format == DataFormat::Wav;
    const int64_t limit = isMedia ? kMostMediaBytes : kMostArrayBytes;
    require((isWhole ? std::ssize(file.contents) : size) <= limit,
            "it is larger than the limit of {} MiB for such a file; give fewer samples", limit / kMebibyte);
  });
  if (!isWhole) file.contents = readFile(path);
  return file;
}

ir::Tensor DataFile::valuesFor(const InputForm& input, const Normalization& normalization, Notes& notes) const {
  return naming([&] {
    switch (format) {
      case DataFormat::Npy: return parseNpy(contents).values;
      case DataFormat::Npz: return arrayFor(listNpz(contents), input.name);
      case DataFormat::Protobuf: return frontend::parseTensorProto(contents, path.parent_path()).typed().values;
      case DataFormat::Raw: return parseRaw(contents, input);
      case DataFormat::Image: return parseImage(contents, input, normalization, notes);
      case DataFormat::Wav: return parseWav(contents, input, notes);
      case DataFormat::Text: break;
    }
    const bool expectsPairs = input.shape && !input.shape->empty() && input.shape->back() == 2;
    return fitTable(parseTextTable(contents, expectsPairs, notes), input, notes);
  });
}

}  // namespace onnx2rv::data
