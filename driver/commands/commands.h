// The commands, apart from the parsing of their arguments. Each returns the exit status.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "driver/pipeline.h"
#include "driver/running/target.h"
#include "ir/error.h"

namespace onnx2rv::driver {

/// Arguments that make no sense, whatever the files hold: exit status 2.
class UsageError : public UserError {
 public:
  using UserError::UserError;
};

/// What every command that compiles takes.
struct ModelArguments {
  std::filesystem::path path;
  CompileOptions options;
  /// NAME=FILE, read once the model is known, because a name may hold a "=" too.
  std::vector<std::string> constants;
  /// [NAME=]FILE, likewise.
  std::vector<std::string> calibration;
  /// Whether --board was given, and whether any other option of compiling was.
  bool hasBoard = false;
  bool hasOptions = false;
  bool json = false;
};

struct CompileArguments {
  std::filesystem::path output;
  /// Empty to let the output's extension decide.
  std::string emit;
  std::string selfTest;
};

struct FlashArguments {
  std::string via;
  std::string port;
  std::string selfTest;
  bool dryRun = false;
};

struct RunArguments {
  /// [NAME=]FILE
  std::vector<std::string> inputs;
  std::filesystem::path outputFolder;
  std::string outputFormat = "npy";
  bool trace = false;
  std::filesystem::path dumpFolder;
  /// How many of the best classes to print, and the file of their names.
  int64_t top = 0;
  std::filesystem::path classes;
  TargetOptions target;
};

struct VerifyArguments {
  /// Both [NAME=]FILE.
  std::vector<std::string> inputs;
  std::vector<std::string> expected;
  std::filesystem::path labels;
  std::filesystem::path classes;
  bool layers = false;
  std::optional<double> absoluteTolerance;
  std::optional<double> relativeTolerance;
  TargetOptions target;
};

struct ProfileArguments {
  /// [NAME=]FILE
  std::vector<std::string> inputs;
  std::filesystem::path html;
  TargetOptions target;
};

struct InspectArguments {
  /// The format of a drawing; empty for the report.
  std::string graph;
  std::filesystem::path output;
  bool skipBoards = false;
};

int inspectCommand(const ModelArguments& model, const InspectArguments& arguments);
int compileCommand(const ModelArguments& model, const CompileArguments& arguments);
int runCommand(const ModelArguments& model, const RunArguments& arguments);
int verifyCommand(const ModelArguments& model, const VerifyArguments& arguments);
int profileCommand(const ModelArguments& model, const ProfileArguments& arguments);
int flashCommand(const ModelArguments& model, const FlashArguments& arguments);
int boardsCommand(bool json);
int opsCommand(bool json);
int doctorCommand(const std::string& toolPrefix, bool json);

/// The same work, for a program: these return what --json prints.
std::string inspectAsJson(const ModelArguments& model, const InspectArguments& arguments);
std::string compileAsJson(const ModelArguments& model, const CompileArguments& arguments);

}  // namespace onnx2rv::driver
