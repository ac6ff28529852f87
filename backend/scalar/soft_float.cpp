#include "backend/scalar/soft_float.h"

#include "support/error.h"

namespace onnx2rv::backend {
namespace {

using enum Opcode;

/// Every register here holds a word, which RV64 keeps sign-extended.
class SoftFloatWriter {
 public:
  explicit SoftFloatWriter(MachineBuilder& code) : code_(code), isRv64_(code.isa().xlen() == 64) {
    const std::vector<Reg> parameters = code.parameters(2);
    // The psABI leaves the upper half of a soft float's register undefined.
    a_ = word(parameters[0]);
    b_ = word(parameters[1]);
  }

  void add() {
    const Reg larger = left(a_, 1);
    const Reg smaller = left(b_, 1);
    code_.when({Bltu, larger, smaller}, [&] {
      const Reg other = code_.copy(a_);
      code_.move(a_, b_);
      code_.move(b_, other);
      code_.move(larger, smaller);
      code_.move(smaller, left(b_, 1));
    });
    const Reg exponent = right(larger, 24);
    const Reg otherExponent = right(smaller, 24);
    const Reg distance = code_.op(Sub, exponent, otherExponent);
    code_.rarely({Blt, code_.constant(kSignificandBits + 2), distance}, [&] { code_.leave(a_); });

    const Reg signBit = code_.constant(INT32_MIN);
    const Reg signs = code_.op(Xor, a_, b_);
    code_.rarely({Beq, exponent, code_.constant(kLastExponent)}, [&] {
      code_.when({Beq, signs, signBit}, [&] { leaveNan(); });
      code_.leave(a_);
    });
    const Reg sum = right(code_.op(Or, left(a_, 8), signBit), 1);
    const Reg term = right(code_.op(Or, left(b_, 8), signBit), 1);
    code_.rarely({Beq, otherExponent}, [&] {
      code_.when({Beq, larger}, [&] { code_.leave(code_.op(And, a_, b_)); });
      // A subnormal has no leading one, and the scale of the exponent 1.
      const Reg leadingOne = right(signBit, 1);
      code_.assign(term, Xor, term, leadingOne);
      code_.advance(distance, -1);
      code_.when({Beq, exponent}, [&] {
        code_.assign(sum, Xor, sum, leadingOne);
        code_.advance(exponent, 1);
        code_.advance(distance, 1);
      });
    });

    const Reg aligned = rightAndSticky(term, distance);
    code_.choose(
        {Bge, signs},
        [&] {
          code_.assign(sum, isRv64_ ? Addw : Add, sum, aligned);
          takeInCarry(exponent, sum);
        },
        [&] {
          code_.assign(sum, Sub, sum, aligned);
          code_.rarely({Beq, sum}, [&] { code_.leave(kZero); });
          code_.whileHolds({Blt, sum, right(signBit, 1)}, 2, [&] {
            code_.assign(sum, Slli, sum, 1);
            code_.advance(exponent, -1);
          });
        });
    leaveRounded(code_.op(And, a_, signBit), code_.plus(exponent, -1), sum);
  }

  void multiply() {
    const Reg sign = signOf(code_.op(Xor, a_, b_));
    withOrdinaryFactors(sign, false, [&](const Unpacked& x, const Unpacked& y) {
      const Reg field = code_.plus(code_.op(Add, x.exponent, y.exponent), -kBias - 1);
      const Reg product = upperWordAndSticky(x.significand, y.significand);
      takeInCarry(field, product);
      leaveRounded(sign, field, product);
    });
  }

  void divide() {
    const Reg sign = signOf(code_.op(Xor, a_, b_));
    withOrdinaryFactors(sign, true, [&](const Unpacked& x, const Unpacked& y) {
      const Reg field = code_.plus(code_.op(Sub, x.exponent, y.exponent), kBias - 1);
      const Reg rest = right(x.significand, 8);
      const Reg divisor = right(y.significand, 8);
      code_.when({Blt, rest, divisor}, [&] {
        code_.assign(rest, Slli, rest, 1);
        code_.advance(field, -1);
      });
      code_.assign(rest, Sub, rest, divisor);
      const Reg quotient = code_.constant(1);
      appendQuotientBits(quotient, rest, divisor);
      leaveRounded(sign, field, code_.op(Or, quotient, code_.op(Sltu, kZero, rest)));
    });
  }

  void remainder() {
    const Reg size = left(a_, 1);
    const Reg otherSize = left(b_, 1);
    const Reg infinity = code_.constant(kShiftedInfinity);
    code_.when({Bgeu, size, infinity}, [&] { leaveNan(); });
    code_.when({Bgeu, code_.plus(otherSize, -1), infinity}, [&] { leaveNan(); });
    code_.when({Bltu, size, otherSize}, [&] { code_.leave(a_); });
    const Unpacked x = unpack(a_);
    const Unpacked y = unpack(b_);
    normalizeSubnormal(x, a_);
    normalizeSubnormal(y, b_);
    const Reg rest = right(x.significand, 8);
    const Reg divisor = right(y.significand, 8);
    const auto reduce = [&] { code_.when({Bge, rest, divisor}, [&] { code_.assign(rest, Sub, rest, divisor); }); };
    reduce();
    code_.whileHolds({Blt, y.exponent, x.exponent}, 4, [&] {
      code_.assign(rest, Slli, rest, 1);
      code_.advance(x.exponent, -1);
      reduce();
    });
    const Reg sign = signOf(a_);
    code_.when({Beq, rest}, [&] { code_.leave(sign); });
    leaveScaled(sign, rest, code_.plus(y.exponent, -kBias - (kSignificandBits - 1)));
  }

  void ldexp() {
    const auto leaveIfNan = [&] { code_.when({Bge, b_, code_.constant(ir::kLeastNanExponent)}, [&] { leaveNan(); }); };
    code_.when({Beq, a_}, [&] {
      leaveIfNan();
      code_.leave(kZero);
    });
    const Reg sign = signOf(a_);
    code_.when({Blt, a_}, [&] {
      code_.assign(a_, isRv64_ ? Subw : Sub, kZero, a_);
      takeInCarry(b_, a_);
    });
    leaveScaled(sign, a_, b_, leaveIfNan);
  }

 private:
  static constexpr int kBias = 127;
  static constexpr int kLastExponent = 255;
  static constexpr int kSignificandBits = 24;
  static constexpr int32_t kInfinity = 0x7f800000;
  /// A float that is shifted left by one has lost its sign, and compares as its magnitude does.
  static constexpr auto kShiftedInfinity = static_cast<int32_t>(0xff000000);

  /// The exponent is biased, and the significand has its leading one in bit 31.
  struct Unpacked {
    Reg exponent;
    Reg significand;
  };

  Reg word(Reg value) { return isRv64_ ? code_.op(Addiw, value, 0) : value; }
  Reg left(Reg value, int amount) { return code_.op(isRv64_ ? Slliw : Slli, value, amount); }
  Reg right(Reg value, int amount) { return code_.op(isRv64_ ? Srliw : Srli, value, amount); }
  Reg signOf(Reg bits) { return code_.op(And, bits, code_.constant(INT32_MIN)); }
  Reg isEqual(Reg x, Reg y) { return code_.op(Sltiu, y == kZero ? x : code_.op(Xor, x, y), 1); }
  void leaveNan() { code_.leave(code_.constant(0x7fc00000)); }

  /// The last bit is sticky: it is set if any bit was lost, which is all that rounding needs to know of those.
  Reg rightAndSticky(Reg positive, Reg amount) {
    const Reg kept = code_.op(Srl, positive, amount);
    return code_.op(Or, kept, code_.op(Sltu, code_.op(Sll, kept, amount), positive));
  }

  /// Brings a leading one in bit 31 down to bit 30.
  void takeInCarry(Reg exponent, Reg significand) {
    code_.when({Blt, significand}, [&] {
      code_.assign(significand, Or, right(significand, 1), code_.op(Andi, significand, 1));
      code_.advance(exponent, 1);
    });
  }

  Unpacked unpack(Reg bits) {
    return {right(left(bits, 1), 24), code_.op(Or, left(bits, 8), code_.constant(INT32_MIN))};
  }

  /// The number must not be zero.
  void normalizeSubnormal(const Unpacked& number, Reg bits) {
    code_.when({Beq, number.exponent}, [&] {
      code_.move(number.significand, left(bits, 9));
      code_.whileHolds({Bge, number.significand}, 2, [&] {
        code_.move(number.significand, left(number.significand, 1));
        code_.advance(number.exponent, -1);
      });
    });
  }

  /// Runs `finish` unless a zero, an infinity or a NaN settles the product or the quotient.
  void withOrdinaryFactors(Reg sign, bool divides,
                           const std::function<void(const Unpacked&, const Unpacked&)>& finish) {
    const Label special = code_.newLabel();
    const Label ordinary = code_.newLabel();
    const Unpacked x = unpack(a_);
    const Unpacked y = unpack(b_);
    const Reg normalExponents = code_.constant(kLastExponent - 1);
    for (const Reg exponent : {x.exponent, y.exponent})
      code_.branch({Bgeu, code_.plus(exponent, -1), normalExponents}, special);
    code_.bind(ordinary);
    finish(x, y);

    code_.bind(special);
    const Reg size = left(a_, 1);
    const Reg otherSize = left(b_, 1);
    const Reg infinity = code_.constant(kShiftedInfinity);
    for (const Reg each : {size, otherSize}) code_.when({Bltu, infinity, each}, [&] { leaveNan(); });
    const Reg vanishes = code_.op(Or, isEqual(size, kZero), isEqual(otherSize, divides ? infinity : kZero));
    code_.when({Bne, code_.op(Or, isEqual(size, infinity), isEqual(otherSize, divides ? kZero : infinity))}, [&] {
      code_.when({Bne, vanishes}, [&] { leaveNan(); });
      code_.leave(code_.op(Or, sign, code_.constant(kInfinity)));
    });
    code_.when({Bne, vanishes}, [&] { code_.leave(sign); });
    normalizeSubnormal(x, a_);
    normalizeSubnormal(y, b_);
    code_.jump(ordinary);
  }

  Reg upperWordAndSticky(Reg x, Reg y) {
    if (code_.isa().canMultiply() && isRv64_) {
      const Reg product = code_.op(Mul, right(x, 8), right(y, 8));
      return code_.op(Or, word(code_.op(Srli, product, 16)), code_.op(Sltu, kZero, code_.op(Slli, product, 48)));
    }
    if (code_.isa().canMultiply())
      return code_.op(Or, code_.op(Mulhu, x, y), code_.op(Sltu, kZero, code_.op(Mul, x, y)));

    const Reg addend = right(x, 1);
    const Reg bits = right(y, 8);
    const Reg product = code_.copy(kZero);
    const Reg lost = code_.copy(kZero);
    code_.loop(kSignificandBits, [&] {
      code_.assign(lost, Or, lost, product);
      code_.move(product, right(product, 1));
      code_.when({Bne, code_.op(Andi, bits, 1)}, [&] { code_.assign(product, isRv64_ ? Addw : Add, product, addend); });
      code_.assign(bits, Srli, bits, 1);
      return Condition{Bne, bits};
    });
    return code_.op(Or, product, code_.op(Andi, lost, 1));
  }

  /// Continues a long division for 30 bits. The divisor has 24, which leaves a word room for 8 in each step.
  void appendQuotientBits(Reg quotient, Reg rest, Reg divisor) {
    const auto makeRoom = [&](int bits) {
      for (const Reg value : {quotient, rest}) code_.assign(value, Slli, value, bits);
    };
    if (code_.isa().has("m")) {
      for (const int bits : {8, 8, 8, 6}) {
        makeRoom(bits);
        const Reg digit = code_.op(Divu, rest, divisor);
        code_.assign(quotient, Or, quotient, digit);
        code_.assign(rest, Sub, rest, code_.op(Mul, digit, divisor));
      }
      return;
    }
    code_.repeat(30, [&] {
      makeRoom(1);
      code_.when({Bge, rest, divisor}, [&] {
        code_.assign(rest, Sub, rest, divisor);
        code_.advance(quotient, 1);
      });
    });
  }

  /// Leaves with magnitude * 2^exponent. The magnitude is a positive int32.
  void leaveScaled(
      Reg sign, Reg magnitude, Reg exponent, const MachineBuilder::Body& outOfRange = [] {}) {
    const Reg field = code_.plus(exponent, 30 + kBias - 1);
    if (code_.isa().has("zbb")) {
      const Reg room = code_.plus(code_.op(isRv64_ ? Clzw : Clz, magnitude), -1);
      return leaveRounded(sign, code_.op(Sub, field, room), code_.op(Sll, magnitude, room), outOfRange);
    }
    const auto hasRoom = [&](int bits) { return Condition{Beq, right(magnitude, 31 - bits)}; };
    const auto raise = [&](int bits) {
      code_.assign(magnitude, Slli, magnitude, bits);
      code_.advance(field, -bits);
    };
    // Most mantissas have less room than a byte, and one test passes them on.
    code_.when(hasRoom(8), [&] {
      code_.loop(1, [&] {
        raise(8);
        return hasRoom(8);
      });
    });
    for (const int bits : {4, 2, 1}) code_.when(hasRoom(bits), [&] { raise(bits); });
    leaveRounded(sign, field, magnitude, outOfRange);
  }

  /// The significand has its leading one in bit 30. That is added to the field, which is therefore one too small.
  /// `outOfRange` runs first where the result is no normal number.
  void leaveRounded(
      Reg sign, Reg field, Reg significand, const MachineBuilder::Body& outOfRange = [] {}) {
    code_.rarely({Bgeu, field, code_.constant(kLastExponent - 1)}, [&] {
      outOfRange();
      code_.when({Bge, field}, [&] { code_.leave(code_.op(Or, sign, code_.constant(kInfinity))); });
      const Reg amount = code_.op(Sub, kZero, field);
      code_.lowerTo(amount, code_.constant(31));
      code_.move(significand, rightAndSticky(significand, amount));
      code_.move(field, kZero);
    });
    const Reg isOdd = code_.op(Andi, right(significand, 7), 1);
    const Reg rounded = right(code_.op(Add, code_.plus(significand, 0x3f), isOdd), 7);
    code_.leave(code_.op(Or, sign, code_.op(Add, left(field, 23), rounded)));
  }

  MachineBuilder& code_;
  bool isRv64_;
  Reg a_;
  Reg b_;
};

}  // namespace

Callee softFloatRoutine(Module& module, ir::Op op) {
  const auto routine = [&](const std::string& name, const std::string& note, void (SoftFloatWriter::*write)()) {
    return module.helper(name, note, [&](MachineBuilder& code) { (SoftFloatWriter(code).*write)(); });
  };
  switch (op) {
    case ir::Op::Add: return routine("float_add", "The float a0 + a1.", &SoftFloatWriter::add);
    case ir::Op::Multiply: return routine("float_multiply", "The float a0 * a1.", &SoftFloatWriter::multiply);
    case ir::Op::Divide: return routine("float_divide", "The float a0 / a1.", &SoftFloatWriter::divide);
    case ir::Op::Remainder: return routine("float_remainder", "The float fmod(a0, a1).", &SoftFloatWriter::remainder);
    case ir::Op::Ldexp: return routine("float_ldexp", "The float a0 * 2^a1, of integers.", &SoftFloatWriter::ldexp);
    default: bug("the operation has no soft-float routine");
  }
}

}  // namespace onnx2rv::backend
