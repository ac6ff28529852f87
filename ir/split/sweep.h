// An instruction seen as it runs along one axis of its result, such as time. The axis may lie anywhere in a tensor's
// shape, so a part's operands are not views, but windows that a policy supplies.
#pragma once

#include "ir/split/splitter.h"

namespace onnx2rv::ir {

/// An axis of a tensor whose elements are seen in the shape [outer, length, inner].
struct FlatAxis {
  int64_t outer;
  int64_t length;
  int64_t inner;

  static FlatAxis of(const Dims& dims, size_t axis);
  /// Returns the shape of this many positions.
  Dims dimsOf(int64_t positions) const { return {outer, positions, inner}; }
  bool operator==(const FlatAxis&) const = default;
};
using FlatAxes = std::unordered_map<Value, FlatAxis>;

/// Holds some positions of a tensor, from `first` on. Its value has their shape.
struct Window {
  Value value;
  Expr first;
};

/// Returns an instruction that copies positions of a window into a tensor of their own.
Instruction copyOfPositions(const Window& window, const Expr& first, int64_t count, std::vector<Origin> origins);
/// Returns the nest that stores a formula of [outer, position, inner] to a range of a tensor with that axis.
Nest nestOverPositions(const FlatAxis& axis, const Expr& first, int64_t count,
                       const std::function<Expr(const Indices&)>& formula);

class Sweep {
 public:
  /// What a range of the result reads of one operand.
  struct Read {
    Value operand;
    FlatAxis axis;
    Range positions;
  };

  /// Each further position of the result reads `stride` positions further on. `read` is that of position 0.
  struct Pace {
    Read read;
    int64_t stride;
  };

  /// Over these positions the reads keep their paces, of which there is one for each read.
  struct SteadyRun {
    Range positions;
    std::vector<Pace> paces;
  };

  enum class Demand : uint8_t {
    /// The formula may use the position, and read other tensors.
    SteadyReads,
    /// The same windows give the same result at every position.
    ShiftInvariance,
  };

  /// The first finds the axis of the result that follows those of the `swept` operands. Both return nothing where the
  /// instruction cannot be cut along it.
  static std::optional<Sweep> following(const Instruction& instruction, const FlatAxes& swept);
  static std::optional<Sweep> along(const Instruction& instruction, const FlatAxis& axis, const FlatAxes& swept);

  const Instruction& instruction() const { return instruction_; }
  const FlatAxis& axis() const { return axis_; }
  /// A contraction's windows must hold just what it reads. A nest's may hold more.
  bool needsExactWindows() const { return std::holds_alternative<Contraction>(instruction_.operation); }

  std::vector<Read> readsOf(Range positions) const;
  std::optional<SteadyRun> steadyRun(Demand demand) const;
  /// Returns the instruction that makes these positions, with a window for each of their reads. Inside a steady run,
  /// they may be moved on by a `shift` that only the run knows.
  Instruction partAt(Range positions, std::span<const Window> windows, const Expr& shift = 0) const;

 private:
  /// A nest, with its store and its loads of swept operands as indices of [outer, position, inner].
  struct Piece {
    Nest nest;
    /// There is none in a piece that stores to one position.
    Expr variable;
    Range stored;
    Indices store;
    std::vector<std::pair<Expr, Indices>> loads;
  };

  /// The axis of a contraction's input and result along which it is cut.
  struct LayerCut {
    Axis axis;
    WindowAxis window;
    /// One position of that axis has this many of the input's own.
    int64_t scale;
    /// Whether the rows of a pointwise layer are counted anew, across its images and columns.
    bool regroups = false;
  };

  Sweep(Instruction instruction, const FlatAxis& axis, FlatAxes swept)
      : instruction_(std::move(instruction)), axis_(axis), swept_(std::move(swept)) {}

  static std::optional<Sweep> ofContraction(const Instruction& instruction, const FlatAxes& swept);
  std::optional<Piece> pieceOf(const Nest& nest) const;
  /// Binds the piece's variable to a new one over these positions, which it returns.
  static Expr bind(const Piece& piece, Range positions, const Expr& shift, Rewriter& rewriter);
  std::optional<std::vector<Pace>> pacesOf(const Piece& piece, Range positions, Demand demand) const;
  Range steadyAround(const Piece& piece, int64_t middle, Demand demand) const;
  Instruction partOfContraction(Range positions, std::span<const Window> windows) const;

  Instruction instruction_;
  FlatAxis axis_;
  FlatAxes swept_;
  std::vector<Piece> pieces_;
  LayerCut cut_{};
};

}  // namespace onnx2rv::ir
