// Test data that lies beside a model: the folders test_data_set_N of ONNX's model zoo, or what an inputs.json lists.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "driver/data/samples.h"
#include "driver/running/comparison.h"
#include "frontend/model.h"
#include "sim/manifest.h"

namespace onnx2rv::driver {

struct DataSet {
  std::string name;
  /// In the order of the model's own, unless a file names its tensor. There may be no outputs.
  std::vector<std::filesystem::path> inputs;
  std::vector<std::filesystem::path> outputs;
};

/// `path` itself, or the model of that folder or of that inputs.json.
std::filesystem::path modelIn(const std::filesystem::path& path);
/// The files input_0.pb, input_1.pb, ... and output_0.pb, ... of one folder; or .npy.
DataSet numberedFilesIn(const std::filesystem::path& folder);
/// Sorted.
std::vector<DataSet> dataSetsIn(const std::filesystem::path& folder);

std::vector<Feed> readInputs(const DataSet& set, const frontend::Model& model);
/// One for each output of the manifest.
std::vector<frontend::TypedTensor> readExpected(const DataSet& set, const frontend::Model& model,
                                                const sim::Manifest& manifest);
/// The default for an output of this build.
Tolerance toleranceFor(const frontend::TypedTensor& expected, const sim::TensorDescription& slot,
                       const sim::Manifest& manifest);

}  // namespace onnx2rv::driver
