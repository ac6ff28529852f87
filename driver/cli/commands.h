// The commands as a person meets them. Each prints what the library has found, and returns the exit status.
#pragma once

#include "driver/commands/model_files.h"
#include "driver/options/command_line.h"

namespace onnx2rv::driver {

int execute(const ModelArguments& model, const InspectArguments& arguments);
int execute(const ModelArguments& model, const CompileArguments& arguments);
int execute(const ModelArguments& model, const RunArguments& arguments);
int execute(const ModelArguments& model, const VerifyArguments& arguments);
int execute(const ModelArguments& model, const ProfileArguments& arguments);
int execute(const ModelArguments& model, const FlashArguments& arguments);
int execute(const ModelArguments& model, const OptArguments& arguments);
int execute(const ModelArguments& model, const ListBoards& arguments);
int execute(const ModelArguments& model, const ListOperators& arguments);
int execute(const ModelArguments& model, const DoctorArguments& arguments);
int execute(const ModelArguments& model, const Text& text);

void printJson(const Json& json);
/// Warnings go to standard error.
void printWarnings(const RunResult& result);

}  // namespace onnx2rv::driver
