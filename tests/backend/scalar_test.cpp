// Scalar expressions as RISC-V code: register pairs, soft float, and calls into libgcc and libm.
#include <algorithm>
#include <cfloat>
#include <cmath>

#include "ir/builder.h"
#include "ir/interpreter.h"
#include "ir/text/printer.h"
#include "tests/support/checks.h"
#include "tests/support/emulated.h"
#include "tests/support/random.h"

namespace onnx2rv::tests {
namespace {

using namespace ir;
using enum ElementType;
using Numbers = std::vector<Number>;

const std::vector kIntegers{Int8, UInt8, Int16, UInt16, Int32, UInt32, Int64, UInt64};
const std::vector kFloats{Float32, Float64};
const std::vector kTypes{Bool, Int8, UInt8, Int16, UInt16, Int32, UInt32, Int64, UInt64, Float32, Float64};
const std::vector kComparisons{Op::Less, Op::LessEqual, Op::Equal, Op::NotEqual};
const std::vector kIntegerOps{Op::Add, Op::Subtract, Op::Multiply, Op::Divide, Op::Remainder,
                              Op::Min, Op::Max,      Op::And,      Op::Or,     Op::Xor};

/// Prime, so that stepping through the edges at different speeds pairs each with each.
constexpr int64_t kEdges = 29;

Numbers edgesOf(ElementType type) {
  Numbers numbers;
  if (isFloat(type)) {
    const double largest = type == Float32 ? FLT_MAX : DBL_MAX;
    const double least = type == Float32 ? FLT_TRUE_MIN : DBL_TRUE_MIN;
    for (const double size :
         {0.0, least, 0.3, 0.5, 1.0, 2.5, 3.0, 200.7, 8388607.5, 0x1p31, 5e9, 0x1p63, largest, double{INFINITY}})
      numbers.insert(numbers.end(), {roundedTo(type, size), roundedTo(type, -size)});
    numbers.push_back({.real = NAN});
    return numbers;
  }
  const Interval limits = Interval::of(type);
  for (const Wide value : std::initializer_list<Wide>{0,
                                                      1,
                                                      2,
                                                      3,
                                                      7,
                                                      31,
                                                      32,
                                                      64,
                                                      127,
                                                      128,
                                                      2047,
                                                      2048,
                                                      -1,
                                                      -2,
                                                      -7,
                                                      -2048,
                                                      -2049,
                                                      65536,
                                                      INT32_MAX,
                                                      INT32_MIN,
                                                      UINT32_MAX,
                                                      Wide{1} << 32,
                                                      (1 << 24) + 1,
                                                      0x123456789abcdef1,
                                                      -0x7edcba9876543211,
                                                      limits.low,
                                                      limits.low + 1,
                                                      limits.high,
                                                      limits.high / 2 + 1})
    numbers.push_back(wrappedTo(type, type == Bool ? value & 1 : value));
  return numbers;
}

/// An expression beside its value at each index. The values come from ir::evaluate alone, so they also judge the
/// simplifications and the ranges, which the interpreter would take on trust.
struct Term {
  std::function<Expr(const Expr& index)> at;
  ElementType type;
  Numbers values;
  std::string text;
};

/// Gathers many expressions as the outputs of one function, because starting QEMU takes longer than running them.
class Sheet {
 public:
  static constexpr int64_t kCount = kEdges * kEdges;

  /// Any two of the three inputs of a type meet in every pair of edges.
  Term input(ElementType type, int which) {
    const auto [known, isNew] = inputTerms_.try_emplace({type, which});
    if (!isNew) return known->second;
    const Numbers edges = edgesOf(type);
    Numbers values;
    for (int64_t index = 0; index < kCount; ++index)
      values.push_back(edges.at((index / kEdges + index * which) % kEdges));
    const std::string name = fmt::format("{}_{}", nameOf(type), which);
    const Value value = builder_.addInput(name, type, Dims{kCount});
    inputs_.push_back(generateTensor(type, {kCount}, [&](int64_t index) { return values[index]; }));
    return known->second = {[value](const Expr& index) { return value({index}); }, type, values, name};
  }

  static Term constant(ElementType type, Number value) {
    return {[=](const Expr&) { return literal(type, value); }, type, Numbers(kCount, value), textOf(value, type)};
  }
  static Term constant(ElementType type, int64_t value) {
    return constant(type, convert({.integer = value}, Int64, type));
  }

  Term operation(Op op, const std::vector<Term>& operands) {
    return operation(op,
                     isComparison(op)         ? Bool
                     : op == Op::LeadingZeros ? Int32
                                              : operands[op == Op::Select ? 1 : 0].type,
                     operands);
  }

  Term operation(Op op, ElementType type, const std::vector<Term>& operands) {
    Term term{{}, type, {}, fmt::format("{}:{}(", nameOf(op), nameOf(type))};
    std::vector<decltype(Term::at)> parts;
    for (const Term& operand : operands) {
      parts.push_back(operand.at);
      term.text += operand.text + (parts.size() < operands.size() ? ", " : ")");
    }
    term.at = [=](const Expr& index) {
      std::vector<Expr> x;
      x.reserve(parts.size());
      for (const auto& part : parts) x.push_back(part(index));
      if (op == Op::Cast) return cast(x[0], type);
      if (op == Op::Saturate) return saturate(x[0], type);
      return op == Op::BitCast ? bitCast(x[0], type) : ir::apply(op, x);
    };
    std::array<Number, 3> numbers;
    for (int64_t index = 0; index < kCount; ++index) {
      for (size_t each = 0; each < operands.size(); ++each) numbers[each] = operands[each].values[index];
      term.values.push_back(evaluate(op, type, operands[0].type, {numbers.data(), operands.size()}, status_));
    }
    return term;
  }

  Term shift(Op op, const Term& value, const Term& amount) {
    return operation(op, {value, operation(Op::And, {amount, constant(Int32, bitsOf(value.type) - 1)})});
  }

  /// With no `tolerance`, in units in the last place, even the sign of a zero must be right.
  void add(const Term& term, std::optional<double> tolerance = {}) {
    outputs_.emplace_back(term.text, builder_.map({kCount}, [&](const Indices& at) { return term.at(at[0]); }));
    expected_.emplace_back(term, tolerance);
  }

  void check(const Machine& core) && {
    const Function function = std::move(builder_).finish(outputs_);
    const sim::Inference inference = Emulated(function, core).run(inputs_);
    EXPECT_EQ(inference.report.status, static_cast<int>(status_));
    const Interpretation interpretation = interpret(function, inputs_);
    for (size_t index = 0; index < expected_.size(); ++index) {
      const auto& [term, tolerance] = expected_[index];
      EXPECT_TRUE(matches(inference.outputs.at(index), term, tolerance));
      EXPECT_TRUE(matches(interpretation.values.at(index), term, tolerance)) << "in the interpreter";
    }
  }

 private:
  static std::string textOf(Number value, ElementType type) {
    return isFloat(type) ? fmt::format("{}", value.real) : fmt::format("{}", wideOf(value, type));
  }

  static bool agree(Number actual, Number wanted, ElementType type, std::optional<double> tolerance) {
    if (bitPatternOf(actual, type) == bitPatternOf(wanted, type)) return true;
    if (isInteger(type)) return false;
    if (std::isnan(actual.real) && std::isnan(wanted.real)) return true;
    const double unit = type == Float32 ? std::max<double>(FLT_EPSILON * std::abs(wanted.real), FLT_TRUE_MIN)
                                        : std::max(DBL_EPSILON * std::abs(wanted.real), DBL_TRUE_MIN);
    return tolerance && std::isfinite(wanted.real) && std::abs(actual.real - wanted.real) <= *tolerance * unit;
  }

  testing::AssertionResult matches(const Tensor& actual, const Term& term, std::optional<double> tolerance) const {
    for (int64_t index = 0; index < kCount; ++index) {
      if (agree(actual.at(index), term.values[index], term.type, tolerance)) continue;
      testing::AssertionResult failure = testing::AssertionFailure();
      failure << term.text << " is " << textOf(actual.at(index), term.type) << ", not "
              << textOf(term.values[index], term.type);
      for (const auto& [key, input] : inputTerms_) {
        if (term.text.find(input.text) != std::string::npos)
          failure << ", " << input.text << " = " << textOf(input.values[index], input.type);
      }
      return failure;
    }
    return testing::AssertionSuccess();
  }

  Builder builder_;
  std::map<std::pair<ElementType, int>, Term> inputTerms_;
  std::vector<Tensor> inputs_;
  std::vector<std::pair<std::string, Value>> outputs_;
  std::vector<std::pair<Term, std::optional<double>>> expected_;
  Status status_ = Status::Done;
};

/// Only of operations whose results are defined to the last bit.
Term randomTerm(Sheet& sheet, Random& random, ElementType type, int depth) {
  const auto operand = [&](ElementType operandType) { return randomTerm(sheet, random, operandType, depth - 1); };
  const auto leaf = [&] {
    if (random.oneIn(3)) return Sheet::constant(type, random.among(edgesOf(type)));
    return sheet.input(type, static_cast<int>(random.between(0, 2)));
  };
  if (depth == 0) return leaf();
  const int64_t kind = random.between(0, 9);
  if (kind < 2) {
    const ElementType source = random.among(kTypes);
    return source == type ? operand(type) : sheet.operation(Op::Cast, type, {operand(source)});
  }
  if (kind == 2) return sheet.operation(Op::Select, {operand(Bool), operand(type), operand(type)});
  if (type == Bool) {
    const ElementType source = kind < 5 ? Bool : random.among(kTypes);
    const Op op = random.among(kind < 5 ? std::vector{Op::And, Op::Or, Op::Xor} : kComparisons);
    return sheet.operation(op, {operand(source), operand(source)});
  }
  if (isFloat(type)) {
    if (kind < 5) {
      const Op op = random.among(std::vector{Op::Negate, Op::Abs, Op::Floor, Op::Round, Op::Sqrt, Op::Binade});
      return sheet.operation(op, {operand(type)});
    }
    // Adding a constant zero is dropped, though it would change a negative zero. So only inputs are added.
    const Op op = random.among(std::vector{Op::Add, Op::Subtract, Op::Multiply, Op::Divide});
    if (op == Op::Multiply || op == Op::Divide) return sheet.operation(op, {operand(type), operand(type)});
    const Term input = sheet.input(type, 0);
    return sheet.operation(op, {sheet.operation(Op::Multiply, {operand(type), input}), sheet.input(type, 1)});
  }
  if (kind == 3) {
    const Op op = random.oneIn(2) ? Op::Negate : Op::Abs;
    return sheet.operation(op, {operand(type)});
  }
  if (kind == 4) {
    const Op op = random.oneIn(2) ? Op::ShiftLeft : Op::ShiftRight;
    const Term amount = random.oneIn(2) ? Sheet::constant(Int32, random.between(0, 63)) : operand(Int32);
    return sheet.shift(op, operand(type), amount);
  }
  const Op op = random.among(kIntegerOps);
  return sheet.operation(op, {operand(type), random.oneIn(2) ? leaf() : operand(type)});
}

class Scalars : public testing::TestWithParam<Machine> {
 protected:
  void TearDown() override { std::move(sheet).check(GetParam()); }

  void addBinary(Op op, ElementType type, std::optional<double> tolerance = {}) {
    sheet.add(sheet.operation(op, {sheet.input(type, 0), sheet.input(type, 1)}), tolerance);
  }
  void addUnary(Op op, ElementType type, std::optional<double> tolerance = {}) {
    sheet.add(sheet.operation(op, {sheet.input(type, 0)}), tolerance);
  }

  Sheet sheet;
};

TEST_P(Scalars, IntegerOperations) {
  for (const Op op : {Op::And, Op::Or, Op::Xor, Op::Min, Op::Max}) addBinary(op, Bool);
  for (const ElementType type : kIntegers) {
    const Term x = sheet.input(type, 0);
    for (const Op op : kIntegerOps) addBinary(op, type);
    for (const Op op : {Op::Negate, Op::Abs}) addUnary(op, type);
    for (const Op op : {Op::ShiftLeft, Op::ShiftRight}) {
      sheet.add(sheet.shift(op, x, sheet.input(Int32, 1)));
      for (const int amount : {1, 31, 32, 33}) sheet.add(sheet.shift(op, x, Sheet::constant(Int32, amount)));
    }
    if (bytesOf(type) >= 4) {
      sheet.add(sheet.operation(Op::LeadingZeros, {sheet.operation(Op::Or, {x, Sheet::constant(type, 1)})}));
      // Its range is narrow, and its width is not.
      const Term small = sheet.operation(Op::And, {x, Sheet::constant(type, 255)});
      sheet.add(sheet.operation(Op::LeadingZeros, {sheet.operation(Op::Add, {small, Sheet::constant(type, 1)})}));
    }
  }
}

TEST_P(Scalars, ComparisonsAndConversions) {
  for (const ElementType type : kTypes) {
    const Term x = sheet.input(type, 0);
    for (const Op op : kComparisons) addBinary(op, type);
    sheet.add(sheet.operation(Op::Select, {sheet.input(Bool, 2), x, sheet.input(type, 1)}));
    for (const ElementType target : kTypes) {
      if (target == type) continue;
      sheet.add(sheet.operation(Op::Cast, target, {x}));
      if (isFloat(type)) sheet.add(sheet.operation(Op::Cast, target, {sheet.operation(Op::Negate, {x})}));
      if (target != Bool && bytesOf(target) == bytesOf(type)) sheet.add(sheet.operation(Op::BitCast, target, {x}));
    }
  }
}

TEST_P(Scalars, Saturations) {
  for (const ElementType type : kIntegers) {
    for (const ElementType target : kIntegers) sheet.add(sheet.operation(Op::Saturate, target, {sheet.input(type, 0)}));
    sheet.add(sheet.operation(Op::Overflowed, {sheet.input(type, 0), sheet.input(Bool, 1)}));
  }
  for (const ElementType type : {Int32, Int64}) addBinary(Op::SaturatingAdd, type);
}

TEST_P(Scalars, FloatOperations) {
  for (const ElementType type : kFloats) {
    for (const Op op : {Op::Add, Op::Subtract, Op::Multiply, Op::Divide, Op::Remainder}) addBinary(op, type);
    for (const Op op : {Op::Negate, Op::Abs, Op::Floor, Op::Round, Op::Binade, Op::Sqrt}) addUnary(op, type);
    // Either zero may be the smaller.
    for (const Op op : {Op::Min, Op::Max}) addBinary(op, type, 0);
    // Soft float rounds the product, so this one is exact.
    const Term sign =
        sheet.operation(Op::Select, {sheet.input(Bool, 2), Sheet::constant(type, 1), Sheet::constant(type, -1)});
    sheet.add(sheet.operation(Op::MultiplyAdd, {sheet.input(type, 0), sign, sheet.input(type, 1)}));

    addBinary(Op::Pow, type, 2);
    for (int op = static_cast<int>(Op::Exp); op <= static_cast<int>(Op::Atanh); ++op) {
      if (static_cast<Op>(op) != Op::Pow) addUnary(static_cast<Op>(op), type, 4);
    }
  }
}

/// All the factors are live at once, in more registers than any core has, across the calls of soft float too.
TEST_P(Scalars, ManyLiveValues) {
  for (const ElementType type : {Int32, Int64, Float32, Float64}) {
    std::vector<Term> factors;
    factors.reserve(40);
    for (int index = 0; index < 40; ++index)
      factors.push_back(sheet.operation(Op::Add, {sheet.input(type, index % 3), Sheet::constant(type, index + 1)}));
    Term total = sheet.input(type, 0);
    for (const Term& factor : factors) total = sheet.operation(Op::Subtract, {factor, total});
    for (size_t index = 0; index < factors.size(); ++index)
      total = sheet.operation(Op::Add, {total, sheet.operation(Op::Multiply, {factors[index], factors[39 - index]})});
    sheet.add(total);
  }
}

TEST_P(Scalars, RandomExpressions) {
  Random random(1);
  for (int seed = 0; seed < seedCount(1); ++seed) {
    if (seed > 0) std::exchange(sheet, {}).check(GetParam());
    for (int count = 0; count < 150; ++count) {
      const ElementType type = random.among(kTypes);
      sheet.add(randomTerm(sheet, random, type, static_cast<int>(random.between(1, 4))));
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, Scalars,
                         testing::Values(Machine{"rv32imac", kFloat32}, Machine{"rv32imafc", kFloat32},
                                         Machine{"rv32gc_zbb", kFloat32}, Machine{"rv32ec", kFloat32},
                                         Machine{"rv64gc", kFloat32}, Machine{"rv64i", kFloat32},
                                         Machine{"rv64imafc_zba_zbb", kFloat32}, Machine{"rv64gcv_zbb", kFloat32, 256},
                                         Machine{"rv32imafc_zve32f_zvl128b", kFloat32}),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace onnx2rv::tests
