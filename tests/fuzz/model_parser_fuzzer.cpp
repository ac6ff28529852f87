// The own parser against protobuf's: they must accept the same bytes, and make the same model or the same error of
// them.
#include "frontend/onnx/conversion.h"
#include "frontend/onnx/own_parser.h"
#include "frontend/onnx/protobuf_parser.h"
#include "frontend/onnx/size_check.h"
#include "tests/fuzz/fuzz.h"
#include "tests/support/model_dump.h"

namespace onnx2rv::fuzz {
namespace {

std::string meaningOf(frontend::message::Model parsed) {
  if (!parsed.graph) return "no graph";
  try {
    return tests::ModelDump::of(frontend::modelFromMessage(std::move(parsed), "no such folder"));
  } catch (const UserError& error) {
    return error.what();
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {  // NOLINT(readability-identifier-naming)
  return feed(data, size, [&](std::string_view bytes) {
    // In libFuzzer's own buffer, so that reading one byte past its end is seen.
    auto own = frontend::parseMessage<frontend::message::Model>({nullptr, std::as_bytes(std::span(data, size))});
    auto reference = frontend::parseWithProtobuf(bytes);
    ensure(own.has_value() == reference.has_value(), "only one parser accepts the bytes");
    const bool passes = frontend::passesSurvey(bytes);
    if (!reference) return;
    ensure(passes, "the survey refuses what protobuf accepts");
    ensure(meaningOf(std::move(*own)) == meaningOf(std::move(*reference)), "the parsers disagree");
  });
}

}  // namespace onnx2rv::fuzz
