#include "driver/listener.h"

#include "driver/terminal.h"
#include "ir/support.h"

namespace onnx2rv::driver {

void Listener::hear(const std::string& text) const {
  if (notes_ != nullptr) {
    notes_->push_back(text);
  } else if (!contains(*printed_, text)) {
    printed_->push_back(text);
    printMessage("note", Colour::Cyan, text);
  }
}

}  // namespace onnx2rv::driver
