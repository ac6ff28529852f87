// The arithmetic of one contraction. The generators decide which products to form, and in what order; they ask this
// how to form them. It packs the layer's parameters too, and names the codec of its weights.
#pragma once

#include <memory>
#include <span>
#include <utility>

#include "backend/formats/weight_codecs.h"
#include "backend/machine/module.h"
#include "ir/function.h"
#include "support/error.h"

namespace onnx2rv::backend {

/// Where the scales and the zero points of scaled weights have got to. Either may be absent.
struct ScalePointers {
  Reg scales{};
  Reg zeroPoints{};

  ScalePointers copied(MachineBuilder& code) const {
    return {scales ? code.copy(scales) : scales, zeroPoints ? code.copy(zeroPoints) : zeroPoints};
  }

  void advance(MachineBuilder& code, int64_t entries) const {
    if (scales) code.advance(scales, 4 * entries);
    if (zeroPoints) code.advance(zeroPoints, entries);
  }
};

/// A contraction kernel's arguments.
struct ContractionPointers {
  Reg output;
  Reg input;
  Reg weights;
  /// The layer's header, and then each output channel's own parameters.
  Reg parameters;
  Reg residual{};
  Reg scratch{};
  /// These are not pointers, but the sizes that only the run knows.
  Reg reductionSize{};
  Reg outputs{};
  ScalePointers blocks{};

  /// Returns copies in new registers, for an inner loop to move.
  ContractionPointers copied(MachineBuilder& code) const {
    ContractionPointers copy = *this;
    for (Reg* pointer : {&copy.output, &copy.input, &copy.weights, &copy.parameters, &copy.residual}) {
      if (*pointer) *pointer = code.copy(*pointer);
    }
    copy.blocks = blocks.copied(code);
    return copy;
  }

  void advanceOutputs(MachineBuilder& code, int64_t bytes) const {
    code.advance(output, bytes);
    if (residual) code.advance(residual, bytes);
  }
};

class Arithmetic {
 public:
  /// The generators lay out memory by these, and count their work by them.
  struct Traits {
    Bank bank;
    int inputBytes;
    int panelBytes;
    /// The size of an output, and of a residual too.
    int outputBytes;
    int headerBytes;
    int channelBytes;
    /// Registers of its bank that it needs beside the sums and the factors; at vector width, groups like a sum's.
    int temporaries;
    Work product;
    /// This is what an input takes beyond its load. Where it is nothing, inputs can be copied as they are.
    Work input;
    /// This is what it takes from a finished sum to a stored output.
    Work output;
    Width width = Width::Scalar;
    /// These are the sizes of the lanes of a sum, and of a factor that is ready to be multiplied.
    int sumBytes = 4;
    int factorBytes = 4;
    /// Whether it looks at all of its operands, so that no part of them may hold garbage.
    bool scansOperands = false;
    /// This is what `factorOf` takes.
    Work factor{};
    /// This is the size of a table in which it looks products up.
    int64_t tableBytes = 0;
  };

  virtual ~Arithmetic() = default;
  virtual Traits traits() const = 0;

  virtual Bytes packParameters() const = 0;
  virtual WeightCodec& weights() const = 0;

  /// These run once for the kernel, before and after everything else.
  virtual void begin(MachineBuilder& /*code*/, const ContractionPointers& /*pointers*/) {}
  virtual void end(MachineBuilder& /*code*/) {}
  /// Called as a stretch of code that reads inputs, or finishes sums, begins: a chance to fetch what it will use.
  virtual void beginInputs(MachineBuilder& /*code*/) {}
  virtual void beginOutputs(MachineBuilder& /*code*/) {}

  /// An input, ready to be multiplied. It may be stored, in `panelBytes`, and loaded again with `loadFromPanel`.
  virtual Reg loadInput(MachineBuilder& code, const Address& address) { return loadFromPanel(code, address); }
  virtual Reg loadFromPanel(MachineBuilder& code, const Address& address) {
    return code.load(loadOpcode(traits().bank, traits().panelBytes), address);
  }
  /// Returns a loaded input in the form in which `multiplyAdd` takes it.
  virtual Reg factorOf(MachineBuilder& /*code*/, Reg input) { return input; }
  /// Stands for the zeros around an image.
  virtual Reg padding(MachineBuilder& /*code*/) { return kZero; }
  /// What the sums of a channel start from.
  virtual Reg loadStart(MachineBuilder& code, const Address& channel) = 0;
  /// sum = from + input * weight. About every other term of a sum is `odd`, the same ones as when they were packed.
  virtual void multiplyAdd(MachineBuilder& code, Reg sum, Reg from, Reg input, Reg weight, bool odd) = 0;

  /// These three turn sums into outputs, in place and in this order. The sums of a `rescale` are of one channel.
  virtual void rescale(MachineBuilder& /*code*/, std::span<const Reg> /*sums*/, const Address& /*channel*/) {}
  virtual void addResidual(MachineBuilder& code, Reg sum, const Address& residual) = 0;
  virtual void clamp(MachineBuilder& code, std::span<const Reg> sums) = 0;
  /// Halves the lanes of a clamped vector, on its way to the size of an output.
  virtual Reg narrow(MachineBuilder& code, Reg sum) { return code.op(Opcode::Vnsrl, sum, 0); }

  /// Returns the same arithmetic for Winograd's form, or nothing if it could not keep its promises there. A sum or
  /// difference of four of its inputs still fits a panel. Ask only where the weights are one constant set.
  virtual std::unique_ptr<Arithmetic> forWinograd() const { return nullptr; }
  /// In Winograd's form, this takes off a whole sum whatever factor the codec gave the weights.
  virtual void unscale(MachineBuilder& /*code*/, Reg /*sum*/) {}

  /// Returns the same arithmetic with this taken off each integer input as it is loaded, or nothing if that is so
  /// already. Ask only where the weights are one constant set.
  virtual std::unique_ptr<Arithmetic> centredOn(int64_t /*input*/) const { return nullptr; }
  /// Returns the same arithmetic with its products looked up in a table, or nothing if that cannot be done or cannot
  /// pay.
  virtual std::unique_ptr<Arithmetic> withTable() const { return nullptr; }

  /// Returns the bits, with the sign, that any sum of products needs before its start is added, if sums are exact
  /// integers.
  virtual std::optional<int> sumBits() const { return std::nullopt; }
};

/// Appends a value's bytes.
template <class Plain>
void append(Bytes& bytes, Plain value) {
  const auto view = std::as_bytes(std::span(&value, 1));
  bytes.insert(bytes.end(), view.begin(), view.end());
}

}  // namespace onnx2rv::backend
