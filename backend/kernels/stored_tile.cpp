#include "backend/kernels/stored_tile.h"

#include <fmt/format.h>

namespace onnx2rv::backend {
namespace {

using enum Opcode;

/// [column][word]
using SumRegisters = std::vector<std::vector<Reg>>;

int laneBits(const StoredTile& tile) { return static_cast<int>(64 / tile.lanes); }

/// Each factor is loaded as it is first needed. Running along the tile's shorter side keeps the fewest alive.
void addTerm(MachineBuilder& code, const Layer& layer, const StoredTile& tile, SumRegisters& sums, int64_t term,
             Reg panel, Reg weights) {
  const Arithmetic::Traits& traits = layer.traits;
  const bool odd = term % 2 == 1;
  const bool floats = traits.bank == Bank::Float;
  const Reg zero = term == 0 && floats ? code.op(atWidth(FcvtSW, traits.stagedBytes), kZero) : kZero;
  std::vector<Reg> inputs(tile.words);
  std::vector<Reg> factors(tile.columns);
  for (int64_t index = 0; index < tile.words * tile.columns; ++index) {
    const int64_t word = tile.words <= tile.columns ? index % tile.words : index / tile.columns;
    const int64_t column = tile.words <= tile.columns ? index / tile.words : index % tile.columns;
    if (!inputs[word]) {
      const Address address{panel, (term * tile.words + word) * tile.termBytes(traits) / tile.words};
      inputs[word] = tile.lanes > 1 ? code.load(Ld, address) : layer.arithmetic.loadStaged(code, address);
    }
    if (!factors[column]) {
      factors[column] =
          layer.arithmetic.loadWeight(code, {weights, (term * tile.columns + column) * traits.weightBytes}, odd);
    }
    Reg& sum = sums[column][word];
    if (term == 0) sum = code.variable(traits.bank);
    layer.arithmetic.multiplyAdd(code, sum, term == 0 ? zero : sum, inputs[word], factors[column], odd);
  }
}

/// Half a lane's range, added before the lane is shifted out, pays back what it has borrowed.
void storeLanes(MachineBuilder& code, const StoredTile& tile, std::span<const Reg> words, Reg half,
                const Address& target) {
  const int bits = laneBits(tile);
  // Each step for all the words, so that none waits for the one before.
  const auto forAll = [&](Opcode opcode, auto operand) {
    for (const Reg word : words) code.assign(word, opcode, word, operand);
  };
  for (int64_t lane = 0; lane < tile.lanes; ++lane) {
    const bool last = lane == tile.lanes - 1;
    for (int64_t word = 0; word < tile.words; ++word) {
      const Reg sum =
          last || bits == 32 ? words[word] : code.op(Srai, code.op(Slli, words[word], 64 - bits), 64 - bits);
      code.store(Sw, sum, target + 4 * (word * tile.lanes + lane));
    }
    if (last) return;
    forAll(Add, half);
    forAll(Srai, int64_t{bits});
  }
}

}  // namespace

void packLanes(MachineBuilder& code, const Layer& layer, const StoredTile& tile, Reg panel, int64_t terms) {
  if (tile.lanes == 1) return;
  code.comment(fmt::format("put {} inputs in each word", tile.lanes));
  const int64_t bytes = layer.traits.stagedBytes;
  const Reg source = code.plus(panel, tile.stagingOffset(layer.traits, terms));
  const Reg target = code.copy(panel);
  code.sweep(target, tile.termBytes(layer.traits), terms, [&] {
    std::vector<Reg> inputs(tile.rows());
    for (int64_t row = 0; row < tile.rows(); ++row)
      inputs[row] = layer.arithmetic.loadStaged(code, {source, row * bytes});
    for (int64_t lane = 1; lane < tile.lanes; ++lane) {
      for (int64_t row = lane; row < tile.rows(); row += tile.lanes)
        code.assign(inputs[row], Slli, inputs[row], lane * laneBits(tile));
      for (int64_t row = lane; row < tile.rows(); row += tile.lanes)
        code.assign(inputs[row - lane], Add, inputs[row - lane], inputs[row]);
    }
    for (int64_t word = 0; word < tile.words; ++word) code.store(Sd, inputs[word * tile.lanes], {target, 8 * word});
    code.advance(source, tile.rows() * bytes);
  });
}

void emitStoredTile(MachineBuilder& code, const Layer& layer, const StoredTile& tile, int64_t terms, Reg panel,
                    Reg weights, Reg sums) {
  const Arithmetic::Traits& traits = layer.traits;
  code.comment(fmt::format("a tile of {} rows by {} channels", tile.rows(), tile.columns));
  SumRegisters held(tile.columns, std::vector<Reg>(tile.words));
  const int64_t turns = tile.turns(terms);
  const int64_t leading = terms - turns * tile.unroll;
  const int64_t weightStep = tile.columns * traits.weightBytes;
  for (int64_t term = 0; term < leading; ++term) addTerm(code, layer, tile, held, term, panel, weights);
  code.sweep(panel, tile.unroll * tile.termBytes(traits), turns, [&] {
    for (int64_t term = leading; term < leading + tile.unroll; ++term)
      addTerm(code, layer, tile, held, term, panel, weights);
    code.advance(weights, tile.unroll * weightStep);
  });
  code.advance(panel, leading * tile.termBytes(traits));
  code.advance(weights, leading * weightStep);

  const int bytes = traits.sumBytes;
  const Reg target = code.copy(sums);
  const Reg half = tile.lanes > 1 ? code.constant(int64_t{1} << (laneBits(tile) - 1)) : Reg{};
  for (int64_t column = 0; column < tile.columns; ++column) {
    const Address first{target, column * tile.rows() * bytes};
    if (tile.lanes > 1) {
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
