// The work of `inspect`.
#pragma once

#include "driver/commands/model_files.h"
#include "driver/inspection/inspection.h"

namespace onnx2rv::driver {

class Inspector {
 public:
  /// Reads the model and surveys it. Both arguments must outlive this.
  Inspector(const ModelArguments& model, const InspectArguments& arguments);

  const std::filesystem::path& path() const { return path_; }
  const Inspection& inspection() const { return inspection_; }
  /// Adds the table of boards to the inspection, if it is wanted. That takes most of the time.
  void tryBoards();

  /// Whether a drawing is wanted in place of the report.
  bool draws() const { return !format_.empty(); }
  /// Returns the drawing, or writes it to its file and returns nothing.
  std::string draw() const;

  /// Does all that the arguments ask for, and returns what --json prints.
  std::string json();

 private:
  std::string drawing() const;

  const ModelArguments& model_;
  const InspectArguments& arguments_;
  std::string format_;
  std::filesystem::path path_;
  frontend::Model source_;
  CompileOptions options_;
  Inspection inspection_;
  /// This is the model after the passes, if it has no blockers.
  std::optional<frontend::ImportedModel> optimized_;
};

}  // namespace onnx2rv::driver
