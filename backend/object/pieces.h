// The contents of a file, as a list of bytes that lie elsewhere, so that weights are written without a copy.
#pragma once

#include <string>
#include <vector>

#include "support/bytes.h"

namespace onnx2rv::backend {

class Pieces {
 public:
  Pieces() = default;
  explicit Pieces(std::string text) { append(std::move(text)); }

  void append(const SharedBytes& bytes) {
    if (bytes.size() > 0) pieces_.push_back(bytes);
    size_ += bytes.size();
  }
  void append(std::string text) { append(SharedBytes::owning(std::move(text))); }
  void append(const Pieces& other) {
    for (const SharedBytes& piece : other.pieces_) append(piece);
  }
  void padTo(int64_t alignment, char filler = '\0') {
    if (size_ % alignment != 0) append(std::string(alignment - size_ % alignment, filler));
  }

  int64_t size() const { return size_; }
  /// Good for as long as this lives.
  std::vector<std::span<const std::byte>> views() const {
    std::vector<std::span<const std::byte>> views;
    views.reserve(pieces_.size());
    for (const SharedBytes& piece : pieces_) views.push_back(piece.view());
    return views;
  }

 private:
  std::vector<SharedBytes> pieces_;
  int64_t size_ = 0;
};

}  // namespace onnx2rv::backend
