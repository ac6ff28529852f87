// Writes the IR as text, which ir/text/parser.h reads back. docs/internals/ir.md has the grammar.
#pragma once

#include <string>
#include <unordered_map>

#include "ir/function.h"

namespace onnx2rv::ir {

struct TextOptions {
  /// Whether long lists of numbers are cut short. People can then read the text, but the parser refuses it.
  bool abridges = false;
  /// These are printed as comments, above the instruction or below the block that defines the value.
  std::unordered_map<Value, std::string> remarks{};
};

std::string toText(const Function& function, const TextOptions& options = {});

}  // namespace onnx2rv::ir
