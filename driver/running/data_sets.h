// Test data that lies beside a model: the folders test_data_set_N of ONNX's model zoo, or what an inputs.json lists.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "backend/link/manifest.h"
#include "data/samples.h"
#include "driver/running/comparison.h"
#include "frontend/graph/model.h"

namespace onnx2rv::driver {

struct DataSet {
  std::string name;
  /// The files are in the order of the model's own, unless a file names its tensor. There may be no outputs.
  std::vector<std::filesystem::path> inputs;
  std::vector<std::filesystem::path> outputs;
};

/// `path` itself, or the model of that folder or of that inputs.json.
std::filesystem::path modelIn(const std::filesystem::path& path);
/// The files input_0.pb, input_1.pb, ... and output_0.pb, ... of one folder; or .npy.
DataSet numberedFilesIn(const std::filesystem::path& folder);
/// Sorted.
std::vector<DataSet> dataSetsIn(const std::filesystem::path& folder);

std::vector<data::Feed> readInputs(const DataSet& set, const frontend::Model& model);
/// Returns a tensor for each output of the manifest.
std::vector<ir::TypedTensor> readExpected(const DataSet& set, const frontend::Model& model,
                                          const backend::Manifest& manifest);
/// The default for an output of this build.
Tolerance toleranceFor(const ir::TypedTensor& expected, const backend::TensorDescription& slot,
                       const backend::Manifest& manifest);

}  // namespace onnx2rv::driver
