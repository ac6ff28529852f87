#include "driver/command_line.h"

#include <CLI/CLI.hpp>

#include "driver/commands/shared.h"
#include "driver/help.h"
#include "driver/option_values.h"

namespace onnx2rv::driver {
namespace {

constexpr int kFailure = 1;
constexpr int kWrongUsage = 2;

void addModelOptions(CLI::App& command, ModelArguments& model, const std::string& what) {
  CompileOptions& options = model.options;
  frontend::ImportOptions& import = options.import;
  command.add_option("model", model.path, what)->required()->type_name("PATH");
  // Each may be repeated; the last of a single-valued one wins.
  const auto add = [&](const std::string& name, const std::string& form, const std::string& help,
                       const std::function<void(const std::string&)>& take) {
    const auto takeAll = [&model, name, take](const std::vector<std::string>& values) {
      (name == "--board" ? model.hasBoard : model.hasOptions) = true;
      std::ranges::for_each(values, take);
    };
    return command.add_option_function<std::vector<std::string>>(name, takeAll, help)
        ->type_name(form)
        ->allow_extra_args(false)
        ->group("Compiling");
  };
  add("--board", "NAME|FILE", "Default qemu-virt; `onnx2rv boards` lists them",
      [&](const auto& text) { options.board = text; });
  add("--march", "ISA", "Such as rv32imac or rv64gc; default the board's",
      [&](const auto& text) { options.march = text; });
  add("--precision", "", "How floats are computed; auto is f32 with an FPU, else q16", [&](const auto& text) {
    options.int8 = text == "int8";
    options.precision = text == "q16" ? backend::Precision::Q16 : backend::Precision::Float32;
    if (text == "auto" || options.int8) options.precision.reset();
  })->check(CLI::IsMember({"auto", "q16", "f32", "int8"}));
  add("--calibrate", "[NAME=]FILE", "Typical inputs, from which int8 chooses its scales",
      [&](const auto& text) { model.calibration.push_back(text); });
  add("--keep", "NODE", "Leave this node's layer out of int8", [&](const auto& text) { options.keep.push_back(text); });
  add("--optimize", "", "What to favour; default speed", [&](const auto& text) {
    options.goal = {.ram = text == "ram", .size = text == "size"};
  })->check(CLI::IsMember({"speed", "ram", "size"}));
  add("--harts", "N", "Share each inference among N cores; default 1", [&](const auto& text) {
    options.harts = std::stoi(text, nullptr, 0);
  })->check(CLI::Range(1, kMostHarts).description(""));
  add("--shape", "NAME=AxBxC", "Bind an input's shape", [&](const auto& text) {
    const auto [name, dims] = parseShapeOption(text);
    import.shapes[name] = dims;
  });
  add("--dim", "NAME=N|LOW..HIGH", "Bind a symbolic dimension, or let each run choose it",
      [&](const auto& text) { parseDimOption(text, import); });
  add("--const", "NAME=FILE", "Freeze an input at compile time",
      [&](const auto& text) { model.constants.push_back(text); });
  add("--outputs", "A,B", "Cut the graph at these tensors", [&](const auto& text) {
    import.outputs.push_back(text);
  })->delimiter(',');
  add("--state", "OUTPUT=INPUT", "Feed an output back as the next run's input",
      [&](const auto& text) { import.states.push_back(parseStateOption(text)); });
  add("--name", "NAME", "Prefix of a library's symbols and files; default net",
      [&](const auto& text) { options.name = parseNameOption(text); });
  // These two serve an ELF as well, so they are no options of compiling.
  const auto addChannels = [&](const std::string& name, std::vector<double>& values, const std::string& help) {
    const auto take = [&values, name](const std::string& text) { values = parseChannelsOption(name, text); };
    command.add_option_function<std::string>(name, take, help)->type_name("R,G,B")->group("Images");
  };
  addChannels("--mean", options.normalization.mean, "Subtract this from pixels, which run from 0 to 1");
  addChannels("--std", options.normalization.deviation, "Then divide by this; 1/255 gives pixels from 0 to 255");
}

void addSelfTest(CLI::App& command, std::string& data) {
  command
      .add_option("--self-test", data,
                  "Build a firmware that needs no host: it runs this sample at boot and prints the verdict")
      ->type_name("DATA");
}

void addPort(CLI::App& command, std::string& port) {
  command.add_option("--port", port, "The board's serial port, such as /dev/ttyUSB0")->type_name("TTY");
}

void addClasses(CLI::App& command, std::filesystem::path& classes) {
  command.add_option("--classes", classes, "The names of the classes, one to a line")->type_name("FILE");
}

void addNumber(CLI::App& command, const std::string& name, std::optional<double>& target, const std::string& help) {
  command
      .add_option_function<double>(
          name, [&target](double value) { target = value; }, help)
      ->check(CLI::NonNegativeNumber.description(""));
}

void addTargetOptions(CLI::App& command, TargetOptions& target) {
  addPort(command, target.port);
  addNumber(command, "--timeout", target.timeoutSeconds, "Seconds to wait for one inference");
  command
      .add_option("--vlen", target.vectorBits, "The width of QEMU's vector registers; default what --march promises")
      ->check(CLI::IsMember({128, 256, 512, 1024}));
}

int parseAndRun(int argc, const char* const* argv) {
  CLI::App app("Compiles ONNX models to RISC-V machine code, and runs them in QEMU.", "onnx2rv");
  app.set_version_flag("--version", "onnx2rv " ONNX2RV_VERSION);
  app.require_subcommand(0, 1);
  ModelArguments model;
  const auto addJson = [&](CLI::App& command) {
    command.add_flag("--json", model.json, "Print one JSON value on standard output");
  };
  addJson(app);
  std::map<const CLI::App*, std::function<int()>> actions;
  const auto addCommand = [&](const std::string& name, const std::string& help,
                              std::function<int()> action) -> CLI::App& {
    CLI::App& command = *app.add_subcommand(name, help);
    addJson(command);
    actions[&command] = std::move(action);
    return command;
  };

  InspectArguments inspectArguments;
  CLI::App& inspect = addCommand("inspect", "Show what a model needs, what is in its way, and the boards that it fits",
                                 [&] { return inspectCommand(model, inspectArguments); });
  addModelOptions(inspect, model, "The .onnx file, or its folder");
  inspect.get_option("--board")->description("Try only this board; default every chip of `onnx2rv boards`");
  inspect.get_option("--precision")->description("Try only this precision");
  inspect.add_flag("--no-boards", inspectArguments.skipBoards, "Leave out the table of boards, which takes the time");
  inspect.add_option("--graph", inspectArguments.graph, "Draw the graph, in place of the report")
      ->check(CLI::IsMember({"dot", "json", "svg"}));
  inspect.add_option("-o,--output", inspectArguments.output, "Write the drawing here; default standard output")
      ->type_name("FILE");

  CompileArguments compileArguments;
  CLI::App& compile = addCommand("compile", "Compile a model to a firmware, a library, assembly or IR",
                                 [&] { return compileCommand(model, compileArguments); });
  addModelOptions(compile, model, "The .onnx file");
  compile.add_option("-o,--output", compileArguments.output, "The file to write; for a library, the folder")
      ->required()
      ->type_name("OUT");
  compile.add_option("--emit", compileArguments.emit, "What to write; by default OUT's extension decides")
      ->check(CLI::IsMember({"elf", "lib", "asm", "ir", "bin", "hex", "uf2"}));
  addSelfTest(compile, compileArguments.selfTest);

  RunArguments runArguments;
  CLI::App& run = addCommand("run", "Run a model or a compiled ELF, in QEMU or on a board",
                             [&] { return runCommand(model, runArguments); });
  addModelOptions(run, model, "The .onnx file, or an ELF from `compile`");
  run.add_option("-i,--input", runArguments.inputs, "Samples: .npy, .npz, .pb, .bin, CSV, PNG, JPEG, WAV, or a folder")
      ->type_name("[NAME=]FILE");
  run.add_option("--output-dir", runArguments.outputFolder, "Write output_0.npy, output_1.npy, ... here")
      ->type_name("DIR");
  run.add_option("--output-format", runArguments.outputFormat, "Default npy")->check(CLI::IsMember({"npy", "pb"}));
  run.add_option("--top", runArguments.top, "Print each sample's K best classes")
      ->type_name("K")
      ->check(CLI::PositiveNumber.description(""));
  addClasses(run, runArguments.classes);
  run.add_flag("--trace", runArguments.trace, "Print each node with its first values");
  run.add_option("--dump", runArguments.dumpFolder, "Write each node's output, and the weights, as .npy here")
      ->type_name("DIR");
  addTargetOptions(run, runArguments.target);

  VerifyArguments verifyArguments;
  CLI::App& verify = addCommand("verify", "Run a model and compare with its expected outputs",
                                [&] { return verifyCommand(model, verifyArguments); });
  addModelOptions(verify, model,
                  "The .onnx file, or a folder with model.onnx and test_data_set_0, or with an inputs.json");
  verify.add_option("-i,--input", verifyArguments.inputs, "Data as for `run`; default what lies beside the model")
      ->type_name("[NAME=]FILE");
  verify
      .add_option("--expect", verifyArguments.expected,
                  "An output's expected values; default the data set's, or else the float interpreter's")
      ->type_name("[NAME=]FILE");
  verify
      .add_option("--labels", verifyArguments.labels, "Each sample's true class, for accuracy and a confusion matrix")
      ->type_name("FILE");
  addClasses(verify, verifyArguments.classes);
  verify.add_flag("--layers", verifyArguments.layers,
                  "Compare every node's output with float, and name the first layer that drifts");
  addNumber(verify, "--atol", verifyArguments.absoluteTolerance, "Allow this absolute error");
  addNumber(verify, "--rtol", verifyArguments.relativeTolerance, "Allow this error, relative to each expected value");
  addTargetOptions(verify, verifyArguments.target);

  ProfileArguments profileArguments;
  CLI::App& profile = addCommand("profile", "Measure what each node costs, in QEMU or on a board",
                                 [&] { return profileCommand(model, profileArguments); });
  addModelOptions(profile, model, "The .onnx file, or its folder");
  profile
      .add_option("-i,--input", profileArguments.inputs,
                  "As for `run`; default the test data beside the model, or else made-up values")
      ->type_name("[NAME=]FILE");
  profile
      .add_option("--html", profileArguments.html,
                  "Also write a page with the graph, the costs, the arena and the errors")
      ->type_name("FILE");
  addTargetOptions(profile, profileArguments.target);

  FlashArguments flashArguments;
  CLI::App& flash =
      addCommand("flash", "Write a model's firmware to a board", [&] { return flashCommand(model, flashArguments); });
  addModelOptions(flash, model, "The .onnx file, or an ELF from `compile`");
  flash.get_option("--board")->description("Needed for a model; `onnx2rv boards` lists them");
  flash
      .add_option("--via", flashArguments.via, "One of the board's tools, drive[:FOLDER], gdb:HOST:PORT or gdb:SOCKET")
      ->type_name("WAY");
  addPort(flash, flashArguments.port);
  flash.add_flag("--dry-run", flashArguments.dryRun, "Print the command, and flash nothing");
  addSelfTest(flash, flashArguments.selfTest);

  addCommand("boards", "List the boards", [&] { return boardsCommand(model.json); });
  addCommand("ops", "List the supported operators", [&] { return opsCommand(model.json); });

  addExamples(app);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& done) {
    return app.exit(done);
  } catch (const CLI::ParseError& error) {
    throw UsageError(explainUsage(app, error));
  }
  if (app.get_subcommands().empty()) throw UsageError("name a command\n\n" + app.help());
  return actions.at(app.get_subcommands()[0])();
}

}  // namespace

int runCommandLine(int argc, const char* const* argv) {
  const auto report = [&](const std::string& message, int exitStatus, Json details = Json::object()) {
    printMessage("error", Colour::Red, message);
    details["error"] = message;
    if (std::find(argv, argv + argc, std::string_view("--json")) != argv + argc) printJson(details);
    return exitStatus;
  };
  try {
    return parseAndRun(argc, argv);
  } catch (const UsageError& error) {
    return report(error.what(), kWrongUsage);
  } catch (const RunFailed& error) {
    return report(error.what(), kFailure, {{"status", error.status()}});
  } catch (const UserError& error) {
    return report(error.what(), kFailure);
  } catch (const std::system_error& error) {
    return report(error.what(), kFailure);
  } catch (const std::bad_alloc&) {
    return report("out of memory; is a shape larger than you meant?", kFailure);
  } catch (const std::exception& error) {
    return report(
        fmt::format("internal error, which is a bug in onnx2rv; please report it with the model: {}", error.what()),
        kFailure, {{"internal", true}});
  }
}

}  // namespace onnx2rv::driver
