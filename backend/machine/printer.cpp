#include <fmt/format.h>

#include <functional>

#include "backend/machine/encoder.h"
#include "backend/machine/listing.h"
#include "support/error.h"

namespace onnx2rv::backend {
namespace {

constexpr std::array<std::string_view, 64> kNames = {
    "zero", "ra",  "sp",  "gp",  "tp",  "t0",  "t1",  "t2",  "s0",  "s1",  "a0",   "a1",   "a2",  "a3",  "a4",   "a5",
    "a6",   "a7",  "s2",  "s3",  "s4",  "s5",  "s6",  "s7",  "s8",  "s9",  "s10",  "s11",  "t3",  "t4",  "t5",   "t6",
    "ft0",  "ft1", "ft2", "ft3", "ft4", "ft5", "ft6", "ft7", "fs0", "fs1", "fa0",  "fa1",  "fa2", "fa3", "fa4",  "fa5",
    "fa6",  "fa7", "fs2", "fs3", "fs4", "fs5", "fs6", "fs7", "fs8", "fs9", "fs10", "fs11", "ft8", "ft9", "ft10", "ft11",
};

std::string nameOf(Reg reg) {
  if (!reg) return "";
  if (reg.isVirtual()) return fmt::format("%{}", reg.id);
  return reg.isVector() ? fmt::format("v{}", reg.id % 32) : std::string(kNames[reg.id]);
}

std::string settingOf(const BareInstruction& instruction) {
  const auto [elementBytes, groupLog2, length] = VectorSetting::unpack(instruction.immediate);
  return fmt::format("{}, {}, e{}, m{}{}, ta, ma", nameOf(instruction.result ? instruction.result : kZero),
                     instruction.sources[0] ? nameOf(instruction.sources[0]) : std::to_string(length), 8 * elementBytes,
                     groupLog2 < 0 ? "f" : "", 1 << std::abs(groupLog2));
}

std::string mnemonicOf(const BareInstruction& instruction) {
  const Form form = instruction.form();
  std::string mnemonic(factsOf(instruction.opcode).mnemonic);
  if (form < Form::VectorBinary || form > Form::VectorSplat) return mnemonic;
  const Reg operand = instruction.sources[form == Form::VectorSplat ? 0 : 1];
  mnemonic += operand ? "xfv"[static_cast<size_t>(operand.bank)] : 'i';
  return form == Form::VectorMerge ? mnemonic + "m" : mnemonic;
}

std::string operandsOf(const BareInstruction& instruction, const Listing& listing, const std::string& labelPrefix) {
  const std::string result = nameOf(instruction.result);
  const std::string a = nameOf(instruction.sources[0]);
  const std::string b = nameOf(instruction.sources[1]);
  const std::string c = nameOf(instruction.sources[2]);
  const int64_t immediate = instruction.immediate;
  const auto orImmediate = [&](const std::string& name) { return name.empty() ? std::to_string(immediate) : name; };
  const auto ifAny = [](const std::string& name) { return name.empty() ? name : ", " + name; };
  switch (instruction.form()) {
    case Form::Upper: return fmt::format("{}, {:#x}", result, immediate);
    case Form::Immediate: return fmt::format("{}, {}, {}", result, a, immediate);
    case Form::Unary: return fmt::format("{}, {}", result, a);
    case Form::Truncate: return fmt::format("{}, {}, rtz", result, a);
    case Form::Binary: return fmt::format("{}, {}, {}", result, a, b);
    case Form::Ternary: return fmt::format("{}, {}, {}, {}", result, a, b, c);
    case Form::Load: return fmt::format("{}, {}({})", result, immediate, a);
    case Form::Store: return fmt::format("{}, {}({})", b, immediate, a);
    case Form::Branch: return fmt::format("{}, {}, {}{}", a, b, labelPrefix, immediate);
    case Form::Jump: return fmt::format("{}{}", labelPrefix, immediate);
    case Form::Return: return "";
    case Form::Call: return listing.symbols[immediate];
    case Form::Address: return fmt::format("{}, {}", result, listing.symbols[immediate]);
    case Form::Nullary: return result;
    case Form::Fence: return "rw, rw";
    case Form::VectorBinary: return fmt::format("{}, {}, {}", result, a, orImmediate(b));
    case Form::VectorAccumulate: return fmt::format("{}, {}, {}", result, b, a);
    case Form::VectorMerge: return fmt::format("{}, {}, {}, {}", result, a, orImmediate(b), c);
    case Form::VectorSplat: return fmt::format("{}, {}", result, orImmediate(a));
    case Form::VectorLoad: return fmt::format("{}, ({}){}", result, a, ifAny(b));
    case Form::VectorStore: return fmt::format("{}, ({}){}", b, a, ifAny(c));
    case Form::VectorSetting: return settingOf(instruction);
  }
  bug("unknown instruction form");
}

/// Two one-instruction aliases read better than the addi that they stand for.
std::string lineOf(const BareInstruction& instruction, const Listing& listing, const std::string& labelPrefix) {
  const auto line = [](std::string_view mnemonic, const std::string& operands) {
    return operands.empty() ? fmt::format("    {}\n", mnemonic) : fmt::format("    {:<8} {}\n", mnemonic, operands);
  };
  if (instruction.opcode == Opcode::Addi) {
    const std::string result = nameOf(instruction.result);
    if (instruction.sources[0] == kZero) return line("li", fmt::format("{}, {}", result, instruction.immediate));
    if (instruction.immediate == 0) return line("mv", fmt::format("{}, {}", result, nameOf(instruction.sources[0])));
  }
  if (instruction.opcode == Opcode::Jump && instruction.result)
    return line("jump",
                fmt::format("{}, {}", operandsOf(instruction, listing, labelPrefix), nameOf(instruction.result)));
  return line(mnemonicOf(instruction), operandsOf(instruction, listing, labelPrefix));
}

/// The text leaves the assembler's options as it found them.
std::string printListing(const Listing& listing, const std::string& labelPrefix,
                         const std::function<bool(Opcode)>& needsCompressionOn) {
  std::string text;
  bool compressing = false;
  const auto setCompression = [&](bool wanted) {
    if (wanted != compressing) text += wanted ? "    .option push\n    .option rvc\n" : "    .option pop\n";
    compressing = wanted;
  };
  auto label = listing.labels.begin();
  auto comment = listing.comments.begin();
  for (size_t position = 0; position <= listing.instructions.size(); ++position) {
    for (; label != listing.labels.end() && label->position == position; ++label)
      text += fmt::format("{}{}:\n", labelPrefix, label->value);
    for (; comment != listing.comments.end() && comment->position == position; ++comment)
      text += fmt::format("    # {}\n", comment->value);
    if (position == listing.instructions.size()) break;
    setCompression(needsCompressionOn(listing.instructions[position].opcode));
    text += lineOf(listing.instructions[position], listing, labelPrefix);
  }
  setCompression(false);
  return text;
}

}  // namespace

std::string toAssembly(const Listing& listing, const std::string& labelPrefix) {
  return printListing(listing, labelPrefix, [](Opcode) { return false; });
}

std::string toAssembly(const Listing& listing, const std::string& labelPrefix, const Isa& isa) {
  const bool hasPartOfC = isa.canCompress() && !isa.has("c");
  return printListing(listing, labelPrefix, [&](Opcode opcode) { return hasPartOfC && !mustStayLong(opcode, isa); });
}

}  // namespace onnx2rv::backend
