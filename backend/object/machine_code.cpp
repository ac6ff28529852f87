#include "backend/object/machine_code.h"

#include "backend/machine/builder.h"
#include "backend/machine/encoder.h"
#include "backend/machine/fields.h"
#include "support/bytes.h"
#include "support/error.h"

namespace onnx2rv::backend {
namespace {

/// A place in the code, while the lengths of the branches are not yet known.
struct CodePlace {
  size_t stretch = 0;
  int64_t offset = 0;
};

/// Instructions whose bytes are known, and the branch or the jump that follows them. The last stretch has none.
struct Stretch {
  Bytes bytes{};
  const BareInstruction* exit = nullptr;
  CodePlace target{};
  /// The address that the last layout gave it.
  int64_t address = 0;
  int64_t exitBytes = 0;
};

void appendWord(Bytes& bytes, uint32_t word, int size = 4) {
  for (int index = 0; index < size; ++index) bytes.push_back(static_cast<std::byte>(word >> 8 * index));
}

BareInstruction aimed(BareInstruction exit, int64_t distance) {
  exit.immediate = distance;
  return exit;
}

/// An auipc and a jalr, through `scratch`.
void appendLongJump(Bytes& bytes, Reg link, Reg scratch, int64_t distance) {
  const uint32_t jalr = factsOf(Opcode::Return).encoding & kMajor;
  // The jalr sign-extends its twelve bits, so the upper part is rounded to the nearest.
  appendWord(bytes, encode({Opcode::LoadAddress, scratch}) | movedBits(distance + 0x800, 31, 12, 12));
  appendWord(bytes, jalr | inField(link.id, kRd) | inField(scratch.id, kRs1) | inField(distance, kTop12));
}

class Assembler {
 public:
  explicit Assembler(const Isa& isa) : isa_(isa), compresses_(isa.canCompress()), stretches_(1) {}

  void add(const Listing& listing) {
    const size_t first = stretches_.size() - 1;
    std::unordered_map<int64_t, CodePlace> places;
    auto label = listing.labels.begin();
    starts_.push_back(here());
    for (size_t position = 0; position <= listing.instructions.size(); ++position) {
      for (; label != listing.labels.end() && label->position == position; ++label) places[label->value] = here();
      if (position < listing.instructions.size()) add(listing.instructions[position], listing);
    }
    for (size_t index = first; index + 1 < stretches_.size(); ++index)
      stretches_[index].target = places.at(stretches_[index].exit->immediate);
  }

  MachineCode finish() && {
    relax();
    MachineCode code{{}, {}, std::move(references_)};
    code.bytes.reserve(addressOf(here()));
    for (const Stretch& stretch : stretches_) {
      code.bytes.insert(code.bytes.end(), stretch.bytes.begin(), stretch.bytes.end());
      if (stretch.exit != nullptr) appendExit(code.bytes, stretch);
    }
    for (const CodePlace& start : starts_) code.bounds.push_back(addressOf(start));
    code.bounds.push_back(addressOf(here()));
    for (size_t index = 0; index < referencePlaces_.size(); ++index)
      code.references[index].offset = addressOf(referencePlaces_[index]);
    return code;
  }

 private:
  CodePlace here() const { return {stretches_.size() - 1, std::ssize(stretches_.back().bytes)}; }
  int64_t addressOf(const CodePlace& place) const { return stretches_[place.stretch].address + place.offset; }
  int64_t distanceOf(const Stretch& stretch) const {
    return addressOf(stretch.target) - stretch.address - std::ssize(stretch.bytes);
  }
  std::optional<uint16_t> shortFormOf(const BareInstruction& instruction) const {
    if (!compresses_ || mustStayLong(instruction.opcode, isa_)) return std::nullopt;
    return compress(instruction, isa_.xlen());
  }

  void append(Bytes& bytes, const BareInstruction& instruction, bool mayBeShort = true) const {
    const std::optional<uint16_t> half = mayBeShort ? shortFormOf(instruction) : std::nullopt;
    if (half) {
      appendWord(bytes, *half, 2);
    } else {
      appendWord(bytes, encode(instruction));
    }
  }

  void add(const BareInstruction& instruction, const Listing& listing) {
    Stretch& stretch = stretches_.back();
    if (instruction.takesLabel()) {
      stretch.exit = &instruction;
      stretches_.emplace_back();
      return;
    }
    if (!instruction.takesSymbol()) return append(stretch.bytes, instruction);
    referencePlaces_.push_back(here());
    references_.push_back({0, instruction.opcode, listing.symbols[instruction.immediate]});
    if (instruction.opcode == Opcode::Call) return appendLongJump(stretch.bytes, kReturnAddress, kReturnAddress, 0);
    appendWord(stretch.bytes, encode(instruction));
    appendWord(stretch.bytes, encode({Opcode::Addi, instruction.result, {instruction.result}}));
  }

  int64_t bytesToReach(const BareInstruction& exit, int64_t distance) const {
    if (exit.result) return 8;
    if (shortFormOf(aimed(exit, distance))) return 2;
    if (exit.opcode == Opcode::Jump || fitsSigned(distance, 13)) return 4;
    return shortFormOf(aimed(exit, 0)) ? 6 : 8;
  }

  /// Lays the code out until nothing moves, giving each branch the length for where its target was last seen.
  /// Several layouts can be right: a branch may reach only because it is short. This order finds GNU as's.
  void relax() {
    bool moved = true;
    for (size_t pass = 0; moved; ++pass) {
      // Two branches could take turns for ever, so in the end they only grow.
      const bool mayShrink = pass <= stretches_.size() + 2;
      moved = false;
      int64_t address = 0;
      for (Stretch& stretch : stretches_) {
        stretch.address = address;
        if (stretch.exit == nullptr) break;
        const int64_t needed = bytesToReach(*stretch.exit, distanceOf(stretch));
        if (needed > stretch.exitBytes || (needed < stretch.exitBytes && mayShrink)) {
          stretch.exitBytes = needed;
          moved = true;
        }
        address += std::ssize(stretch.bytes) + stretch.exitBytes;
      }
    }
  }

  void appendExit(Bytes& bytes, const Stretch& stretch) const {
    BareInstruction exit = *stretch.exit;
    int64_t distance = distanceOf(stretch);
    if (exit.result) return appendLongJump(bytes, kZero, exit.result, distance);
    if (stretch.exitBytes > 4) {
      // The opposite branch, over a jump.
      exit.opcode = (!Condition{exit.opcode, {}}).branch;
      append(bytes, aimed(exit, stretch.exitBytes));
      exit = {Opcode::Jump};
      distance -= stretch.exitBytes - 4;
    }
    ensure(fitsSigned(distance, 21), "a jump is out of reach, and has no register");
    append(bytes, aimed(exit, distance), stretch.exitBytes == 2);
  }

  const Isa& isa_;
  bool compresses_;
  std::vector<Stretch> stretches_;
  std::vector<CodePlace> starts_;
  std::vector<MachineCode::Reference> references_;
  std::vector<CodePlace> referencePlaces_;
};

}  // namespace

MachineCode assemble(std::span<const Listing* const> routines, const Isa& isa) {
  Assembler assembler(isa);
  for (const Listing* listing : routines) assembler.add(*listing);
  return std::move(assembler).finish();
}

}  // namespace onnx2rv::backend
