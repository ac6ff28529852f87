#include "driver/listener.h"

#include "driver/terminal.h"

namespace onnx2rv::driver {

void Listener::hear(const std::string& text) const {
  notes_ != nullptr ? notes_->push_back(text) : printMessage("note", Colour::Cyan, text);
}

}  // namespace onnx2rv::driver
