#include "ir/passes/passes.h"
#include "ir/quantization/quantization.h"
#include "ir/verifier.h"

namespace onnx2rv::ir {

Function optimize(Function function) {
  verify(function);
  function = splitWideInstructions(removeDeadCode(std::move(function)));
  for (const auto pass : {
           updateUntransposed,
           foldViews,
           readWeightsUntransposed,
           chooseLayout,
           foldConstants,
           foldBatchNormalization,
           fuseEpilogues,
           quantizeContractions,
           foldConstants,
           fuseNests,
           quantizeNests,
           foldConstants,
       }) {
    function = removeDeadCode(pass(std::move(function)));
  }
  verify(function);
  return function;
}

}  // namespace onnx2rv::ir
