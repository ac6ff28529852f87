#include "driver/commands/failure.h"

#include "driver/commands/model_files.h"
#include "frontend/compose/node.h"

namespace onnx2rv::driver {

Failure currentFailure() {
  using Kind = Failure::Kind;
  const auto failure = [](Kind kind, const std::string& message, Json details = Json::object()) {
    details["error"] = message;
    return Failure{kind, message, jsonText(details)};
  };
  try {
    throw;
  } catch (const UsageError& error) {
    return failure(Kind::Usage, error.what());
  } catch (const RunFailed& error) {
    return failure(Kind::Run, error.what(), {{"status", error.status()}});
  } catch (const frontend::NeedsConstants& error) {
    return failure(Kind::User, error.what(), {{"needs_constants", error.inputs()}});
  } catch (const UserError& error) {
    return failure(Kind::User, error.what());
  } catch (const std::system_error& error) {
    return failure(Kind::User, error.what());
  } catch (const std::bad_alloc&) {
    return failure(Kind::User, "out of memory; is a shape larger than you meant?");
  } catch (const std::exception& error) {
    return failure(
        Kind::Internal,
        fmt::format("internal error, which is a bug in onnx2rv; please report it with the model: {}", error.what()),
        {{"internal", true}});
  }
}

}  // namespace onnx2rv::driver
