#include "driver/options/completion.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "driver/options/help.h"
#include "target/boards.h"

namespace onnx2rv::driver {
namespace {

/// The values to offer, with spaces between them. Where there are none, files are offered.
std::string valuesOf(const CLI::Option& option) {
  std::vector<std::string> values = choicesOf(option);
  if (option.check_lname("board")) {
    for (const Board& board : builtInBoards()) values.push_back(board.name);
  }
  return fmt::format("{}", fmt::join(values, " "));
}

/// Escapes text that stands inside single quotes. `special` characters get a backslash.
std::string escaped(const std::string& text, std::string_view special) {
  std::string result;
  for (const char character : text) {
    if (special.find(character) != std::string_view::npos) result += '\\';
    result += character == '\'' ? R"('\'')" : std::string(1, character);
  }
  return result;
}

std::string forBash(const CLI::App& app) {
  std::string commands;
  std::string cases;
  for (const CLI::App* command : commandsOf(app)) {
    commands += command->get_name() + " ";
    std::vector<std::string> flags;
    for (const CLI::Option* option : command->get_options()) {
      const std::vector<std::string> names = flagsOf(*option);
      flags.insert(flags.end(), names.begin(), names.end());
      const std::string values = valuesOf(*option);
      if (values.empty()) continue;
      cases += fmt::format("    {}:{}:*) words='{}' ;;\n", command->get_name(),
                           names.empty() ? command->get_name() : names.back(), values);
    }
    cases += fmt::format("    {}:*:-*) words='{}' ;;\n", command->get_name(), fmt::join(flags, " "));
  }
  return fmt::format(R"script(_onnx2rv() {{
  local words='' current=${{COMP_WORDS[COMP_CWORD]}} previous=${{COMP_WORDS[COMP_CWORD - 1]}}
  # Bash cuts --option=value into three words.
  [[ $previous == = ]] && previous=${{COMP_WORDS[COMP_CWORD - 2]}}
  [[ $current == = ]] && current=''
  case ${{COMP_WORDS[1]}}:$previous:$current in
{}  esac
  ((COMP_CWORD > 1)) || words='{}--help --version'
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}}
complete -o default -F _onnx2rv onnx2rv
)script",
                     cases, commands);
}

std::string forZsh(const CLI::App& app) {
  std::string commands;
  std::string cases;
  for (const CLI::App* command : commandsOf(app)) {
    commands += fmt::format("  '{}:{}'\n", command->get_name(), escaped(command->get_description(), ""));
    cases += fmt::format("  {}) _arguments", command->get_name());
    for (const CLI::Option* option : command->get_options()) {
      const std::string values = valuesOf(*option);
      const std::string action = !takesValue(*option) ? ""
                                 : values.empty()     ? ":value:_files"
                                                      : ":value:(" + values + ")";
      if (option->get_positional()) cases += fmt::format(" \\\n    '{}'", action);
      for (const std::string& flag : flagsOf(*option))
        cases += fmt::format(" \\\n    '*{}[{}]{}'", flag, escaped(option->get_description(), "[]"), action);
    }
    cases += " ;;\n";
  }
  return fmt::format(R"script(#compdef onnx2rv
local -a commands=(
{})
if ((CURRENT == 2)); then
  _describe command commands
  return
fi
shift words
((CURRENT--))
case $words[1] in
{}esac
)script",
                     commands, cases);
}

std::string forFish(const CLI::App& app) {
  std::string script;
  for (const CLI::App* command : commandsOf(app)) {
    script += fmt::format("complete -c onnx2rv -n __fish_use_subcommand -f -a {} -d '{}'\n", command->get_name(),
                          escaped(command->get_description(), ""));
    for (const CLI::Option* option : command->get_options()) {
      const std::string values = valuesOf(*option);
      script += fmt::format("complete -c onnx2rv -n '__fish_seen_subcommand_from {}'", command->get_name());
      for (const std::string& name : option->get_snames()) script += " -s " + name;
      for (const std::string& name : option->get_lnames()) script += " -l " + name;
      if (takesValue(*option)) script += values.empty() ? " -r" : fmt::format(" -x -a '{}'", values);
      script += fmt::format(" -d '{}'\n", escaped(option->get_description(), ""));
    }
  }
  return script;
}

}  // namespace

std::string completionScript(const CLI::App& app, const std::string& shell) {
  return shell == "bash" ? forBash(app) : shell == "zsh" ? forZsh(app) : forFish(app);
}

}  // namespace onnx2rv::driver
