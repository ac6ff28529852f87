// The encoder against GNU as, byte for byte. tests/system/test_standalone.py does the same for whole models.
#include <fmt/format.h>

#include <random>
#include <set>

#include "backend/object/archive.h"
#include "backend/object/machine_code.h"
#include "support/algorithms.h"
#include "tests/backend/assembler.h"
#include "tests/support/checks.h"

namespace onnx2rv::tests {
namespace {

using namespace backend;

/// Names the first routine that differs.
testing::AssertionResult encodesAsGnuDoes(const std::vector<Listing>& listings, const std::string& march, bool link) {
  std::vector<const Listing*> routines;
  routines.reserve(listings.size());
  for (const Listing& listing : listings) routines.push_back(&listing);
  const MachineCode code = assemble(routines, Isa::parse(march));
  const Bytes expected = assembled(assemblyOf(listings), march, link);
  if (code.bytes == expected) return testing::AssertionSuccess();
  const int64_t offset = std::ranges::mismatch(code.bytes, expected).in1 - code.bytes.begin();
  const size_t index = std::upper_bound(code.bounds.begin(), code.bounds.end() - 1, offset) - code.bounds.begin() - 1;
  return testing::AssertionFailure() << march << " differs at byte " << offset - code.bounds[index] << " of routine "
                                     << index << ":\n"
                                     << toAssembly(listings[index], "").substr(0, 200);
}

/// Each field ends at a power of two, or a step of 1 to 16 below it.
std::vector<int64_t> edgesBetween(int64_t low, int64_t high) {
  std::set<int64_t> edges;
  for (int64_t power = 1; power <= high + 1; power *= 2) {
    for (const int64_t step : {-16, -8, -4, -1, 0, 1}) edges.insert({power + step, -power + step, high - power + 1});
  }
  edges.insert(high - 32);
  return {edges.lower_bound(low), edges.upper_bound(high)};
}

std::vector<int64_t> immediatesOf(const BareInstruction& example, int xlen) {
  using enum Opcode;
  if (example.form() == Form::VectorSetting) {
    // Each of the four sizes with each of the seven groups.
    std::vector<int64_t> settings(28);
    for (int step = 0; step < 28; ++step) settings[step] = VectorSetting{1 << step % 4, step % 7 - 3, 4 + step}.pack();
    return settings;
  }
  const Short kind = factsOf(example.opcode).immediates;
  if (kind != Short::None && !example.sources[example.form() == Form::VectorSplat ? 0 : 1])
    return kind == Short::Signed ? edgesBetween(-16, 15) : edgesBetween(0, 31);
  if (example.opcode == Lui) return edgesBetween(0, 0xfffff);
  if (contains(std::array{Slli, Srli, Srai}, example.opcode)) return edgesBetween(0, xlen - 1);
  if (contains(std::array{Slliw, Srliw, Sraiw}, example.opcode)) return edgesBetween(0, 31);
  if (contains(std::array{Form::Immediate, Form::Load, Form::Store}, example.form())) return edgesBetween(-2048, 2047);
  return {0};
}

/// Every bit of every field, and where the row may have a compressed form, all mixes of the registers that decide it.
std::vector<std::array<int, 4>> registersFor(const OpcodeFacts& row) {
  std::vector<std::array<int, 4>> choices{{0, 0, 0, 0}, {31, 1, 2, 4}, {8, 31, 16, 1}, {2, 4, 31, 8}, {16, 8, 1, 31}};
  if (!row.extension.empty() && row.form != Form::Load && row.form != Form::Store) return choices;
  constexpr std::array kEdges{0, 2, 7, 8, 15, 16};
  for (const int first : kEdges) {
    for (const int second : kEdges) {
      if (row.form != Form::Binary) choices.push_back({first, second, first, 0});
      for (size_t third = 0; third < kEdges.size() && row.form == Form::Binary; ++third)
        choices.push_back({first, second, kEdges[third], 0});
    }
  }
  return choices;
}

TEST(Encoder, GivesTheAssemblersBytesForEveryRow) {
  for (const int xlen : {32, 64}) {
    std::vector<Listing> listings;
    for (const OpcodeFacts& row : allOpcodes()) {
      if (row.rv64Only && xlen == 32) continue;
      std::vector<std::vector<int64_t>> immediates;
      for (const BareInstruction& example : examplesOf(row, {})) immediates.push_back(immediatesOf(example, xlen));
      for (const std::array<int, 4>& registers : registersFor(row)) {
        std::vector<BareInstruction> examples = examplesOf(row, registers);
        for (size_t index = 0; index < examples.size(); ++index) {
          for (const int64_t immediate : immediates[index]) {
            examples[index].immediate = immediate;
            listings.push_back(alone(examples[index]));
          }
        }
      }
    }
    for (const std::string_view compressed : {"", "c"})
      EXPECT_TRUE(encodesAsGnuDoes(listings, fmt::format("rv{}g{}v_zfhmin_zba_zbb", xlen, compressed), false));
  }
}

constexpr Reg kPopular = Reg::physical(10);
constexpr Reg kUnpopular = Reg::physical(5);
constexpr BareInstruction kLongFiller{Opcode::Sltu, kPopular, {kPopular, kUnpopular}};
constexpr BareInstruction kShortFiller{Opcode::Add, kPopular, {kPopular, kUnpopular}};

/// With `gap` bytes between the branch and its label, which comes first if that is negative.
Listing across(const BareInstruction& branch, int64_t gap) {
  Listing listing{std::vector(std::abs(gap) / 4, kLongFiller)};
  std::vector<BareInstruction>& code = listing.instructions;
  if (gap % 4 != 0) code.push_back(kShortFiller);
  code.insert(gap < 0 ? code.end() : code.begin(), branch);
  listing.labels.push_back({gap < 0 ? 0 : code.size(), 0});
  return listing;
}

std::vector<BareInstruction> everyKindOfBranch() {
  using enum Opcode;
  std::vector<BareInstruction> branches{{Jump}, {Jump, kUnpopular}, {Beq, {}, {kUnpopular, kZero}}};
  for (const Opcode opcode : {Beq, Bne, Blt, Bge, Bltu, Bgeu}) branches.push_back({opcode, {}, {kPopular, kZero}});
  return branches;
}

TEST(Encoder, LengthensBranchesAtTheEdgeOfEachRange) {
  for (const std::string march : {"rv32i", "rv32ic", "rv64ic"}) {
    std::vector<Listing> listings;
    for (const BareInstruction& branch : everyKindOfBranch()) {
      for (const int64_t reach : {256, branch.opcode == Opcode::Jump ? 2048 : 4096}) {
        for (int64_t gap = reach - 12; gap <= reach + 4; gap += march.ends_with('c') ? 2 : 4)
          listings.insert(listings.end(), {across(branch, gap), across(branch, -gap)});
      }
    }
    EXPECT_TRUE(encodesAsGnuDoes(listings, march, true));
  }
}

TEST(Encoder, JumpsAMebibyteAndWithARegisterFurther) {
  constexpr int64_t kReach = 1 << 20;
  const BareInstruction far{Opcode::Jump, kUnpopular};
  EXPECT_TRUE(encodesAsGnuDoes({across({Opcode::Jump}, kReach - 6), across({Opcode::Jump}, -kReach),
                                across(far, kReach + 2040), across(far, -kReach - 2)},
                               "rv32ic", true));
  for (const int64_t gap : {kReach - 4, -kReach - 2}) {
    const Listing listing = across({Opcode::Jump}, gap);
    EXPECT_TRUE(
        failsWith<InternalError>("out of reach", [&] { assemble(std::array{&listing}, Isa::parse("rv32ic")); }));
  }
}

TEST(Encoder, SettlesBranchesThatDependOnEachOther) {
  const std::vector<BareInstruction> branches = everyKindOfBranch();
  for (unsigned seed = 0; seed < 12; ++seed) {
    std::mt19937 random(seed);
    constexpr int kCount = 4000;
    Listing listing;
    for (int position = 0; position < kCount; ++position) {
      listing.labels.push_back({listing.instructions.size(), position});
      BareInstruction next = branches[random() % branches.size()];
      // About as far as one of the forms reaches.
      const int span = std::array{70, 560, 1120}[random() % 3] + static_cast<int>(random() % 20);
      next.immediate = std::clamp(position + (random() % 2 == 0 ? span : -span), 0, kCount - 1);
      listing.instructions.push_back(random() % 4 == 0 ? next : random() % 2 == 0 ? kShortFiller : kLongFiller);
    }
    EXPECT_TRUE(encodesAsGnuDoes({listing}, seed % 4 == 0 ? "rv32i" : "rv32ic", true)) << "seed " << seed;
  }
}

/// The same few bytes over and over, so that it takes no memory.
ObjectFile objectOfGibibytes(int count) {
  const auto mebibyte = SharedBytes::owning(Bytes(1 << 20));
  ObjectFile object{Isa::parse("rv64i"), {{".rodata", false, 8}}};
  for (int index = 0; index < count << 10; ++index) object.sections[0].contents.append(mebibyte);
  return object;
}

TEST(Archive, HoldsAsMuchAsItsHeaderCanCount) {
  const Pieces archive = toArchive(objectOfGibibytes(9), "net.o");
  EXPECT_GT(archive.size(), int64_t{9} << 30);
  EXPECT_TRUE(failsWith("an archive can hold only", [] { toArchive(objectOfGibibytes(10), "net.o"); }));
}

}  // namespace
}  // namespace onnx2rv::tests
