// The float32 functions that the compiler writes out itself. Errors are in units in the last place.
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

/// Special values, a stride through all bit patterns, and many numbers where the functions bend.
std::vector<double> arguments(int seed) {
  std::vector<double> values{NAN};
  for (const float size : {0.0F, FLT_TRUE_MIN, FLT_MIN, 4.0F, 10.0F, 88.72283F, 88.72284F, 103.9F, FLT_MAX, INFINITY})
    values.insert(values.end(), {size, -size});
  Random random(seed);
  for (uint64_t bits = 0; bits < UINT32_MAX; bits += 1 << 19) {
    values.push_back(std::bit_cast<float>(static_cast<uint32_t>(bits + random.between(0, (1 << 19) - 1))));
    for (const double limit : {1, 6, 110}) values.push_back(static_cast<float>(random.real(-limit, limit)));
  }
  return values;
}

double errorOf(double actual, double exact) {
  if (!std::isfinite(static_cast<float>(exact)) || !std::isfinite(actual))
    return actual == static_cast<float>(exact) || (std::isnan(actual) && std::isnan(exact)) ? 0 : INFINITY;
  return std::abs(actual - exact) / std::ldexp(FLT_EPSILON, std::ilogb(std::max<double>(std::abs(exact), FLT_MIN)));
}

class FloatMath : public testing::TestWithParam<Machine> {
 protected:
  static void expectAccuracy(Op op, double (*exact)(double), double bound) {
    const Dims dims{std::ssize(arguments(0))};
    Builder builder;
    const Value input = builder.addInput("x", ElementType::Float32, dims);
    const Value output = builder.map(input.shape(), [&](const Indices& at) { return apply(op, {input(at)}); });
    Emulated code(std::move(builder).finish({{"y", output}}), GetParam());

    double largest = 0;
    double where = 0;
    for (int seed = 0; seed < seedCount(1); ++seed) {
      const std::vector<double> x = arguments(seed);
      const std::vector<double> y = code.run({Tensor::ofReals(ElementType::Float32, dims, x)}).outputs.at(0).reals();
      for (size_t index = 0; index < x.size(); ++index) {
        const double wanted = exact(x[index]);
        // Sigmoid divides by an exponential, which is infinite where the quotient would be subnormal.
        if (op == Op::Sigmoid && wanted < FLT_MIN && y[index] == 0) continue;
        const double error = errorOf(y[index], wanted);
        if (error > largest) {
          largest = error;
          where = x[index];
        }
      }
    }
    fmt::print("largest error of {}: {:.3g}, at {}\n", nameOf(op), largest, where);
    EXPECT_LE(largest, bound);
  }
};

TEST_P(FloatMath, Exp) {
  expectAccuracy(
      Op::Exp, [](double x) { return std::exp(x); }, 1.5);
}
TEST_P(FloatMath, Sigmoid) {
  expectAccuracy(
      Op::Sigmoid, [](double x) { return 1 / (1 + std::exp(-x)); }, 3);
}
TEST_P(FloatMath, Tanh) {
  expectAccuracy(
      Op::Tanh, [](double x) { return std::tanh(x); }, 3);
}
TEST_P(FloatMath, Erf) {
  expectAccuracy(
      Op::Erf, [](double x) { return std::erf(x); }, 3.2);
}

// Soft float has no fused multiply-add, so it rounds more often.
INSTANTIATE_TEST_SUITE_P(, FloatMath,
                         testing::Values(Machine{"rv64gc", kFloat32}, Machine{"rv32imac", kFloat32},
                                         Machine{"rv64gcv", kFloat32}),
                         testing::PrintToStringParamName());

/// `fixed` has every function of its own, in integer arithmetic.
class IntegerFloatMath : public FloatMath {};

TEST_P(IntegerFloatMath, Functions) {
  struct Row {
    Op op;
    double (*exact)(double);
    double bound;
  };
  const std::vector<Row> rows{
      {Op::Exp, std::exp, 5},     {Op::Sigmoid, [](double x) { return 1 / (1 + std::exp(-x)); }, 5},
      {Op::Log, std::log, 1},     {Op::Sqrt, std::sqrt, 1},
      {Op::Tanh, std::tanh, 8},   {Op::Erf, std::erf, 3},
      {Op::Sin, std::sin, 1},     {Op::Cos, std::cos, 1},
      {Op::Tan, std::tan, 3},     {Op::Atan, std::atan, 3},
      {Op::Asin, std::asin, 4},   {Op::Acos, std::acos, 4},
      {Op::Sinh, std::sinh, 12},  {Op::Cosh, std::cosh, 8},
      {Op::Asinh, std::asinh, 4}, {Op::Acosh, std::acosh, 4},
      {Op::Atanh, std::atanh, 4}};
  for (const auto& [op, exact, bound] : rows) expectAccuracy(op, exact, bound);
}

INSTANTIATE_TEST_SUITE_P(, IntegerFloatMath,
                         testing::Values(Machine{"rv32imac", kFixed}, Machine{"rv64imac_zba_zbb", kFixed},
                                         Machine{"rv32imc_zve32x_zvl128b", kFixed}),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace onnx2rv::tests
