// A look at a model's bytes before either parser's, which would spend hundreds of bytes on each message of two.
#pragma once

#include <string_view>

namespace onnx2rv::frontend {

/// Fails if the model has too many nodes or other parts, or nests too deeply. False if it is too damaged to tell.
bool passesSurvey(std::string_view model);

}  // namespace onnx2rv::frontend
