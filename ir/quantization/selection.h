// Which tensors become integers, and which instructions read them so.
#pragma once

#include "ir/quantization/dataflow.h"

namespace onnx2rv::ir {

struct Selection {
  /// These are the results of the layers and the nests that compute on integers.
  ValueSet ofIntegers;
  /// These become integers, because one of those reads them or because they are handed over.
  ValueSet rounded;
  /// These are integers from the start: the results of such instructions, and inputs that arrive so.
  ValueSet bornAsIntegers;
  /// A layer gives these to float code, such as a recurrent cell's gates. Its kernel scales them far more cheaply than
  /// that code could scale its sums.
  ValueSet handedOver;
  /// These are the first to be rounded on the way from an input that arrives as floats.
  ValueSet atEntrance;

  bool readsRounded(const Instruction& instruction, const Value& operand) const;
};

/// A layer computes on integers if `hasIntegerWeights` holds for it, and `mayRound` for its input.
Selection selectIntegers(const Dataflow& dataflow, const LayerFilter& hasIntegerWeights,
                         const std::function<bool(const Value&)>& mayRound);

}  // namespace onnx2rv::ir
