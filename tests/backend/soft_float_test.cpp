// The generated routines of float32, as RISC-V code, against the host's own floats.
#include <algorithm>
#include <bit>
#include <cfloat>
#include <cmath>

#include "ir/builder.h"
#include "tests/support/checks.h"
#include "tests/support/emulated.h"
#include "tests/support/random.h"

namespace onnx2rv::tests {
namespace {

using namespace ir;

struct Pairs {
  std::vector<double> left;
  std::vector<double> right;

  void add(float a, float b) {
    left.push_back(a);
    right.push_back(b);
  }
};

/// These are all pairs of the special values, and random pairs that cancel, tie, underflow and overflow.
Pairs operandPairs() {
  std::vector<float> special{NAN, -NAN};
  for (const float size : {0.0F, FLT_TRUE_MIN, 3 * FLT_TRUE_MIN, FLT_MIN - FLT_TRUE_MIN, FLT_MIN, 0x1p-24F, 0.5F, 1.0F,
                           1 + FLT_EPSILON, 2.0F, 3.0F, 2.5F, 0x1p24F, FLT_MAX, INFINITY})
    special.insert(special.end(), {size, -size});
  Pairs pairs;
  for (const float a : special) {
    for (const float b : special) pairs.add(a, b);
  }
  Random random(1);
  const auto anyFloat = [&] {
    const uint32_t lowZeros = UINT32_MAX << random.between(0, 23);
    return std::bit_cast<float>(static_cast<uint32_t>(random.bits()) & lowZeros);
  };
  for (int count = 0; count < 5000 * seedCount(1); ++count) {
    const float a = anyFloat();
    int exponent = 0;
    const float fraction = std::frexp(anyFloat(), &exponent);
    std::frexp(a, &exponent);
    pairs.add(a, anyFloat());
    pairs.add(a, std::ldexp(fraction, exponent + static_cast<int>(random.between(-28, 28))));
    pairs.add(a, std::ldexp(fraction, static_cast<int>(random.between(-152, -122)) - exponent));
    pairs.add(a, -std::bit_cast<float>(std::bit_cast<uint32_t>(a) + static_cast<uint32_t>(random.between(0, 300))));
    pairs.add(static_cast<float>(random.real(0, 20)), static_cast<float>(random.real(-8, 8)));
    pairs.add(static_cast<float>(random.between(-9, 9)), static_cast<float>(random.between(-7, 7)));
  }
  return pairs;
}

class SoftFloat : public testing::TestWithParam<Machine> {
 protected:
  using Formula = std::function<Expr(const Expr&, const Expr&)>;

  /// With no `units`, even the sign of a zero must be right.
  void expectEqual(std::string_view name, const Formula& formula, const std::function<float(float, float)>& exact,
                   double units = 0) const {
    const Dims dims{std::ssize(pairs_.left)};
    Builder builder;
    const Value a = builder.addInput("a", ElementType::Float32, dims);
    const Value b = builder.addInput("b", ElementType::Float32, dims);
    const Value y = builder.map(a.shape(), [&](const Indices& at) { return cast(formula(a(at), b(at)), a.type()); });
    const std::vector inputs{Tensor::ofReals(a.type(), dims, pairs_.left),
                             Tensor::ofReals(a.type(), dims, pairs_.right)};
    const Tensor results = Emulated(std::move(builder).finish({{"y", y}}), GetParam()).run(inputs).outputs.at(0);
    for (int64_t index = 0; index < dims[0]; ++index) {
      const auto actual = static_cast<float>(results.real(index));
      const float wanted = exact(static_cast<float>(pairs_.left[index]), static_cast<float>(pairs_.right[index]));
      if (std::isnan(actual) && std::isnan(wanted)) continue;
      if (std::abs(actual - wanted) < units * std::max(FLT_EPSILON * std::abs(wanted), FLT_TRUE_MIN)) continue;
      ASSERT_EQ(std::bit_cast<uint32_t>(actual), std::bit_cast<uint32_t>(wanted)) << fmt::format(
          "{} of {} and {} is {}, not {}", name, pairs_.left[index], pairs_.right[index], actual, wanted);
    }
  }

  void expectEqual(Op op, const std::function<float(float, float)>& exact, double units = 0) const {
    const auto formula = [op](const Expr& a, const Expr& b) { return apply(op, {a, b}); };
    expectEqual(nameOf(op), formula, exact, units);
  }

 private:
  Pairs pairs_ = operandPairs();
};

TEST_P(SoftFloat, ArithmeticIsIeee) {
  expectEqual(Op::Add, std::plus());
  expectEqual(Op::Subtract, std::minus());
  expectEqual(Op::Multiply, std::multiplies());
  expectEqual(Op::Divide, std::divides());
  expectEqual(Op::Remainder, [](float a, float b) { return std::fmod(a, b); });
}

TEST_P(SoftFloat, ComparisonsAreIeee) {
  expectEqual(Op::Less, std::less());
  expectEqual(Op::LessEqual, std::less_equal());
  expectEqual(Op::Equal, std::equal_to());
  expectEqual(Op::NotEqual, std::not_equal_to());
  // Either zero is a right answer where the two meet.
  constexpr double kUnderOneUnit = 0.1;
  expectEqual(
      Op::Min, [](float a, float b) { return std::isunordered(a, b) ? NAN : std::min(a, b); }, kUnderOneUnit);
  expectEqual(
      Op::Max, [](float a, float b) { return std::isunordered(a, b) ? NAN : std::max(a, b); }, kUnderOneUnit);
}

TEST_P(SoftFloat, LdexpRoundsOnce) {
  // The floats' bits serve as any mantissas, and as exponents from -256 to 255.
  const auto formula = [](const Expr& a, const Expr& b) {
    const auto bitsOf = [](const Expr& x) { return bitCast(select(equal(x, x), x, 0), ElementType::Int32); };
    return ldexp(bitsOf(a), bitsOf(b) >> 23);
  };
  expectEqual("ldexp", formula, [](float a, float b) {
    const auto bitsOf = [](float x) { return std::isnan(x) ? 0 : std::bit_cast<int32_t>(x); };
    return static_cast<float>(std::ldexp(static_cast<double>(bitsOf(a)), bitsOf(b) >> 23));
  });
}

TEST_P(SoftFloat, PowIsClose) {
  // A subnormal power counts as zero, and the error grows with the result's exponent.
  const auto formula = [](const Expr& a, const Expr& b) { return apply(Op::Pow, {a, select(abs(b) < FLT_MIN, 0, b)}); };
  const auto exact = [](float a, float b) {
    return static_cast<float>(std::pow<double, double>(a, std::abs(b) < FLT_MIN ? 0 : b));
  };
  expectEqual("pow", formula, exact, 8);
}

INSTANTIATE_TEST_SUITE_P(, SoftFloat,
                         testing::Values(Machine{"rv32imac", kFixed}, Machine{"rv64imac_zba_zbb", kFixed},
                                         Machine{"rv32ec", kFixed}, Machine{"rv64i", kFixed},
                                         Machine{"rv32imc_zve32x_zvl128b", kFixed}),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace onnx2rv::tests
