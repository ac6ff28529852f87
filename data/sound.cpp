#include "data/sound.h"

#include <sndfile.h>

#include <algorithm>
#include <memory>
#include <numeric>

#include "data/data_limits.h"
#include "support/error.h"

namespace onnx2rv::data {
namespace {

/// The bytes of a file, as libsndfile reads them through its callbacks.
struct MemoryFile {
  std::string_view contents;
  sf_count_t position = 0;

  static MemoryFile& of(void* self) { return *static_cast<MemoryFile*>(self); }
  static sf_count_t length(void* self) { return std::ssize(of(self).contents); }
  static sf_count_t tell(void* self) { return of(self).position; }

  static sf_count_t seek(sf_count_t offset, int whence, void* self) {
    if (whence == SEEK_CUR) offset += tell(self);
    if (whence == SEEK_END) offset += length(self);
    of(self).position = std::clamp<sf_count_t>(offset, 0, length(self));
    return tell(self);
  }

  static sf_count_t read(void* bytes, sf_count_t count, void* self) {
    const auto copied = static_cast<sf_count_t>(of(self).contents.copy(static_cast<char*>(bytes), count, tell(self)));
    of(self).position += copied;
    return copied;
  }
};

/// libsndfile reads what there is of a file that was cut short, and says nothing.
void requireAllData(SNDFILE* file, sf_count_t bytesLeft) {
  SF_CHUNK_INFO chunk{.id = "data", .id_size = 4, .datalen = 0, .data = nullptr};
  SF_CHUNK_ITERATOR* const found = sf_get_chunk_iterator(file, &chunk);
  if (found == nullptr || sf_get_chunk_size(found, &chunk) != SF_ERR_NO_ERROR) return;
  // A recorder that writes to a pipe cannot go back to fill in the size, and leaves a huge one.
  const bool isStreamed = chunk.datalen >= 0x7fff0000;
  require(isStreamed || chunk.datalen <= bytesLeft, "it is cut short; copy or save it again");
}

}  // namespace

double Sound::mixedAt(int64_t time) const {
  const auto first = values.begin() + time * channels;
  return std::accumulate(first, first + channels, 0.0) / static_cast<double>(channels);
}

Sound decodeSound(std::string_view contents) {
  MemoryFile source{contents};
  SF_VIRTUAL_IO callbacks{MemoryFile::length, MemoryFile::seek, MemoryFile::read, nullptr, MemoryFile::tell};
  SF_INFO format{};
  const std::unique_ptr<SNDFILE, int (*)(SNDFILE*)> file(sf_open_virtual(&callbacks, SFM_READ, &format, &source),
                                                         sf_close);
  require(file != nullptr,
          "its sound is cut short, damaged or in an encoding that is not read; save it again as PCM, as "
          "`ffmpeg -i FILE out.wav` does");
  // A compressed encoding has read ahead by now, so there the chunk's own name tells where its data starts.
  constexpr size_t kChunkHeaderBytes = 8;
  const bool isPlain = sf_current_byterate(file.get()) / format.channels >= format.samplerate;
  const auto start = isPlain ? source.position : static_cast<sf_count_t>(contents.find("data") + kChunkHeaderBytes);
  requireAllData(file.get(), std::ssize(contents) - start);
  require(format.frames > 0, "it holds no sound; record or save it again");
  require(format.frames <= kMostMediaBytes / format.channels,
          "it has more than the limit of {} values; cut the recording", kMostMediaBytes);

  Sound sound{format.channels, format.samplerate, std::vector<double>(format.frames * format.channels)};
  require(sf_readf_double(file.get(), sound.values.data(), format.frames) == format.frames,
          "it is cut short or damaged; copy or save it again");
  return sound;
}

}  // namespace onnx2rv::data
