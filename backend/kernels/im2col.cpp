#include "backend/kernels/im2col.h"

#include <algorithm>

#include "backend/kernels/tile_work.h"
#include "support/rounding.h"

namespace onnx2rv::backend {
namespace {

using enum Opcode;

/// A copy of up to this many elements is unrolled; a longer one is a loop over about half as many.
int64_t longestStraightCopy(Goal goal) { return goal.size ? 4 : 32; }

}  // namespace

Strides panelStrides(const Layer& layer, int64_t width) {
  const int64_t bytes = layer.traits.panelBytes;
  return layer.usesVectors() ? Strides{layer.reductionSize * bytes, bytes} : Strides{bytes, width * bytes};
}

Work PixelSource::workOfLoad(const Layer& layer) const {
  const Arithmetic::Traits& traits = layer.traits;
  return usesIm2col ? scalarLoad(traits.panelBytes) : scalarLoad(traits.inputBytes) + traits.input;
}

void forEachFewPixels(MachineBuilder& code, const Layer& layer, const PixelSource& source, ContractionPointers pointers,
                      const std::function<void(int64_t, const ContractionPointers&)>& body) {
  const int64_t pixels = layer.pixelsPerSet();
  const int64_t rest = pixels % source.rows;
  const auto emitWhole = [&] {
    body(source.rows, pointers.copied(code));
    pointers.advanceOutputs(code, source.rows * layer.outputPixelBytes());
  };
  if (!source.usesIm2col) {
    code.sweep(pointers.input, source.rows * layer.inputPixelBytes(), pixels / source.rows, emitWhole);
    if (rest > 0) body(rest, pointers);
    return;
  }

  // The last, narrower panel shares the code that packs, and leaves the loop for tiles of its own.
  Im2colPacker packer(code, layer, pointers.input, source.rows);
  pointers.input = pointers.scratch;
  const Reg remaining = code.constant(pixels);
  const Label lastPanel = code.newLabel();
  code.loop(real(pixels / source.rows), [&] {
    const Reg count = code.constant(source.rows);
    if (rest > 0) code.lowerTo(count, remaining);
    packer.pack(pointers.input, count);
    code.advance(remaining, -source.rows);
    if (rest > 0) code.branch({Blt, remaining}, lastPanel, 0);
    if (pixels >= source.rows) emitWhole();
    return Condition{Bne, remaining};
  });
  code.bind(lastPanel);
  if (rest > 0) body(rest, pointers);
}

Im2colPacker::Im2colPacker(MachineBuilder& code, const Layer& layer, Reg input, int64_t width)
    : code_(code), layer_(layer), width_(width), strides_(panelStrides(layer, width)) {
  const int64_t top = -layer.operation.rows.padding;
  const int64_t left = -layer.operation.columns.padding;
  window_ = code.plus(input, top * layer.inputRowBytes() + left * layer.inputPixelBytes());
  row_ = code.plus(kZero, top);
  column_ = code.plus(kZero, left);
}

void Im2colPacker::pack(Reg panel, Reg count) {
  code_.comment("gather the inputs of the next pixels");
  const Reg target = code_.copy(panel);
  const Reg end = code_.scaledSum(target, count, strides_.across);
  layer_.arithmetic.beginInputs(code_);
  code_.loop(real(width_), [&] {
    packPixel(target);
    nextPixel();
    code_.advance(target, strides_.across);
    return Condition{Bne, target, end};
  });
}

void Im2colPacker::packPixel(Reg target) {
  const ir::Contraction& operation = layer_.operation;
  const int64_t bytes = layer_.traits.inputBytes;
  std::vector<Level> window;
  for (const Level& level : {Level{operation.rows.size, operation.rows.dilation * layer_.inputRowBytes()},
                             Level{operation.columns.size, operation.columns.dilation * layer_.inputPixelBytes()},
                             Level{layer_.channels / operation.groups, bytes}}) {
    const bool continues = !window.empty() && window.back().sourceStep == level.count * level.sourceStep;
    if (continues) window.back() = {window.back().count * level.count, level.sourceStep};
    if (!continues && level.count > 1) window.push_back(level);
  }

  const Label border = code_.newLabel();
  const Label done = code_.newLabel();
  bool hasBorder = false;
  const auto leaveIfOutside = [&](Reg position, const ir::WindowAxis& axis, int64_t inputs, int64_t outputs) {
    if (axis.padding <= 0 && axis.position(outputs - 1, axis.size - 1) < inputs) return;
    // Taken as unsigned, a negative position is too large.
    const int64_t inside = std::max<int64_t>(inputs - axis.span() + 1, 0);
    const double shareInside = std::min(real(inside) / real(outputs * axis.stride), 1.0);
    code_.branch({Bgeu, position, code_.constant(inside)}, border, 1 - shareInside);
    hasBorder = true;
  };
  leaveIfOutside(row_, operation.rows, layer_.inputRows, layer_.outputRows);
  leaveIfOutside(column_, operation.columns, layer_.inputColumns, layer_.outputColumns);
  copy(window, {window_}, {target});
  if (!hasBorder) return;
  code_.jump(done);
  code_.bind(border);
  packPixelNearBorder(target);
  code_.bind(done);
}

void Im2colPacker::packPixelNearBorder(Reg target) {
  constexpr double kShareOfTapsInside = 2.0 / 3;
  const ir::WindowAxis& rows = layer_.operation.rows;
  const ir::WindowAxis& columns = layer_.operation.columns;
  const std::array pixel{Level{layer_.channels / layer_.operation.groups, layer_.traits.inputBytes}};
  const Reg term = code_.copy(target);
  const Reg source = code_.copy(window_);
  const Reg row = code_.copy(row_);
  code_.sweep(row, rows.dilation, rows.size, [&] {
    // A row in the padding has no column inside the image.
    const Reg limit = code_.plus(kZero, layer_.inputColumns);
    code_.when({Bgeu, row, code_.constant(layer_.inputRows)}, [&] { code_.move(limit, kZero); });
    const Reg column = code_.copy(column_);
    code_.sweep(column, columns.dilation, columns.size, [&] {
      code_.choose(
          {Bltu, column, limit}, [&] { copy(pixel, {source}, {term}); }, [&] { copy(pixel, {}, {term}); },
          kShareOfTapsInside);
      code_.advance(source, columns.dilation * layer_.inputPixelBytes());
      code_.advance(term, pixel[0].count * strides_.along);
    });
    code_.advance(source,
                  rows.dilation * layer_.inputRowBytes() - columns.size * columns.dilation * layer_.inputPixelBytes());
  });
}

void Im2colPacker::copyInputs(const Address& source, const Address& target, const Level& level) {
  const Arithmetic::Traits& traits = layer_.traits;
  const bool asTheyAre = !layer_.convertsInputs() && traits.panelBytes == traits.inputBytes;
  // The scheduler moves no load above a store, so a few loads go first, and each is ready when its store comes.
  const int64_t together = source.base ? 3 : 1;
  for (int64_t first = 0; first < level.count; first += together) {
    std::vector<Reg> values;
    for (int64_t index = first; index < std::min(first + together, level.count); ++index) {
      const Address from = source + index * level.sourceStep;
      if (!source.base) {
        values.push_back(layer_.arithmetic.padding(code_));
      } else if (asTheyAre) {
        values.push_back(code_.load(loadOpcode(traits.bank, traits.inputBytes), from));
      } else {
        values.push_back(layer_.arithmetic.loadInput(code_, from));
      }
    }
    for (int64_t index = 0; index < std::ssize(values); ++index)
      code_.store(storeOpcode(traits.bank, traits.panelBytes), values[index],
                  target + (first + index) * strides_.along);
  }
}

void Im2colPacker::copyVectors(const Level& level, const Address& source, const Address& target) {
  const int64_t longest = kLargestGroup * code_.isa().vectorBytes() / layer_.traits.panelBytes;
  const auto copyFrom = [&](int64_t count, Address from, Address to) {
    while (count > 0) {
      const int64_t power = std::min<int64_t>(std::bit_floor(static_cast<uint64_t>(count)), longest);
      // Two vectors beat one in a large group that is little over half full.
      const bool splits = 2 * count <= 3 * power && 2 * power >= longest;
      const Lanes lanes = Lanes::of(splits || count > longest ? power : count, code_.isa());
      copyInputs(from.across(lanes, level.sourceStep), to.across(lanes, strides_.along));
      from.offset += lanes.count * level.sourceStep;
      to.offset += lanes.count * strides_.along;
      count -= lanes.count;
    }
  };
  if (level.count < 4 * longest) return copyFrom(level.count, source, target);
  const Reg from = source.base ? code_.pointerTo(source) : Reg{};
  const Reg to = code_.pointerTo(target);
  code_.sweep(to, longest * strides_.along, level.count / longest, [&] {
    copyFrom(longest, {from}, {to});
    if (from) code_.advance(from, longest * level.sourceStep);
  });
  copyFrom(level.count % longest, {from}, {to});
}

void Im2colPacker::copy(std::span<const Level> levels, const Address& source, const Address& target) {
  if (levels.empty()) return copyInputs(source, target);
  const Level& level = levels[0];
  const bool vectors = layer_.usesVectors() && levels.back().count > 2;
  if (vectors && levels.size() == 1) return copyVectors(level, source, target);
  int64_t inner = 1;
  for (const Level& deeper : levels.subspan(1)) inner *= deeper.count;
  const int64_t targetStep = inner * strides_.along;
  // From here on it counts copies.
  if (vectors) inner = inner / levels.back().count * ceilDivide(levels.back().count, 16);
  const auto copyStraight = [&](int64_t count, const Address& from, const Address& to) {
    if (levels.size() == 1) return copyInputs(from, to, {count, level.sourceStep});
    for (int64_t index = 0; index < count; ++index)
      copy(levels.subspan(1), from + index * level.sourceStep, to + index * targetStep);
  };
  if (level.count * inner <= longestStraightCopy(layer_.goal)) return copyStraight(level.count, source, target);

  const int64_t unroll = std::max<int64_t>(longestStraightCopy(layer_.goal) / 2 / inner, 1);
  const Reg from = source.base ? code_.pointerTo(source) : Reg{};
  const Reg to = code_.pointerTo(target);
  code_.sweep(to, unroll * targetStep, level.count / unroll, [&] {
    copyStraight(unroll, {from}, {to});
    if (from) code_.advance(from, unroll * level.sourceStep);
  });
  copyStraight(level.count % unroll, {from}, {to});
}

void Im2colPacker::nextPixel() {
  if (layer_.isPointwise()) return code_.advance(window_, layer_.inputPixelBytes());
  // Steps along one axis, and at its end goes back to the start, and on to `next`.
  const auto step = [&](Reg position, const ir::WindowAxis& axis, int64_t outputs, int64_t bytes,
                        const MachineBuilder::Body& next) {
    code_.advance(position, axis.stride);
    code_.advance(window_, axis.stride * bytes);
    code_.when(
        {Beq, position, code_.constant(axis.position(outputs, 0))},
        [&] {
          code_.advance(position, -outputs * axis.stride);
          code_.advance(window_, -outputs * axis.stride * bytes);
          next();
        },
        1 / real(outputs));
  };
  step(column_, layer_.operation.columns, layer_.outputColumns, layer_.inputPixelBytes(), [&] {
    step(row_, layer_.operation.rows, layer_.outputRows, layer_.inputRowBytes(),
         [&] { code_.advance(window_, layer_.inputRows * layer_.inputRowBytes()); });
  });
}

}  // namespace onnx2rv::backend
