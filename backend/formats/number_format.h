// How the IR's floats are held and computed on the target. A new format is one file and one row of formats.def, and
// needs no new kernel.
#pragma once

#include <memory>
#include <span>

#include "backend/formats/arithmetic.h"
#include "backend/machine/module.h"
#include "ir/function.h"
#include "target/goal.h"

namespace onnx2rv::backend {

/// What a format does for the kernels of one function.
class FormatLowering {
 public:
  virtual ~FormatLowering() = default;

  /// Returns the same nest over what memory really holds. It loads from the `stored` forms of the original's tensors.
  virtual ir::Nest lower(const ir::Nest& nest, const ir::Value& result) = 0;
  virtual ir::Value stored(const ir::Value& value) { return value; }
  virtual ir::Value originalOf(const ir::Value& stored) const { return stored; }
  /// Passes on what is known of the elements of `whole` to a value that stands for some of them.
  virtual void notePart(const ir::Value& /*part*/, const ir::Value& /*whole*/) {}

  /// Returns nothing where the format has no register tile for the contraction, which then runs as a plain nest.
  virtual std::unique_ptr<Arithmetic> arithmeticFor(const ir::Contraction& /*contraction*/, const ir::Value& /*result*/,
                                                    Width /*widest*/) {
    return nullptr;
  }
};

/// What `inspect` and `profile` show of an instruction.
struct LayerNote {
  /// This names its arithmetic, as in `fixed`, `f32` or `int8`.
  std::string_view arithmetic;
  /// These are the model's own products that it is credited with.
  int64_t multiplyAccumulates;
};
/// The notes are listed by the results of their instructions.
using LayerNotes = std::unordered_map<ir::Value, LayerNote>;

struct RewrittenFunction {
  ir::Function function;
  LayerNotes notes;
};

struct NumberFormat {
  /// This is what `--precision` takes, and what the manifest says.
  std::string_view name;
  /// These say how the arena holds a float, and what the manifest calls such a tensor. Both are empty for IEEE 754.
  std::optional<ir::Encoding> floats{};
  std::string_view tensorType{};
  std::unique_ptr<FormatLowering> (*start)(Module& module, const ir::Function& function, Goal goal);
  /// A format may turn each instruction into several others first. The ports keep their types and their values.
  RewrittenFunction (*rewrite)(const ir::Function& function) = nullptr;
  /// A format of limited range returns a warning for each way in which the model's constants show that it cannot serve.
  std::vector<std::string> (*findLimits)(const ir::Function& function) = nullptr;

  std::vector<std::string> warningsFor(const ir::Function& function) const {
    return findLimits != nullptr ? findLimits(function) : std::vector<std::string>();
  }
};

#define NUMBER_FORMAT(describe) NumberFormat describe();
#include "backend/formats/formats.def"
#undef NUMBER_FORMAT

std::span<const NumberFormat> allNumberFormats();
/// Returns null if no format has the name.
const NumberFormat* findNumberFormat(std::string_view name);
/// Returns the format that `--precision auto` stands for.
const NumberFormat& defaultFormatFor(const Isa& isa);
const NumberFormat& formatWithoutFpu();

/// Gives every float value in the arena the encoding of the format. From here on, each value knows its own size.
ir::Function assignEncodings(ir::Function function, const NumberFormat& format);

/// Returns the function that the kernels are generated from, with a note for each of its instructions.
RewrittenFunction rewriteFor(const ir::Function& function, const NumberFormat& format);

}  // namespace onnx2rv::backend
