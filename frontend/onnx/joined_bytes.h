// A repeated field may come in any number of pieces, but weights nearly always come in one, which need not be copied.
#pragma once

#include <variant>

#include "support/bytes.h"

namespace onnx2rv::frontend {

/// Shares its first piece, and copies only if a second one follows.
class JoinedBytes {
 public:
  void append(const SharedBytes& piece) {
    if (piece.size() == 0) return;
    if (const auto* const first = std::get_if<SharedBytes>(&bytes_))
      bytes_ = Bytes(first->view().begin(), first->view().end());
    auto& copied = std::get<Bytes>(bytes_);
    if (copied.empty()) {
      bytes_ = piece;
    } else {
      copied.insert(copied.end(), piece.view().begin(), piece.view().end());
    }
  }

  /// Leaves it empty.
  SharedBytes take() {
    auto taken = std::exchange(bytes_, {});
    if (auto* const copied = std::get_if<Bytes>(&taken)) return SharedBytes::owning(std::move(*copied));
    return std::get<SharedBytes>(taken);
  }

 private:
  std::variant<Bytes, SharedBytes> bytes_;
};

}  // namespace onnx2rv::frontend
