// The arithmetic of one contraction. The generators decide which products to form, and in what order; they ask this
// how to form them. It packs the layer's constants too, since only it knows how they are read.
#pragma once

#include <memory>
#include <span>
#include <utility>

#include "backend/module.h"
#include "ir/error.h"
#include "ir/function.h"

namespace onnx2rv::backend {

/// A contraction kernel's arguments.
struct ContractionPointers {
  Reg output;
  Reg input;
  Reg weights;
  /// The layer's header, and then each output channel's own parameters.
  Reg parameters;
  Reg residual{};
  Reg scratch{};
  /// No pointers, but the numbers of these where only the run knows them.
  Reg terms{};
  Reg outputs{};

  /// In new registers, for an inner loop to move.
  ContractionPointers copied(MachineBuilder& code) const {
    ContractionPointers copy = *this;
    for (Reg* pointer : {&copy.output, &copy.input, &copy.weights, &copy.parameters, &copy.residual}) {
      if (*pointer) *pointer = code.copy(*pointer);
    }
    return copy;
  }

  void advanceOutputs(MachineBuilder& code, int64_t bytes) const {
    code.advance(output, bytes);
    if (residual) code.advance(residual, bytes);
  }
};

/// Room for a layer's weights, which are appended in the order in which its kernel reads them.
class PackedWeights {
 public:
  explicit PackedWeights(int64_t size) : bytes_(ir::zeroedBytes(size)) {}

  template <class Plain>
  void append(Plain weight) {
    if (bytes_.size() - filled_ < sizeof weight) bug("more weights are packed than there is room for");
    ir::writeNative(bytes_.data() + std::exchange(filled_, filled_ + sizeof weight), 0, weight);
  }

  Bytes finish() && {
    ensure(filled_ == bytes_.size(), "some weights are not packed");
    return std::move(bytes_);
  }

 private:
  Bytes bytes_;
  size_t filled_ = 0;
};

/// At vector width the sums are vectors. An input, a weight or a channel's parameter is a scalar or a vector, as its
/// address says.
enum class Width : uint8_t { Scalar, Vector };

class Arithmetic {
 public:
  /// What the generators lay out memory by, and choose tiles by. Costs are in instructions.
  struct Traits {
    Bank bank;
    int inputBytes;
    int stagedBytes;
    int weightBytes;
    /// Of a residual too.
    int outputBytes;
    int headerBytes;
    int channelBytes;
    /// Registers of its bank that it needs beside the sums and the factors; at vector width, groups like a sum's.
    int temporaries;
    double productCost;
    /// Beyond the load itself.
    double inputCost;
    double weightCost;
    /// From a finished sum to a stored output.
    double outputCost;
    Width width = Width::Scalar;
    /// Of the lanes of a sum, and of a factor that is ready to be multiplied.
    int sumBytes = 4;
    int factorBytes = 4;
    /// Whether it looks at all of its operands, so that no part of them may hold garbage.
    bool scansOperands = false;
  };

  virtual ~Arithmetic() = default;
  virtual Traits traits() const = 0;

  virtual Bytes packParameters() const = 0;
  /// Appends the constant weight with this flat index. See `multiplyAdd` for `odd`.
  virtual void packWeight(PackedWeights& packed, int64_t index, bool odd) const = 0;

  /// Once for the kernel, before and after everything else.
  virtual void begin(MachineBuilder& /*code*/, const ContractionPointers& /*pointers*/) {}
  virtual void end(MachineBuilder& /*code*/) {}
  /// Called as a stretch of code that reads inputs, or finishes sums, begins: a chance to fetch what it will use.
  virtual void beginInputs(MachineBuilder& /*code*/) {}
  virtual void beginOutputs(MachineBuilder& /*code*/) {}

  /// An input, ready to be multiplied. It may be stored, in `stagedBytes`, and loaded again with `loadStaged`.
  virtual Reg loadInput(MachineBuilder& code, const Address& address) { return loadStaged(code, address); }
  virtual Reg loadStaged(MachineBuilder& code, const Address& address) {
    return code.load(loadOpcode(traits().bank, traits().stagedBytes), address);
  }
  /// Stands for the zeros around an image.
  virtual Reg padding(MachineBuilder& /*code*/) { return kZero; }
  virtual Reg loadWeight(MachineBuilder& code, const Address& address, bool /*odd*/) {
    return code.load(loadOpcode(traits().bank, traits().weightBytes), address);
  }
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

  /// The same arithmetic for Winograd's form, or nothing if it could not keep its promises there. A sum or difference
  /// of four of its inputs can still be staged. Ask only where the weights are one constant set.
  virtual std::unique_ptr<Arithmetic> forWinograd() const { return nullptr; }
  /// For that form: appends a transformed weight, and takes whatever scale it gave the weights off a whole sum.
  virtual void packTransformed(PackedWeights& /*packed*/, double /*weight*/, bool /*odd*/) const {
    bug("no Winograd form");
  }
  virtual void unscale(MachineBuilder& /*code*/, Reg /*sum*/) {}

  /// Where sums are exact integers: the bits, with the sign, that any sum of products needs before its start is added.
  virtual std::optional<int> sumBits() const { return std::nullopt; }
};

/// Appends a value's bytes.
template <class Plain>
void append(Bytes& bytes, Plain value) {
  const auto view = std::as_bytes(std::span(&value, 1));
  bytes.insert(bytes.end(), view.begin(), view.end());
}

}  // namespace onnx2rv::backend
