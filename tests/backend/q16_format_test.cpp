// Q16.16 as RISC-V code, over its whole range, against long double. Errors are in units of 2^-16.
// Each test prints the largest that it met; ONNX2RV_SEEDS=32 tries every number from -16 to 16.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "frontend/importer.h"
#include "ir/builder.h"
#include "ir/interpreter.h"
#include "tests/support/checks.h"
#include "tests/support/emulated.h"
#include "tests/support/model_maker.h"
#include "tests/support/random.h"

namespace onnx2rv::tests {
namespace {

using namespace ir;
using Real = long double;
using Reals = std::vector<double>;

constexpr double kUnit = 0x1p-16;
constexpr double kLowest = -32768;
constexpr double kHighest = 32768 - kUnit;
constexpr int kDenseStride = 32;

Real saturated(Real value) { return std::clamp<Real>(value, kLowest, kHighest); }
Tensor tensorOf(const Reals& values) { return Tensor::ofReals(ElementType::Float64, {std::ssize(values)}, values); }

/// The powers of two and their neighbours, which include both ends of the range.
Reals edges() {
  Reals values;
  for (int bit = 0; bit < 32; ++bit) {
    for (const int offset : {-1, 0, 1}) {
      const double value = (std::ldexp(1, bit) + offset) * kUnit;
      values.insert(values.end(), {std::min(value, kHighest), std::max(-value, kLowest)});
    }
  }
  return values;
}

/// Every magnitude is as likely as any other.
double anyMagnitude(Random& random) {
  const auto bits = static_cast<int32_t>(random.bits());
  return (bits >> random.between(0, 31)) * kUnit;
}

/// Dense from -16 to 16 and strided over everything. Each round takes other numbers.
Reals sweep(int round) {
  Reals values = edges();
  for (int bits = -(16 << 16) + round; bits < 16 << 16; bits += kDenseStride) values.push_back(bits * kUnit);
  Random random(round);
  for (int64_t bits = INT32_MIN; bits < INT32_MAX; bits += 1 << 18) {
    values.push_back(static_cast<double>(bits + random.between(0, (1 << 18) - 1)) * kUnit);
    values.push_back(anyMagnitude(random));
  }
  return values;
}

class LargestError {
 public:
  void add(Real error, double x, double y = 0) {
    if (!(error <= error_)) {
      error_ = static_cast<double>(error);
      x_ = x;
      y_ = y;
    }
  }

  void expectAtMost(double bound, std::string_view what) const {
    fmt::print("largest error of {}: {:.4g}, at {} {}\n", what, error_, x_, y_ != 0 ? fmt::format("and {}", y_) : "");
    EXPECT_LE(error_, bound) << what;
  }

 private:
  double error_ = 0;
  double x_ = 0;
  double y_ = 0;
};

class FixedPoint : public testing::TestWithParam<Machine> {
 protected:
  static int rounds() { return std::min(seedCount(1), kDenseStride); }

  static Emulated onnxOperator(const std::string& opType, size_t inputs, const Dims& dims,
                               std::vector<frontend::Attribute> attributes = {}) {
    ModelMaker maker;
    Names names;
    while (names.size() < inputs) names.push_back(maker.input(dims));
    return {maker.model({maker.node(opType, names, std::move(attributes))}), GetParam()};
  }

  static Emulated irOperation(Op op, int64_t count) {
    Builder builder;
    const Value x = builder.addInput("x", ElementType::Float32, Dims{count});
    const Value y = builder.map(x.shape(), [&](const Indices& at) { return apply(op, {x(at)}); });
    return {std::move(builder).finish({{"y", y}}), GetParam()};
  }

  static int64_t sweepSize() { return std::ssize(sweep(0)); }

  static void expectSweep(Emulated code, std::string_view name, Real (*exact)(Real), double bound, int status = 0) {
    LargestError largest;
    for (int round = 0; round < rounds(); ++round) {
      const Reals x = sweep(round);
      const sim::Inference inference = code.run({tensorOf(x)});
      EXPECT_EQ(inference.report.status, status) << name;
      const Reals y = inference.outputs.at(0).reals();
      for (size_t index = 0; index < x.size(); ++index)
        largest.add(std::abs(y[index] - saturated(exact(x[index]))) / kUnit, x[index]);
    }
    largest.expectAtMost(bound, name);
  }

  /// Pairs whose result is in range must give status 0, and the others, one at a time, status 1.
  static void expectPairs(const std::string& opType, Real (*exact)(Real, Real), double bound) {
    Reals left;
    Reals right;
    for (const double a : edges()) {
      for (const double b : edges()) left.push_back(a), right.push_back(b);
    }
    Random random(1);
    for (int count = 0; count < 30'000 * rounds(); ++count) {
      left.push_back(anyMagnitude(random));
      right.push_back(anyMagnitude(random));
    }
    Emulated code = onnxOperator(opType, 2, {std::ssize(left)});
    const sim::Inference inference = code.run({tensorOf(left), tensorOf(right)});
    EXPECT_EQ(inference.report.status, 1);
    const Reals results = inference.outputs.at(0).reals();
    LargestError largest;
    std::vector<std::pair<double, double>> overflowing;
    for (size_t index = 0; index < left.size(); ++index) {
      const Real wanted = exact(left[index], right[index]);
      largest.add(std::abs(results[index] - saturated(wanted)) / kUnit, left[index], right[index]);
      if (wanted > kLowest - kUnit / 2 && wanted < kHighest + kUnit / 2) continue;
      if (std::abs(wanted - saturated(wanted)) >= kUnit) overflowing.emplace_back(left[index], right[index]);
      left[index] = right[index] = 1;
    }
    largest.expectAtMost(bound, opType);
    EXPECT_EQ(code.run({tensorOf(left), tensorOf(right)}).report.status, 0);

    Emulated single = onnxOperator(opType, 2, {1});
    for (int count = 0; count < 100; ++count) {
      const auto [a, b] = random.among(overflowing);
      EXPECT_EQ(single.run({tensorOf({a}), tensorOf({b})}).report.status, 1) << a << " and " << b;
    }
  }
};

TEST_P(FixedPoint, Sigmoid) {
  expectSweep(
      onnxOperator("Sigmoid", 1, {sweepSize()}), "sigmoid", [](Real x) { return 1 / (1 + std::exp(-x)); }, 0.55);
}

TEST_P(FixedPoint, Tanh) {
  expectSweep(
      onnxOperator("Tanh", 1, {sweepSize()}), "tanh", [](Real x) { return std::tanh(x); }, 0.55);
}

TEST_P(FixedPoint, Gelu) {
  const auto exact = [](Real x) { return x * (1 + std::erf(x / std::sqrt(2.0L))) / 2; };
  expectSweep(onnxOperator("Gelu", 1, {sweepSize()}), "gelu", exact, 0.6);
}

TEST_P(FixedPoint, GeluByTanh) {
  const auto exact = [](Real x) {
    return x * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715L * x * x * x))) / 2;
  };
  expectSweep(onnxOperator("Gelu", 1, {sweepSize()}, {{"approximate", std::string("tanh")}}), "gelu by tanh", exact,
              0.6);
}

TEST_P(FixedPoint, Erf) {
  expectSweep(
      irOperation(Op::Erf, sweepSize()), "erf", [](Real x) { return std::erf(x); }, 0.55);
}

TEST_P(FixedPoint, Log) {
  expectSweep(
      irOperation(Op::Log, sweepSize()), "log", [](Real x) { return std::log(std::max<Real>(x, 0)); }, 0.55, 1);
}

TEST_P(FixedPoint, Sqrt) {
  expectSweep(
      irOperation(Op::Sqrt, sweepSize()), "sqrt", [](Real x) { return std::sqrt(std::max<Real>(x, 0)); }, 1, 1);
}

TEST_P(FixedPoint, Sin) {
  expectSweep(
      irOperation(Op::Sin, sweepSize()), "sin", [](Real x) { return std::sin(x); }, 1);
}

TEST_P(FixedPoint, Cos) {
  expectSweep(
      irOperation(Op::Cos, sweepSize()), "cos", [](Real x) { return std::cos(x); }, 1);
}

TEST_P(FixedPoint, Atan) {
  expectSweep(
      irOperation(Op::Atan, sweepSize()), "atan", [](Real x) { return std::atan(x); }, 0.55);
}

TEST_P(FixedPoint, Neg) {
  expectSweep(
      onnxOperator("Neg", 1, {sweepSize()}), "Neg", [](Real x) { return -x; }, 0, 1);
}

TEST_P(FixedPoint, Exp) {
  Emulated code = onnxOperator("Exp", 1, {sweepSize()});
  LargestError absolute;
  LargestError relative;
  for (int round = 0; round < rounds(); ++round) {
    const Reals x = sweep(round);
    const Reals y = code.run({tensorOf(x)}).outputs.at(0).reals();
    for (size_t index = 0; index < x.size(); ++index) {
      const Real wanted = saturated(std::exp(static_cast<Real>(x[index])));
      const Real error = std::abs(y[index] - wanted);
      x[index] <= 0 ? absolute.add(error / kUnit, x[index]) : relative.add((error - kUnit / 2) / wanted, x[index]);
    }
  }
  absolute.expectAtMost(0.55, "exp up to 0");
  relative.expectAtMost(5e-8, "exp above 0, relative, beyond the rounding");
}

TEST_P(FixedPoint, FunctionsReportExactlyWhereTheyLeaveTheRange) {
  const auto expectEdge = [](Op op, double inside, double outside) {
    Emulated code = irOperation(op, 1);
    EXPECT_EQ(code.run({tensorOf({inside})}).report.status, 0) << nameOf(op);
    EXPECT_EQ(code.run({tensorOf({outside})}).report.status, 1) << nameOf(op);
  };
  const double lastExponent = std::floor(std::log(kHighest) / kUnit) * kUnit;
  expectEdge(Op::Exp, lastExponent, lastExponent + kUnit);
  expectEdge(Op::Log, kUnit, 0);
  expectEdge(Op::Sqrt, 0, -kUnit);
  expectEdge(Op::Negate, kLowest + kUnit, kLowest);
}

TEST_P(FixedPoint, Add) {
  expectPairs(
      "Add", [](Real a, Real b) { return a + b; }, 0);
}
TEST_P(FixedPoint, Sub) {
  expectPairs(
      "Sub", [](Real a, Real b) { return a - b; }, 0);
}
TEST_P(FixedPoint, Mul) {
  expectPairs(
      "Mul", [](Real a, Real b) { return a * b; }, 0.5);
}
TEST_P(FixedPoint, Div) {
  expectPairs(
      "Div", [](Real a, Real b) { return a == 0   ? 0
                                         : b == 0 ? a * INFINITY
                                                  : a / b; }, 0.5);
}

TEST_P(FixedPoint, Softmax) {
  LargestError largest;
  Random random(1);
  for (const int64_t length : {2, 10, 1000, 70'000}) {
    Reals x;
    const auto addRow = [&](const std::function<double(int64_t)>& element) {
      for (int64_t index = 0; index < length; ++index) x.push_back(std::round(element(index) / kUnit) * kUnit);
    };
    addRow([](int64_t) { return kLowest; });
    addRow([](int64_t index) { return index == 1 ? kHighest : kLowest; });
    // Each of the small terms is below the last place, and together they are not.
    addRow([](int64_t index) { return index == 0 ? 0 : -12.5; });
    for (int64_t row = 0; row < 8000 * rounds() / length; ++row) {
      const double spread = std::exp2(random.real(-3, 14));
      const double centre = random.real(-16000, 16000);
      addRow([&](int64_t) { return centre + random.real(-spread, spread); });
    }
    const Dims dims{std::ssize(x) / length, length};
    const sim::Inference inference = onnxOperator("Softmax", 1, dims).run({tensorOf(x)});
    EXPECT_EQ(inference.report.status, 0);
    for (int64_t start = 0; start < std::ssize(x); start += length) {
      const std::span<const double> row(&x[start], length);
      const Real peak = std::ranges::max(row);
      Real sum = 0;
      for (const double each : row) sum += std::exp(each - peak);
      for (int64_t index = 0; index < length; ++index) {
        const Real error = inference.outputs.at(0).real(start + index) - std::exp(row[index] - peak) / sum;
        largest.add(std::abs(error) / kUnit, row[index], static_cast<double>(length));
      }
    }
  }
  largest.expectAtMost(1, "softmax");
}

INSTANTIATE_TEST_SUITE_P(, FixedPoint,
                         testing::Values(Machine{"rv32imac", kQ16}, Machine{"rv64imac", kQ16},
                                         Machine{"rv32imc_zve32x_zvl128b", kQ16}),
                         testing::PrintToStringParamName());

/// One contraction with everything that can be fused into it.
struct Layer {
  bool depthwise;
  bool constantWeights;
  bool residual;
  bool relu;
  double weightSize;
};

class LargeContractions : public testing::TestWithParam<Machine> {
 protected:
  static constexpr int64_t kChannels = 5;

  /// Checks runs whose inputs and residuals go from small to the whole range.
  void expectNoWrap(const Layer& layer) {
    const Dims dims{1, 4, 4, kChannels};
    const int64_t terms = layer.depthwise ? 9 : 9 * kChannels;
    const Tensor weights = random_.tensor({1, kChannels, terms}, -layer.weightSize, layer.weightSize);
    Builder builder;
    Contraction contraction{.input = builder.addInput("x", ElementType::Float32, dims),
                            .weights = Value(weights),
                            .rows = {.size = 3, .padding = 1},
                            .columns = {.size = 3, .padding = 1},
                            .groups = layer.depthwise ? kChannels : 1,
                            .bias = Value(random_.tensor({kChannels}, -layer.weightSize, layer.weightSize))};
    if (layer.residual) contraction.residual = builder.addInput("residual", ElementType::Float32, dims);
    if (!layer.constantWeights) contraction.weights = builder.addInput("weights", ElementType::Float32, weights.dims());
    if (layer.relu) contraction.low = 0;
    const Value y = builder.contract(contraction, shapeOf(dims));
    const Function function = std::move(builder).finish({{"y", y}});
    Emulated code(function, GetParam());

    for (int run = 0; run < 40; ++run) {
      const double size = std::min(std::exp2(random_.real(-2, 17)), 32767.0);
      const double residualSize = random_.among(Reals{1, 16000, 32767});
      std::vector inputs{random_.tensor(dims, -size, size)};
      if (layer.residual) inputs.push_back(random_.tensor(dims, -residualSize, residualSize));
      if (!layer.constantWeights) inputs.push_back(weights);
      const Reals exact = interpret(function, inputs).values[0].reals();
      const sim::Inference inference = code.run(inputs);

      // The sums have 32 bits for the most that the products could come to; the interpreter rounds to float32.
      const double reach = static_cast<double>(terms) * layer.weightSize * std::max(size, 1.0);
      const double tolerance = 2 * kUnit + 0x1p-23 * (reach + (layer.residual ? residualSize : 0));
      double excess = -INFINITY;
      for (size_t index = 0; index < exact.size(); ++index) {
        ASSERT_NEAR(inference.outputs.at(0).real(static_cast<int64_t>(index)), saturated(exact[index]), tolerance)
            << "inputs up to " << size;
        excess = std::max(excess, std::abs(exact[index]) - kHighest);
      }
      if (std::abs(excess) > tolerance) {
        ASSERT_EQ(inference.report.status, excess > 0 ? 1 : 0) << "inputs up to " << size;
      }
    }
  }

  Random random_{1};
};

TEST_P(LargeContractions, SaturateAndNeverWrap) {
  for (int flags = 0; flags < 16 * seedCount(1) && flags < 256; ++flags) {
    // Those with an even number of flags set hold every pair of them.
    if (flags < 16 && std::popcount(static_cast<unsigned>(flags)) % 2 != 0) continue;
    const Layer layer{(flags & 1) != 0, (flags & 2) != 0, (flags & 4) != 0, (flags & 8) != 0,
                      random_.among(Reals{0.01, 1, 1, 50, 3000, 32767})};
    SCOPED_TRACE(fmt::format("flags {}, weights up to {}", flags, layer.weightSize));
    expectNoWrap(layer);
  }
}

TEST_P(LargeContractions, AreRightJustBelowTheLimit) {
  for (const bool constantWeights : {true, false}) {
    const Tensor weights = Tensor::ofReals(ElementType::Float32, {4, 1}, {2, 2, 2, 2});
    ModelMaker maker;
    const std::string x = maker.input({1, 4});
    const std::string residual = maker.input({1, 1});
    const std::string product =
        maker.node("MatMul", {x, constantWeights ? maker.constant(weights) : maker.input({4, 1})});
    Emulated code(maker.model({maker.node("Add", {product, residual})}), GetParam());
    const auto expect = [&](const Reals& input, double addend, double result, int status) {
      std::vector inputs{tensorOf(input), tensorOf({addend})};
      if (!constantWeights) inputs.push_back(weights);
      const sim::Inference inference = code.run(inputs);
      EXPECT_NEAR(inference.outputs.at(0).real(0), result, status == 1 ? 0 : 0x1p-9);
      EXPECT_EQ(inference.report.status, status) << result;
    };
    expect({4096, 4096, 4096, 4095.75}, 0.25, 32767.75, 0);
    expect({4096, 4096, 4096, 4095.75}, 0.75, kHighest, 1);
    expect({-4096, -4096, -4096, -4095.75}, -0.25, -32767.75, 0);
    expect({-4096, -4096, -4096, -4095.75}, -0.75, kLowest, 1);
    expect({0, 0, 0, 0.125}, 32767.5, 32767.75, 0);
    expect({0, 0, 0, 0.125}, kHighest, kHighest, 1);
    expect({kLowest, kLowest, kLowest, kLowest}, kLowest, kLowest, 1);
    expect({kHighest, kHighest, kHighest, kHighest}, kHighest, kHighest, 1);
    // Only the result has to fit, and no partial sum.
    expect({30000, 30000, -30000, -29999}, 1, 3, 0);
    expect({10000, 10000, 0, 0}, -32000, 8000, 0);
  }
}

INSTANTIATE_TEST_SUITE_P(, LargeContractions,
                         testing::Values(Machine{"rv32imac", kQ16}, Machine{"rv64imac", kQ16}, Machine{"rv32ec", kQ16}),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace onnx2rv::tests
