// The machine instructions that the compiler can emit. opcode.cpp holds the one table that describes them.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "target/core.h"

namespace onnx2rv::backend {

// clang-format off
/// These are named as in the RISC-V manual.
enum class Opcode : uint16_t {
  Lui, Addi, Slti, Sltiu, Xori, Ori, Andi, Slli, Srli, Srai,
  Add, Sub, Slt, Sltu, Xor, Or, And, Sll, Srl, Sra,
  Addiw, Slliw, Srliw, Sraiw, Addw, Subw, Sllw, Srlw, Sraw,
  Lb, Lbu, Lh, Lhu, Lw, Ld, Sb, Sh, Sw, Sd,
  Beq, Bne, Blt, Bge, Bltu, Bgeu, Jump, Return, Call, LoadAddress, Fence,
  Mul, Mulh, Mulhu, Mulw, Div, Divu, Rem, Remu, Divw, Divuw, Remw, Remuw,
  Sh1add, Sh2add, Sh3add, Min, Minu, Max, Maxu, Clz, Clzw,
  Flw, Fld, Fsw, Fsd, FaddS, FaddD, FsubS, FsubD, FmulS, FmulD, FdivS, FdivD, FsqrtS, FsqrtD, FmaddS, FmaddD,
  FminS, FminD, FmaxS, FmaxD, FsgnjS, FsgnjD, FsgnjnS, FsgnjnD, FsgnjxS, FsgnjxD,
  FeqS, FeqD, FltS, FltD, FleS, FleD, FmvXW, FmvXD, FmvWX, FmvDX,
  FcvtWS, FcvtWD, FcvtWuS, FcvtWuD, FcvtLS, FcvtLD, FcvtLuS, FcvtLuD,
  FcvtSW, FcvtDW, FcvtSWu, FcvtDWu, FcvtSL, FcvtDL, FcvtSLu, FcvtDLu, FcvtSD, FcvtDS,
  Flh, FcvtSH,
  Vsetvli, Vsetivli, Vle8, Vle16, Vle32, Vle64, Vlse8, Vlse16, Vlse32, Vlse64, Vse8, Vse16, Vse32, Vse64, Vsse8,
  Vsse16, Vsse32, Vsse64, Vluxei32, Vmv1r, Vmv2r, Vmv4r, Vmv8r, Vmv, Vfmv, VmvXS, VmvSX, VfmvFS, VfmvSF, Vid, Vcpop,
  Vmerge, Vfmerge, Vadc, Vsbc,
  Vadd, Vrsub, Vand, Vor, Vxor, Vsadd, Vsll, Vsrl, Vsra, Vsub, Vmin, Vminu, Vmax, Vmaxu, Vmul, Vmulh,
  Vmulhu, Vmulhsu, Vdiv, Vdivu, Vrem, Vremu, Vmacc, Vwmacc, Vwmul, Vnsrl, Vnsra, Vnclip, Vnclipu, Vsext2, Vsext4,
  Vsext8, Vzext2, Vzext4, Vzext8, Vmseq, Vmsne, Vmsle, Vmsleu, Vmsgt, Vmsgtu, Vmslt, Vmsltu, Vmand, Vmnand, Vmandn,
  Vmor, Vmxor, Vmxnor, Vredsum, Vredor, Vredmin, Vredminu, Vredmax, Vredmaxu, Vfadd, Vfsub, Vfrsub, Vfmul, Vfdiv,
  Vfrdiv, Vfmin, Vfmax, Vfsgnj, Vfsgnjn, Vfsgnjx, Vfmacc, Vfsqrt, Vmfeq, Vmfne, Vmflt, Vmfle, Vmfgt, Vmfge, VfcvtXF,
  VfcvtRtzXF, VfcvtFX, VfcvtFXu, VfwcvtFF, Vfredosum, Vfredusum, Vfredmin, Vfredmax,
};
// clang-format on

/// The register files.
enum class Bank : uint8_t { Integer, Float, Vector };

/// Which operands an instruction has, in the assembler's order.
enum class Form : uint8_t {
  Upper,      // result, immediate
  Immediate,  // result, source, immediate
  Unary,      // result, source
  Truncate,   // result, source, rounding towards zero
  Binary,     // result, source, source
  Ternary,    // result, source, source, source
  Load,       // result, immediate(source 0)
  Store,      // source 1, immediate(source 0)
  Branch,     // source, source, label
  Jump,       // label
  Return,
  Call,     // symbol: an auipc and a jalr under one relocation
  Address,  // result, symbol: an auipc and an addi
  Nullary,  // result
  Fence,    // of reads and writes, both ways

  // In the next four, the operand is a vector, a scalar or, if there is no register, the immediate. The letter for its
  // kind completes the mnemonic: v, x, f or i.
  VectorBinary,      // result, source 0, operand 1
  VectorAccumulate,  // result, operand 1, source 0; source 2 is the result too
  VectorMerge,       // result, source 0, operand 1, and the mask in v0 as source 2
  VectorSplat,       // result, operand 0
  VectorLoad,        // result, (source 0), and a stride or offsets as source 1
  VectorStore,       // source 1, (source 0), and a stride as source 2
  VectorSetting,     // any result, and the length as source 0 or in the immediate, which is a packed VectorSetting
};

/// How a vector instruction's operands relate to the element size that is set.
enum class Sizing : uint8_t {
  Same,       // the result has that size
  Widening,   // the result has twice the size
  Narrowing,  // the result has that size, and the first source twice
  OfSource,   // the first source has that size; the result is a mask or one element
  Own,        // the instruction names its own size, or works on masks
};

/// Which five-bit immediates a vector instruction takes.
enum class Short : uint8_t { None, Signed, Unsigned };

/// The fields of vsetvli and vsetivli. Tails and masked lanes are always left to the hardware.
struct VectorSetting {
  static constexpr int64_t kLongestImmediate = 31;

  int elementBytes;
  /// This runs from -3, which is an eighth of a register, to 3.
  int groupLog2;
  /// Only vsetivli has a length.
  int64_t length = 0;

  /// The low byte is vtype.
  int64_t pack() const;
  static VectorSetting unpack(int64_t bits);
};

struct OpcodeFacts {
  Opcode opcode;
  std::string_view mnemonic;
  /// The instruction's bits, with zeros for its operands. Where a letter completes the mnemonic, that of the letter v,
  /// even if there is none.
  uint32_t encoding;
  Form form;
  /// The core says how long each class takes.
  InstructionClass kind = InstructionClass::Alu;
  /// This is empty for the base instruction set.
  std::string_view extension{};
  Bank resultBank = Bank::Integer;
  bool rv64Only = false;
  Sizing sizing = Sizing::Same;
  Short immediates = Short::None;

  bool isVector() const { return extension.starts_with("zve"); }
  bool loads() const { return form == Form::Load || form == Form::VectorLoad; }
  bool stores() const { return form == Form::Store || form == Form::VectorStore; }
  bool takesVectorImmediate(int64_t value) const {
    return immediates == Short::Signed ? value >= -16 && value < 16
                                       : immediates == Short::Unsigned && value >= 0 && value < 32;
  }
};

std::span<const OpcodeFacts> allOpcodes();
const OpcodeFacts& factsOf(Opcode opcode);

/// Returns `single` for 4-byte floats, and the same instruction in double precision for 8-byte ones.
Opcode atWidth(Opcode single, int bytes);
/// Does the reverse, and returns any other instruction as it is.
Opcode inSinglePrecision(Opcode opcode);
/// Some instructions come in sizes: bytes of an element, registers of a move, or half the factor of an extension. These
/// two go from the smallest and a size to the instruction, and back.
Opcode ofSize(Opcode smallest, int size);
std::optional<int> sizeAmong(Opcode smallest, Opcode opcode);

/// The instructions that move `bytes` bytes between memory and a register.
Opcode loadOpcode(Bank bank, int bytes, bool zeroExtend = false);
Opcode storeOpcode(Bank bank, int bytes);
/// The reverse, for a scalar load or store.
int bytesMovedBy(Opcode opcode);

constexpr bool fitsImmediate(int64_t value) { return value >= -2048 && value < 2048; }

}  // namespace onnx2rv::backend
