// A .pb file of one tensor. What is read must survive being written and read again.
#include "frontend/onnx/tensor_proto.h"
#include "tests/fuzz/fuzz.h"

namespace onnx2rv::fuzz {

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {  // NOLINT(readability-identifier-naming)
  return feed(data, size, [](std::string_view bytes) {
    const ir::TypedTensor tensor = frontend::parseTensorProto(std::string(bytes), "no such folder").typed();
    const ir::TypedTensor again = frontend::parseTensorProto(frontend::serializeTensorProto("", tensor), "").typed();
    ensure(again.type == tensor.type && again.values.dims() == tensor.values.dims(), "the tensor changed");
  });
}

}  // namespace onnx2rv::fuzz
