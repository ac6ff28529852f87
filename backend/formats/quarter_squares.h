// Products of bytes without a multiplier: a * w = floor((a + w)^2 / 4) - floor((a - w)^2 / 4). The two fractions are
// equal, so it is exact, and it takes two loads from a table.
#pragma once

#include <memory>

#include "backend/formats/weight_codecs.h"
#include "backend/machine/module.h"

namespace onnx2rv::backend {

class QuarterSquares {
 public:
  /// Returns nothing if a sum of an input and a weight may be as large as `reach`, and its square would not fit.
  static std::optional<QuarterSquares> reaching(int64_t reach);

  int64_t tableBytes() const { return 2 * (2 * reach_ + 1); }
  /// Returns the same weights as distances in the table.
  static std::shared_ptr<WeightCodec> asDistances(std::shared_ptr<WeightCodec> weights);

  void begin(MachineBuilder& code, Module& module);
  /// Returns an input as a place in the table.
  Reg placeOf(MachineBuilder& code, Reg input) const;
  void multiplyAdd(MachineBuilder& code, Reg sum, Reg from, Reg place, Reg distance) const;

  static Work workOfPlace() { return Work::of(InstructionClass::Alu, 2); }
  static Work workOfMultiplyAdd() {
    return Work::of(InstructionClass::Alu, 4) + Work::of(InstructionClass::NarrowLoad, 2);
  }

 private:
  explicit QuarterSquares(int64_t reach) : reach_(reach) {}

  /// The table runs from -reach to reach.
  int64_t reach_;
  Reg table_;
};

}  // namespace onnx2rv::backend
