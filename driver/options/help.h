// What the help, the manual page and the completion scripts say, beyond what the parser prints by itself.
#pragma once

#include <CLI/CLI.hpp>
#include <span>
#include <string>

namespace onnx2rv::driver {

std::vector<const CLI::App*> commandsOf(const CLI::App& app);
/// Returns flags such as "-o" and "--output", or none for a positional argument.
std::vector<std::string> flagsOf(const CLI::Option& option);
inline bool takesValue(const CLI::Option& option) { return option.get_items_expected_max() > 0; }
/// Returns none, unless the option takes only certain words.
std::vector<std::string> choicesOf(const CLI::Option& option);

/// The examples leave out the program's name.
std::span<const std::string_view> commandExamples();
/// Adds examples at the end of each command's --help.
void addExamples(CLI::App& app);

/// The message for wrong usage, with a suggestion for a mistyped command or option.
std::string explainUsage(const CLI::App& app, const CLI::ParseError& error);

}  // namespace onnx2rv::driver
