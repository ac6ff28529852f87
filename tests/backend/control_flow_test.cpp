// Hand-built functions whose loops and addresses depend on the data, as RISC-V code and in the interpreter.
#include "ir/builder.h"
#include "ir/interpreter.h"
#include "ir/passes/passes.h"
#include "tests/support/checks.h"
#include "tests/support/emulated.h"

namespace onnx2rv::tests {
namespace {

using namespace ir;
using enum ElementType;
using Reals = std::vector<double>;

Tensor floats(const Reals& values) { return Tensor::ofReals(Float32, {std::ssize(values)}, values); }
Tensor integers(ElementType type, const std::vector<int64_t>& values) {
  return Tensor::ofIntegers(type, {std::ssize(values)}, values);
}

/// Runs a function after the passes in QEMU, and before them in the interpreter.
class Both {
 public:
  Both(Function function, const Machine& core)
      : function_(std::move(function)), code_(runPhase(ir::Phase::Optimize, function_), core) {}

  void expect(const std::vector<Tensor>& inputs, const std::vector<Reals>& outputs, Status status = Status::Done) {
    const sim::Inference inference = code_.run(inputs);
    const Interpretation interpretation = interpret(function_, inputs);
    EXPECT_EQ(inference.report.status, static_cast<int>(status));
    EXPECT_EQ(interpretation.status, status);
    ASSERT_EQ(inference.outputs.size(), outputs.size());
    for (size_t index = 0; index < outputs.size(); ++index) {
      EXPECT_EQ(inference.outputs[index].reals(), outputs[index]) << "output " << index;
      // The interpreter's values are at their bounds.
      Reals interpreted = interpretation.values.at(index).reals();
      interpreted.resize(outputs[index].size());
      EXPECT_EQ(interpreted, outputs[index]) << "output " << index << " of the interpreter";
    }
  }

 private:
  Function function_;
  Emulated code_;
};

class ControlFlow : public testing::TestWithParam<Machine> {};

TEST_P(ControlFlow, OrderedNestsSeeEarlierIterations) {
  Builder builder;
  const Value x = builder.addInput("x", Float32, Dims{5});
  const Value bins = builder.addInput("bins", Int64, Dims{5});
  const Value sums = builder.update(x, {4}, [](const Indices& iteration, const Value& current) {
    return Assignment{{iteration[0] + 1}, current({iteration[0]}) + current({iteration[0] + 1})};
  });
  const Value histogram =
      builder.update(Value(floats({10, 20, 30})), {5}, [&](const Indices& iteration, const Value& current) {
        return Assignment{{bins(iteration)}, current({bins(iteration)}) + x(iteration)};
      });
  // The address is the same in every iteration, and the load must still not be hoisted.
  const Value horner = builder.update(Value(floats({1})), {5}, [&](const Indices& iteration, const Value& current) {
    return Assignment{{0}, current({0}) * 2 + x(iteration)};
  });
  Both both(std::move(builder).finish({{"sums", sums}, {"histogram", histogram}, {"horner", horner}}), GetParam());
  const Tensor values = floats({1, 2, 3, 4, 5});
  both.expect({values, integers(Int64, {2, 0, 2, 2, 0})}, {{1, 3, 6, 10, 15}, {17, 20, 38}, {89}});
  both.expect({values, integers(Int64, {2, 0, 3, 2, 0})}, {}, Status::IndexOutOfRange);
}

TEST_P(ControlFlow, IndicesAreCheckedInTheirOwnWidth) {
  for (const ElementType type : {Int8, UInt32, Int64, UInt64}) {
    SCOPED_TRACE(nameOf(type));
    Builder builder;
    const Value x = builder.addInput("x", Float32, Dims{3});
    const Value picks = builder.addInput("picks", type, Dims{2});
    const Value y = builder.map({2}, [&](const Indices& at) { return x({picks(at)}); });
    Both both(std::move(builder).finish({{"y", y}}), GetParam());
    const Tensor values = floats({5, 6, 7});
    both.expect({values, integers(type, {2, 0})}, {{7, 5}});
    std::vector<int64_t> outside{3, -1, -128};
    if (bytesOf(type) == 8) outside.insert(outside.end(), {(int64_t{1} << 32) + 1, INT64_MIN});
    for (const int64_t index : outside) both.expect({values, integers(type, {index, 0})}, {}, Status::IndexOutOfRange);
  }
}

TEST_P(ControlFlow, LoopsTakeRunTimeExtents) {
  Builder builder;
  const Value x = builder.addInput("x", Float32, Dims{4});
  const Value wanted = builder.addInput("length", Int32, Dims{1});
  const Value length = builder.map({}, [&](const Indices&) { return clamp(wanted({0}), 0, 4); });
  const Extent extent(4, length);
  const Value doubled = builder.map({extent}, [&](const Indices& at) { return x(at) * 2; });
  const auto reduced = [&](Op op, ElementType type) {
    return builder.map({}, [&](const Indices&) {
      return reduce(op, extent, [&](const Expr& index) { return cast(doubled({index}), type); });
    });
  };
  const std::vector<std::pair<std::string, Value>> outputs{{"doubled", doubled},
                                                           {"sum", reduced(Op::Sum, Float32)},
                                                           {"product", reduced(Op::Product, Int64)},
                                                           {"minimum", reduced(Op::Minimum, UInt8)},
                                                           {"maximum", reduced(Op::Maximum, Int16)},
                                                           {"saturating", reduced(Op::SaturatingSum, Int64)}};
  Both both(std::move(builder).finish(outputs), GetParam());
  const Tensor values = floats({2, 1, 4, 3});
  both.expect({values, integers(Int32, {4})}, {{4, 2, 8, 6}, {20}, {384}, {2}, {8}, {20}});
  both.expect({values, integers(Int32, {1})}, {{4}, {4}, {4}, {4}, {4}, {4}});
  both.expect({values, integers(Int32, {0})}, {{}, {0}, {1}, {255}, {-32768}, {0}});
}

TEST_P(ControlFlow, BlockParametersRotate) {
  Builder builder;
  const Value first = builder.addInput("first", Float32, Dims{2});
  const Value second = builder.addInput("second", Float32, Dims{2});
  const Value tripCount = builder.addInput("turns", Int32, Dims{1});
  const Value a(Float32, {2});
  const Value b(Float32, {2});
  const Value sum(Float32, {2});
  const Value left(Int32, {1});
  const BlockId head = builder.addBlock({a, b, sum, left});
  const BlockId body = builder.addBlock();
  const BlockId exit = builder.addBlock();
  builder.terminate(Jump{head, {first, second, Value(floats({0, 0})), tripCount}});

  builder.continueIn(head);
  builder.terminate(Branch{builder.map({}, [&](const Indices&) { return left({0}) > 0; }), body, exit});
  builder.continueIn(body);
  // `first` is read in every iteration, so the loop must not overwrite it through `a`.
  const Value grown = builder.map({2}, [&](const Indices& at) { return sum({1 - at[0]}) + a(at) * first(at); });
  const Value fewer = builder.map({1}, [&](const Indices& at) { return left(at) - 1; });
  builder.terminate(Jump{head, {b, a, grown, fewer}});
  builder.continueIn(exit);

  Both both(std::move(builder).finish({{"a", a}, {"b", b}, {"sum", sum}}), GetParam());
  const auto after = [](int64_t count) {
    return std::vector{floats({1, 2}), floats({10, 20}), integers(Int32, {count})};
  };
  both.expect(after(0), {{1, 2}, {10, 20}, {0, 0}});
  both.expect(after(1), {{10, 20}, {1, 2}, {1, 4}});
  both.expect(after(2), {{1, 2}, {10, 20}, {14, 41}});
  both.expect(after(3), {{10, 20}, {1, 2}, {42, 18}});
}

TEST_P(ControlFlow, AnAbortEndsTheRun) {
  Builder builder;
  const Value valid = builder.addInput("valid", Bool, Dims{1});
  const BlockId invalid = builder.addBlock();
  const BlockId exit = builder.addBlock();
  builder.terminate(Branch{valid, exit, invalid});
  builder.continueIn(exit);
  Both both(std::move(builder).finish({{"y", Value(floats({7}))}, {"valid", valid}}), GetParam());
  both.expect({integers(Bool, {1})}, {{7}, {1}});
  both.expect({integers(Bool, {0})}, {}, Status::InvalidBranch);
}

INSTANTIATE_TEST_SUITE_P(, ControlFlow, testing::Values(Machine{"rv32ec", kQ16}, Machine{"rv64gc", kFloat32}),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace onnx2rv::tests
