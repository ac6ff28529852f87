// A repeated field may come in any number of pieces, but weights nearly always come in one, which need not be copied.
#pragma once

#include <variant>

#include "ir/shared_bytes.h"

namespace onnx2rv::frontend {

/// Shares its first piece, and copies only if a second one follows.
class JoinedBytes {
 public:
  void append(const ir::SharedBytes& piece) {
    if (piece.size() == 0) return;
    if (const auto* const first = std::get_if<ir::SharedBytes>(&bytes_))
      bytes_ = Bytes(first->view().begin(), first->view().end());
    auto& copied = std::get<Bytes>(bytes_);
    if (copied.empty()) {
      bytes_ = piece;
    } else {
      copied.insert(copied.end(), piece.view().begin(), piece.view().end());
    }
  }

  /// Leaves it empty.
  ir::SharedBytes take() {
    auto taken = std::exchange(bytes_, {});
    if (auto* const copied = std::get_if<Bytes>(&taken)) return ir::SharedBytes::owning(std::move(*copied));
    return std::get<ir::SharedBytes>(taken);
  }

 private:
  std::variant<Bytes, ir::SharedBytes> bytes_;
};

}  // namespace onnx2rv::frontend
