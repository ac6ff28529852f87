#include "backend/formats/fixed/block_nests.h"

#include <algorithm>

#include "ir/linear.h"
#include "support/algorithms.h"

namespace onnx2rv::backend::fixed {
namespace {

using namespace ir;
using enum ElementType;

/// A tensor that has lost more bits than this, as the sums of a deep residual network do, has its exponents found anew.
constexpr int kMostStoredSlack = 6;

/// One nest of a result that may become a block tensor.
struct Piece {
  std::vector<Expr> axes;
  /// These are the axes along which its operands pass from block to block.
  std::vector<Expr> blockAxes;
  Expr address;
  Scaled value;

  bool isZero() const { return value.mantissa.isLiteral(0); }
};

/// Moves the axes of the blocks outwards if the elements are shifted, so that the amounts are worked out once for each.
Nest withBlocksOutside(Nest nest, const std::function<bool(const Expr&)>& isBlockAxis) {
  const auto isVariableShift = [](const Expr& node) {
    return (node.op() == Op::ShiftLeft || node.op() == Op::ShiftRight) && !node.operand(1).isLiteral();
  };
  const auto hasOwnTripCount = [](const Expr& axis) { return axis.dependsOnlyOn({&axis, 1}); };
  if (nest.ordered || !std::ranges::all_of(nest.axes, hasOwnTripCount) ||
      std::ranges::none_of(nodesOf(nest.value), isVariableShift))
    return nest;
  std::stable_partition(nest.axes.begin(), nest.axes.end(), isBlockAxis);
  return arranged(std::move(nest));
}

/// Returns the layout that the strides of the piece's store suggest.
std::optional<BlockLayout> layoutOf(const Piece& piece, int64_t count) {
  // From the inside out, the strides are those of elements, of channels, of elements again, and of samples.
  std::array<int64_t, 3> starts{count, count, count};
  size_t found = 0;
  const std::vector<Linear::Term> terms = Linear::of(piece.address).terms;
  for (auto term = terms.rbegin(); term != terms.rend() && found < starts.size(); ++term) {
    if (contains(piece.blockAxes, term->factor) == (found != 1)) starts.at(found++) = term->stride;
  }
  const auto [inner, pixel, sample] = starts;
  if (inner <= 0 || pixel % inner != 0 || sample % pixel != 0 || count % sample != 0) return std::nullopt;
  return BlockLayout{count / sample, sample / pixel, pixel / inner, inner};
}

class BlockStore {
 public:
  BlockStore(const std::vector<Piece>& pieces, const BlockLayout& layout) : pieces_(pieces), layout_(layout) {
    for (const Piece& piece : pieces) slack_ = std::max(slack_, piece.value.slack);
  }

  /// Whether each piece has one exponent for each block that it stores to.
  bool isPossible() const {
    return layout_.outer * layout_.inner >= kLeastBlockSize && std::ranges::all_of(pieces_, [&](const Piece& piece) {
             return piece.isZero() ||
                    (layout_.blockOf(piece.address) && piece.value.exponent.dependsOnlyOn(axesOf(piece).first));
           });
  }

  BlockTensor appendTo(Rewriting& rewriting, int64_t count) const {
    const Value exponents(Int32, {layout_.samples, layout_.channels});
    rewriting.append(exponents, exponentNests(exponents));
    Compute mantissas;
    for (const Piece& piece : pieces_) mantissas.nests.push_back(mantissaNest(piece, exponents));
    return {rewriting.append({Int32, {count}}, std::move(mantissas)), layout_,
            [exponents](const Expr& sample, const Expr& channel) {
              return exponents({sample, channel});
            },
            rescans() ? 0 : slack_,
            std::ranges::all_of(pieces_, [](const Piece& piece) { return piece.value.isNonNegative; })};
  }

 private:
  bool rescans() const { return slack_ > kMostStoredSlack; }

  Expr blockIndexOf(const Piece& piece) const {
    const auto [sample, channel] = layout_.blockOf(piece.address).value();
    return flatten({sample, channel}, {layout_.samples, layout_.channels});
  }

  /// Returns the axes from block to block, and those inside one.
  std::pair<std::vector<Expr>, std::vector<Expr>> axesOf(const Piece& piece) const {
    const Expr index = blockIndexOf(piece);
    std::pair<std::vector<Expr>, std::vector<Expr>> axes;
    for (const Expr& axis : piece.axes) (index.dependsOn(axis) ? axes.first : axes.second).push_back(axis);
    return axes;
  }

  /// Where several pieces store to one block, the largest exponent is the block's.
  Compute exponentNests(const Value& exponents) const {
    Compute compute;
    const bool isShared = pieces_.size() > 1;
    if (isShared) {
      const Indices index = variablesFor({exponents.count()});
      compute.nests.push_back({exponents.count() > 1 ? index : Indices(), index[0], literal(Int32, kZeroExponent)});
    }
    for (const Piece& piece : pieces_) {
      if (piece.isZero()) continue;
      const auto [blockAxes, elementAxes] = axesOf(piece);
      const Expr index = blockIndexOf(piece);
      const Expr own = rescans() ? ceilingOf(piece.value, elementAxes) - kMantissaBits : piece.value.exponent;
      compute.nests.push_back({blockAxes, index, isShared ? max(load(exponents, index), own) : own, isShared});
    }
    return compute;
  }

  Nest mantissaNest(const Piece& piece, const Value& exponents) const {
    Nest nest{piece.axes, piece.address, piece.value.mantissa};
    if (piece.isZero()) return nest;
    const Expr index = blockIndexOf(piece);
    if (rescans()) {
      nest.value = shiftedTo(piece.value, load(exponents, index));
    } else if (pieces_.size() > 1) {
      nest.value = alignedTo(piece.value, load(exponents, index));
    }
    return withBlocksOutside(std::move(nest), [&](const Expr& axis) { return index.dependsOn(axis); });
  }

  const std::vector<Piece>& pieces_;
  BlockLayout layout_;
  int slack_ = 0;
};

bool canBePiece(const Nest& nest) {
  return !nest.ordered && Linear::of(nest.address).isAffine() && std::ranges::all_of(nest.axes, [](const Expr& axis) {
    return axis.dependsOnlyOn({&axis, 1});
  });
}

bool appendAsBlocks(Rewriting& rewriting, const std::vector<Piece>& pieces, const Value& result) {
  if (pieces.size() == 1 && !denseAxes({pieces[0].axes, pieces[0].address, {}}, result.count())) return false;
  // The pieces of a long concatenation suggest the same few layouts.
  constexpr size_t kMostTries = 4;
  size_t tries = 0;
  for (const Piece& piece : pieces) {
    if (piece.isZero() || ++tries > kMostTries) continue;
    const std::optional<BlockLayout> layout = layoutOf(piece, result.count());
    if (!layout || !BlockStore(pieces, *layout).isPossible()) continue;
    rewriting.blocks.emplace(result, BlockStore(pieces, *layout).appendTo(rewriting, result.count()));
    return true;
  }
  return false;
}

}  // namespace

std::string_view rewriteCompute(Rewriting& rewriting, const Compute& compute, const Value& result,
                                bool roundsAsFloat32) {
  Compute floats{compute.initial, {}, compute.quantized};
  std::vector<Piece> pieces;
  bool isOnMantissas = true;
  for (const Nest& original : compute.nests) {
    const Nest nest = splitAtBlocks(original, rewriting.blocks);
    BlockFormula formula(nest, rewriting.blocks, rewriting.constants, roundsAsFloat32);
    Nest lowered{{}, formula.plain(nest.address), formula.plain(nest.value), nest.ordered};
    for (const Expr& axis : nest.axes) lowered.axes.push_back(formula.plain(axis));

    const bool isZero = nest.value.type() == Float32 && nest.value.isLiteral(0);
    const std::optional<Scaled> value = isZero ? scaledOf(0.0) : formula.scaled(nest.value);
    std::vector<Expr> blockAxes;
    for (const Expr& axis : formula.blockAxes()) blockAxes.push_back(formula.plain(axis));
    if (value && canBePiece(lowered)) pieces.push_back({lowered.axes, blockAxes, lowered.address, *value});
    isOnMantissas = isOnMantissas && (value || formula.hasIntegerSum());
    floats.nests.push_back(
        withBlocksOutside(std::move(lowered), [&](const Expr& axis) { return contains(blockAxes, axis); }));
  }
  const bool mayBeBlocks =
      !compute.initial && !rewriting.floats.contains(result) && pieces.size() == compute.nests.size();
  if (!mayBeBlocks || !appendAsBlocks(rewriting, pieces, result)) rewriting.append(result, std::move(floats));
  return isOnMantissas ? kInBlocks : kInFloats;
}

}  // namespace onnx2rv::backend::fixed
