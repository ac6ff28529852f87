#include "support/os/listener.h"

#include "support/algorithms.h"
#include "support/os/terminal.h"

namespace onnx2rv {

void Listener::show(const std::string& text) const {
  if (notes_ != nullptr) {
    notes_->push_back(text);
  } else {
    fmt::print(stderr, "{}", text);
  }
}

void Listener::hear(const std::string& text, bool isWarning) const {
  if (notes_ != nullptr) {
    notes_->push_back(text);
  } else if (!contains(*printed_, text)) {
    printed_->push_back(text);
    printMessage(isWarning ? "warning" : "note", isWarning ? Colour::Yellow : Colour::Cyan, text);
  }
}

}  // namespace onnx2rv
