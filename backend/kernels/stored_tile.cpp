#include "backend/kernels/stored_tile.h"

#include <fmt/format.h>

#include <algorithm>

namespace onnx2rv::backend {
namespace {

using enum Opcode;

/// [column][word]
using SumRegisters = std::vector<std::vector<Reg>>;

int fieldBits(const StoredTile& tile) { return static_cast<int>(64 / tile.fields); }

void addTerm(MachineBuilder& code, const Layer& layer, const StoredTile& tile, SumRegisters& sums, int64_t term,
             Reg panel, Reg weights) {
  const Arithmetic::Traits& traits = layer.traits;
  const bool odd = term % 2 == 1;
  const bool floats = traits.bank == Bank::Float;
  const Reg zero = term == 0 && floats ? code.op(atWidth(FcvtSW, traits.panelBytes), kZero) : kZero;
  std::vector<Reg> inputs(tile.words);
  std::vector<Reg> factors(tile.columns);
  for (const auto& [word, column] : productsInOrder(tile.words, tile.columns)) {
    if (!inputs[word]) {
      const Address address{panel, (term * tile.words + word) * tile.termBytes(traits) / tile.words};
      inputs[word] = tile.fields > 1 ? code.load(Ld, address) : layer.arithmetic.loadFromPanel(code, address);
    }
    if (!factors[column]) {
      factors[column] = layer.loadWeight(code, {weights, (term * tile.columns + column) * layer.weightBytes}, odd);
    }
    Reg& sum = sums[column][word];
    if (term == 0) sum = code.variable(traits.bank);
    layer.arithmetic.multiplyAdd(code, sum, term == 0 ? zero : sum, inputs[word], factors[column], odd);
  }
}

/// Half a field's range, added before the field is shifted out, pays back what it has borrowed.
void storeLanes(MachineBuilder& code, const StoredTile& tile, std::span<const Reg> words, Reg half,
                const Address& target) {
  const int bits = fieldBits(tile);
  // Each step for all the words, so that none waits for the one before.
  const auto forAll = [&](Opcode opcode, auto operand) {
    for (const Reg word : words) code.assign(word, opcode, word, operand);
  };
  for (int64_t field = 0; field < tile.fields; ++field) {
    const bool last = field == tile.fields - 1;
    for (int64_t word = 0; word < tile.words; ++word) {
      const Reg sum =
          last || bits == 32 ? words[word] : code.op(Srai, code.op(Slli, words[word], 64 - bits), 64 - bits);
      code.store(Sw, sum, target + 4 * (word * tile.fields + field));
    }
    if (last) return;
    forAll(Add, half);
    forAll(Srai, int64_t{bits});
  }
}

}  // namespace

bool suitsStoredTiles(const Layer& layer) {
  // A part of a layer follows the whole, however few pixels it has itself.
  const bool hasPixels = layer.pixelsPerSet() > 1 || layer.weightOrder;
  // Narrow weights and tied ones are to stay as they are.
  if (!layer.operation.weights.isPlain() || layer.operation.tied) return false;
  return !layer.goal.ram && !layer.goal.size && !layer.usesVectors() && !layer.isCounted() && layer.constantWeights &&
         layer.sets == 1 && layer.operation.groups == 1 && hasPixels;
}

std::vector<StoredTile> storedTilesFor(const Layer& layer, int64_t fewestFields) {
  // The rows of one channel are finished together, so they too must fit.
  constexpr int64_t kMostRows = 18;
  constexpr int kMostLanes = 3;
  const Isa& isa = layer.target.isa;
  const Arithmetic::Traits& traits = layer.traits;
  const bool hasWideProducts = isa.xlen() == 64 && isa.canMultiply();
  const int64_t mostLanes =
      hasWideProducts ? std::clamp(64 / layer.arithmetic.sumBits().value_or(64), 1, kMostLanes) : 1;
  // Beside the sums and the shorter side's factors, the tile needs one of the longer side's, and the pointers or a
  // second such factor.
  const int64_t available = std::ssize(allocatableRegisters(isa, traits.bank)) - 1 - std::max(traits.temporaries, 1) -
                            (traits.bank == Bank::Integer ? 3 : 0);
  std::vector<StoredTile> tiles;
  for (int64_t fields = mostLanes; fields >= fewestFields; --fields) {
    for (int64_t words = 1; words * fields <= kMostRows; ++words) {
      for (int64_t columns = 1; columns <= layer.outputs; ++columns) {
        if (words * columns > 1 && words * columns + std::min(words, columns) > available) break;
        for (const int64_t unroll : {2, 4, 6, 8}) tiles.push_back({words, fields, columns, unroll});
      }
    }
  }
  return tiles;
}

Work workOfPanel(const Layer& layer, const StoredTile& tile, int64_t reductionSize) {
  constexpr double kSetUp = 12;
  // These are the instructions that take the fields of one word apart, by the number of fields.
  constexpr std::array<double, 4> kUnpacking{0, 0, 2, 8};
  const Work storing =
      Work::of(InstructionClass::Store, real(tile.fields)) + arithmeticInstructions(kUnpacking.at(tile.fields));
  const Work input = scalarLoad(static_cast<int>(tile.termBytes(layer.traits) / tile.words));

  Work work;
  for (const Run& columns : piecesOf(layer.outputs, tile.columns)) {
    if (columns.count == 0) continue;
    const Work once = real(tile.words * columns.size) * storing + arithmeticInstructions(kSetUp);
    const Work term = workOfScalarTerm(layer, tile.words, columns.size, input);
    work += (workOfTerms(term, reductionSize, tile.unroll) + once).repeated(real(columns.count));
  }
  if (tile.fields == 1) return work;
  const Work packing = real(tile.rows()) * scalarLoad(layer.traits.panelBytes) +
                       arithmeticInstructions(real(2 * (tile.rows() - tile.words))) +
                       Work::of(InstructionClass::Store, real(tile.words)) + Work::ofLoopTrip();
  return work + packing.withoutCode().repeated(real(reductionSize));
}

void packFields(MachineBuilder& code, const Layer& layer, const StoredTile& tile, Reg panel, int64_t reductionSize) {
  if (tile.fields == 1) return;
  code.comment(fmt::format("put {} inputs in each word", tile.fields));
  const int64_t bytes = layer.traits.panelBytes;
  const Reg source = code.plus(panel, tile.unpackedOffset(layer.traits, reductionSize));
  const Reg target = code.copy(panel);
  code.sweep(target, tile.termBytes(layer.traits), reductionSize, [&] {
    std::vector<Reg> inputs(tile.rows());
    for (int64_t row = 0; row < tile.rows(); ++row)
      inputs[row] = layer.arithmetic.loadFromPanel(code, {source, row * bytes});
    for (int64_t field = 1; field < tile.fields; ++field) {
      for (int64_t row = field; row < tile.rows(); row += tile.fields)
        code.assign(inputs[row], Slli, inputs[row], field * fieldBits(tile));
      for (int64_t row = field; row < tile.rows(); row += tile.fields)
        code.assign(inputs[row - field], Add, inputs[row - field], inputs[row]);
    }
    for (int64_t word = 0; word < tile.words; ++word) code.store(Sd, inputs[word * tile.fields], {target, 8 * word});
    code.advance(source, tile.rows() * bytes);
  });
}

void emitStoredTile(MachineBuilder& code, const Layer& layer, const StoredTile& tile, int64_t reductionSize, Reg panel,
                    Reg weights, Reg sums) {
  const Arithmetic::Traits& traits = layer.traits;
  code.comment(fmt::format("a tile of {} rows by {} channels", tile.rows(), tile.columns));
  SumRegisters held(tile.columns, std::vector<Reg>(tile.words));
  const int64_t tripCount = tile.tripCount(reductionSize);
  const int64_t leading = reductionSize - tripCount * tile.unroll;
  const int64_t weightStep = tile.columns * layer.weightBytes;
  for (int64_t term = 0; term < leading; ++term) addTerm(code, layer, tile, held, term, panel, weights);
  code.sweep(panel, tile.unroll * tile.termBytes(traits), tripCount, [&] {
    for (int64_t term = leading; term < leading + tile.unroll; ++term)
      addTerm(code, layer, tile, held, term, panel, weights);
    code.advance(weights, tile.unroll * weightStep);
  });
  code.advance(panel, leading * tile.termBytes(traits));
  code.advance(weights, leading * weightStep);

  const int bytes = traits.sumBytes;
  const Reg target = code.copy(sums);
  const Reg half = tile.fields > 1 ? code.constant(int64_t{1} << (fieldBits(tile) - 1)) : Reg{};
  for (int64_t column = 0; column < tile.columns; ++column) {
    const Address first{target, column * tile.rows() * bytes};
    if (tile.fields > 1) {
      storeLanes(code, tile, held[column], half, first);
      continue;
    }
    for (int64_t row = 0; row < tile.words; ++row)
      code.store(storeOpcode(traits.bank, bytes), held[column][row], first + row * bytes);
  }
}

void repeatForChannels(MachineBuilder& code, const StoredTile& tile, int64_t outputs,
                       const std::function<void(const StoredTile&)>& body) {
  code.repeat(outputs / tile.columns, [&] { body(tile); });
  StoredTile rest = tile;
  rest.columns = outputs % tile.columns;
  if (rest.columns > 0) body(rest);
}

}  // namespace onnx2rv::backend
