#include "driver/options/help.h"

#include <fmt/format.h>

#include "support/suggestion.h"
#include "support/text.h"

namespace onnx2rv::driver {
namespace {

/// The first of each command is also among the program's own.
constexpr auto kExamples = std::to_array<std::string_view>({
    "inspect model.onnx",
    "inspect model.onnx --graph svg > model.svg",
    "run model.onnx --input x.npy --output-dir results",
    "run model.onnx --input photos/ --mean 0.5 --std 0.25 --top 3 --classes names.txt",
    "run model.onnx --input x.npy --board pico2 --port /dev/ttyUSB0",
    "verify model.onnx --input test.npy --labels labels.npy --precision int8 --calibrate typical.npy",
    "verify model.onnx --input x.npy --expect y.npy --layers",
    "verify model_zoo_folder --march rv64gcv",
    "profile model.onnx --board pico2 --html report.html",
    "compile model.onnx --march rv32imac --emit lib -o net",
    "compile model.onnx --board pico2 -o model.uf2",
    "compile model.onnx --board linux --dim batch=1..8 -o model",
    "compile model.onnx --standalone --emit lib -o net",
    "flash model.onnx --board pico2",
    "flash model.onnx --board hifive1-revb --via gdb:localhost:3333",
    "opt model.ir --pass fuse-nests -o fused.ir",
    "opt model.ir --march rv32imac --print-after plan-memory -o model.s",
    "doctor",
    "completion bash > ~/.local/share/bash-completion/completions/onnx2rv",
});

std::vector<std::string> optionsOf(const CLI::App& command) {
  std::vector<std::string> names;
  for (const CLI::Option* option : command.get_options()) {
    for (const std::string& name : option->get_lnames()) names.push_back("--" + name);
  }
  return names;
}

}  // namespace

std::vector<const CLI::App*> commandsOf(const CLI::App& app) {
  return app.get_subcommands([](const CLI::App*) { return true; });
}

std::vector<std::string> flagsOf(const CLI::Option& option) {
  std::vector<std::string> flags;
  for (const std::string& name : option.get_snames()) flags.push_back("-" + name);
  for (const std::string& name : option.get_lnames()) flags.push_back("--" + name);
  return flags;
}

/// CLI11 tells them only in the name of the type, as in TEXT:{npy,pb}.
std::vector<std::string> choicesOf(const CLI::Option& option) {
  const std::string type = option.get_type_name();
  const size_t start = type.find('{');
  if (start == std::string::npos) return {};
  return CLI::detail::split(type.substr(start + 1, type.find('}') - start - 1), ',');
}

std::span<const std::string_view> commandExamples() { return kExamples; }

void addExamples(CLI::App& app) {
  const std::string heading = "Examples:";
  std::string overview = heading;
  std::map<std::string, std::string> footers;
  for (const std::string_view example : kExamples) {
    const std::string line = fmt::format("\n  onnx2rv {}", example);
    const auto [footer, isFirst] = footers.try_emplace(std::string(example.substr(0, example.find(' '))), heading);
    footer->second += line;
    if (isFirst) overview += line;
  }
  for (CLI::App* command : app.get_subcommands([](CLI::App*) { return true; }))
    command->footer(footers[command->get_name()]);
  app.footer(overview);
}

std::string explainUsage(const CLI::App& app, const CLI::ParseError& error) {
  const std::vector<CLI::App*> chosen = app.get_subcommands();
  const std::string advice = fmt::format("see onnx2rv {}--help", chosen.empty() ? "" : chosen[0]->get_name() + " ");
  for (const std::string& word : app.remaining(true)) {
    if (chosen.empty() && !word.starts_with('-')) {
      std::vector<std::string> names;
      for (const CLI::App* command : commandsOf(app)) names.push_back(command->get_name());
      return fmt::format("there is no command \"{}\"{}; {}", printable(word), didYouMean(word, names), advice);
    }
    if (!word.starts_with('-')) continue;
    const std::string option = word.substr(0, word.find('='));
    return fmt::format("there is no option {}{}; {}", printable(option),
                       didYouMean(option, optionsOf(chosen.empty() ? app : *chosen[0])), advice);
  }
  return fmt::format("{}; {}", error.what(), advice);
}

}  // namespace onnx2rv::driver
