// Reads the program's arguments. Only this folder knows CLI11.
#pragma once

#include <variant>

#include "driver/commands/arguments.h"

namespace onnx2rv::driver {

struct ListBoards {};
struct ListOperators {};

struct DoctorArguments {
  std::string toolPrefix;
};

/// Something that the parser has written by itself: help, the version, the manual page or a completion script.
struct Text {
  std::string contents;
  bool isHelp = false;
};

struct Invocation {
  ModelArguments model;
  std::variant<Text, InspectArguments, CompileArguments, RunArguments, VerifyArguments, ProfileArguments,
               FlashArguments, OptArguments, ListBoards, ListOperators, DoctorArguments>
      command;
};

/// Throws a UsageError for arguments that make no sense.
Invocation parseCommandLine(int argc, const char* const* argv);

}  // namespace onnx2rv::driver
