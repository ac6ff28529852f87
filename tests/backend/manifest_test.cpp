#include "backend/link/manifest.h"

#include "tests/support/checks.h"

namespace onnx2rv::tests {
namespace {

using namespace backend;
using ir::ElementType;

/// What version 1 wrote, which every later one must still read.
constexpr std::string_view kFirstFormat = R"({
  "format_version": 1, "name": "net", "board": "qemu-virt", "march": "rv32imac", "mabi": "ilp32", "precision": "q16",
  "macs": 5000000000, "arena_bytes": 64, "stack_bytes": 16, "code_bytes": 300, "weight_bytes": 40,
  "inputs": [{"name": "a \"b\"", "shape": [2, 3], "type": "q16.16", "offset": 8, "bytes": 24, "onnx_type": "float16",
              "state_output": 0}],
  "outputs": [{"name": "y", "shape": [1, 3], "type": "int64", "offset": 32, "bytes": 24, "onnx_type": "int64",
               "length_offsets": [null, 56]}]
})";

std::string changed(std::string_view from, std::string_view to) {
  std::string text(kFirstFormat);
  return text.replace(text.find(from), from.size(), to);
}

TEST(Manifest, SurvivesWritingAndReading) {
  const Manifest manifest = parseManifest(toJson(parseManifest(std::string(kFirstFormat))));
  EXPECT_EQ((std::vector{manifest.name, manifest.board, manifest.march, manifest.mabi, manifest.precision}),
            (std::vector<std::string>{"net", "qemu-virt", "rv32imac", "ilp32", "q16"}));
  EXPECT_EQ((std::vector{manifest.macs, manifest.arenaBytes, manifest.stackBytes, manifest.codeBytes.value(),
                         manifest.weightBytes}),
            (std::vector<int64_t>{5'000'000'000, 64, 16, 300, 40}));
  const TensorDescription& input = manifest.inputs.at(0);
  EXPECT_EQ(input.name, "a \"b\"");
  EXPECT_EQ(input.shape, (ir::Dims{2, 3}));
  EXPECT_EQ(input.onnxType, "float16");
  EXPECT_TRUE(input.isFixedPoint() && input.storage() == ElementType::Int32);
  EXPECT_EQ(input.offset, 8);
  EXPECT_EQ(input.stateOutput, 0);
  const TensorDescription& output = manifest.outputs.at(0);
  EXPECT_TRUE(!output.isFixedPoint() && output.storage() == ElementType::Int64 && !output.stateOutput);
  EXPECT_EQ(output.lengthOffsets, (std::vector<std::optional<int64_t>>{std::nullopt, 56}));
}

TEST(Manifest, IgnoresFieldsThatCameLater) {
  EXPECT_EQ(parseManifest(changed("\"name\"", "\"later\": [1], \"name\"")).name, "net");
}

TEST(Manifest, RefusesWhatItCannotTrust) {
  const auto refuses = [](std::string_view words, const std::string& text) {
    return failsWith(words, [&] { parseManifest(text); });
  };
  EXPECT_TRUE(refuses("upgrade onnx2rv", changed("version\": 1", "version\": 1000")));
  EXPECT_TRUE(refuses("unknown type q8.8", changed("q16.16", "q8.8")));
  EXPECT_TRUE(refuses("does not match its shape", changed("[2, 3]", "[2, 4]")));
  EXPECT_TRUE(refuses("damaged", changed("\"march\"", "\"arch\"")));
  EXPECT_TRUE(refuses("damaged", changed("\"offset\": 32", "\"offset\": 41")));
  EXPECT_TRUE(refuses("damaged", changed("null, 56", "null, -4")));
  EXPECT_TRUE(refuses("damaged", changed("\"state_output\": 0", "\"state_output\": 1")));
  EXPECT_TRUE(refuses("damaged", changed("5000000000", "5e300")));
  EXPECT_TRUE(refuses("damaged", changed("null", std::string(100'000, '[') + std::string(100'000, ']'))));
  EXPECT_TRUE(refuses("damaged", std::string(kFirstFormat.substr(0, 100))));
}

}  // namespace
}  // namespace onnx2rv::tests
