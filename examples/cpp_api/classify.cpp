// Compiles a classifier to classifier.elf, runs that, and prints the best class and its score for each sample in a
// file of raw floats.
//
//   cmake -B build && cmake --build build
//   build/classify model.onnx images.raw --march rv32imac
#include <algorithm>
#include <fstream>
#include <iostream>
#include <onnx2rv.hpp>

int main(int argc, char** argv) {
  std::ifstream samples(argc >= 3 ? argv[2] : "", std::ios::binary);
  if (!samples) {
    std::cerr << "usage: classify MODEL SAMPLES [OPTION...], with onnx2rv " << onnx2rv::version() << '\n';
    return ONNX2RV_USAGE_ERROR;
  }
  try {
    const onnx2rv::Report compiled = onnx2rv::compile(argv[1], "classifier.elf", {argv + 3, argv + argc});
    for (const std::string& note : compiled.notes) std::cerr << "note: " << note << '\n';

    onnx2rv::Runner runner("classifier.elf");
    const onnx2rv::Tensor input = runner.inputs().at(0);
    size_t count = 1;
    for (const int64_t extent : input.shape) count *= extent;
    std::vector<float> sample(count);
    while (samples.read(reinterpret_cast<char*>(sample.data()), count * sizeof(float))) {
      runner.setInput(input.name, input.shape, sample);
      for (const std::string& warning : runner.run().warnings) std::cerr << "warning: " << warning << '\n';
      const std::vector<float> scores = runner.outputs().at(0).values<float>();
      const auto best = std::max_element(scores.begin(), scores.end());
      std::cout << best - scores.begin() << ' ' << *best << '\n';
    }
  } catch (const onnx2rv::Error& error) {
    std::cerr << "error: " << error.what() << '\n';
    return error.status();
  }
}
