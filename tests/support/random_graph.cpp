#include "tests/support/random_graph.h"

#include <cmath>
#include <numeric>

#include "frontend/importer.h"
#include "ir/interpreter.h"
#include "support/algorithms.h"
#include "support/rounding.h"
#include "tests/support/model_maker.h"
#include "tests/support/random.h"

namespace onnx2rv::tests {
namespace {

using frontend::Attribute;
using ir::Dims;
using ir::elementCount;

/// These keep a case to a fraction of a second, even without a multiplier.
constexpr int64_t kMostElements = 20'000;
constexpr int64_t kMostProducts = 400'000;

struct Known {
  std::string name;
  Dims dims;

  int64_t rank() const { return std::ssize(dims); }
};

struct Window {
  Dims sizes;
  Dims outputs;
  std::vector<Attribute> attributes;
};

// No call has two arguments that draw random numbers, because C++ leaves their order open.
class Generator {
 public:
  explicit Generator(uint64_t seed) : random_(seed) {}

  RandomGraph generate() {
    const Dims dims = inputDims();
    known_.push_back({input(random_.tensor(dims)), dims});
    return grow(random_.between(2, 6));
  }

  RandomGraph generateWithLargeConvolution() {
    const Dims dims = largeImageDims();
    known_.push_back({input(random_.tensor(dims)), dims});
    const bool hasResidual = random_.oneIn(3);
    outputChannels_ = hasResidual ? dims[1] : random_.between(12, 21);
    const double limit = std::sqrt(1 / static_cast<double>(3 * dims[1]));
    Names inputs{known_[0].name, maker_.constant(random_.tensor({outputChannels_, dims[1], 3, 3}, -limit, limit))};
    if (!random_.oneIn(3)) inputs.push_back(maker_.constant(random_.tensor({outputChannels_})));
    std::string result = maker_.node("Conv", inputs, {{"pads", hasResidual ? Dims(4, 1) : paddings()}});
    if (hasResidual) result = maker_.node("Add", {result, known_[0].name});
    remember(withEpilogue(result));
    return grow(random_.between(0, 2));
  }

  RandomGraph generateIntegerLayer(bool forWinograd) {
    const bool isConvolution = forWinograd || !random_.oneIn(3);
    const Dims dims = isConvolution ? largeImageDims() : Dims{random_.between(60, 120), random_.between(20, 300)};
    const bool signedInput = random_.oneIn(2);
    const bool signedWeights = random_.oneIn(2);
    inputs_.push_back(bytes(dims, signedInput));
    Names inputs{maker_.input(dims, signedInput ? ir::DataType::Int8 : ir::DataType::UInt8)};
    Dims weightDims{dims[1], random_.between(24, 37)};
    std::vector<Attribute> attributes;
    if (isConvolution) {
      const auto pair = [&](int64_t value, int64_t most) {
        return forWinograd ? Dims(2, value) : Dims{random_.between(1, most), random_.between(1, most)};
      };
      const Dims window = pair(3, 3);
      weightDims = {weightDims[1], dims[1], window[0], window[1]};
      attributes = {{"pads", paddings()}, {"strides", Dims{pair(1, 2)[0], 1}}, {"dilations", pair(1, 2)}};
    }
    inputs.push_back(maker_.constant(bytes(weightDims, signedWeights)));
    for (const bool isSigned : {signedInput, signedWeights}) inputs.push_back(maker_.constant(bytes({}, isSigned)));
    const Names outputs{maker_.node(isConvolution ? "ConvInteger" : "MatMulInteger", inputs, attributes)};
    return {maker_.model(outputs), inputs_, evaluate(outputs)};
  }

 private:
  Dims largeImageDims() {
    return {random_.among({1, 1, 2}), random_.between(12, 19), random_.between(11, 16), random_.between(11, 16)};
  }

  Dims paddings() {
    Dims pads(4);
    for (int64_t& pad : pads) pad = random_.among({0, 1, 1, 2, 5});
    return pads;
  }

  ir::Tensor bytes(const Dims& dims, bool isSigned) {
    Dims values(elementCount(dims));
    for (int64_t& value : values) value = random_.between(0, 255) - (isSigned ? 128 : 0);
    return ir::Tensor::ofIntegers(isSigned ? ir::ElementType::Int8 : ir::ElementType::UInt8, dims, values);
  }

  RandomGraph grow(int64_t steps) {
    while (steps > 0) {
      const Known x = random_.oneIn(6) ? random_.among(known_) : known_.back();
      const std::string result = step(x);
      if (result.empty()) continue;
      remember(result);
      --steps;
    }
    // Whatever nothing reads is an output, and now and then something that is read.
    const frontend::Graph graph = maker_.model({}).graph;
    Names outputs;
    for (const Known& each : std::span(known_).subspan(1)) {
      const auto reads = [&](const frontend::GraphNode& node) { return contains(node.inputs, each.name); };
      if (std::ranges::none_of(graph.nodes, reads) || random_.oneIn(6)) outputs.push_back(each.name);
    }
    return {maker_.model(outputs), inputs_, evaluate(outputs)};
  }

  std::vector<ir::Tensor> evaluate(const Names& outputs) const {
    return interpret(frontend::importModel(maker_.model(outputs), {}).function, inputs_).values;
  }

  void remember(std::string name) {
    const ir::Tensor values = evaluate({name})[0];
    double peak = 0;
    for (const double value : values.reals()) peak = std::max(peak, std::abs(value));
    if (peak > 4) {
      name = maker_.node("Mul", {name, maker_.constant(ir::Tensor::ofReals(values.type(), {}, {2 / peak}))});
    }
    known_.push_back({name, values.dims()});
  }

  std::string input(const ir::Tensor& values) {
    inputs_.push_back(values);
    return maker_.input(values.dims());
  }

  /// A constant, or now and then an input of the graph.
  std::string operand(const Dims& dims, double low = -1, double high = 1) {
    const ir::Tensor values = random_.tensor(dims, low, high);
    return random_.oneIn(4) ? input(values) : maker_.constant(values);
  }

  /// Sums of `terms` products with these are about as large as the other factors.
  std::string weights(const Dims& dims, int64_t terms) {
    const double limit = std::sqrt(3 / static_cast<double>(terms));
    return operand(dims, -limit, limit);
  }

  /// The wide ones put neighbouring pixels further apart than a 12-bit offset reaches.
  int64_t channelCount() {
    return random_.oneIn(8) ? random_.among({131, 513, 520, 1031})
                            : random_.among({1, 1, 2, 3, 4, 5, 6, 7, 8, 9, 12, 13, 16, 17, 24, 31, 37});
  }

  Dims inputDims() {
    for (;;) {
      Dims dims{random_.among({1, 1, 1, 2, 3}), channelCount()};
      for (int64_t axes = random_.among({0, 1, 1, 2, 2, 2, 2, 2, 2, 3}); axes > 0; --axes)
        dims.push_back(random_.among({1, 1, 2, 3, 4, 5, 7, 8, 11, 14, 19, 37}));
      if (elementCount(dims) <= kMostElements) return dims;
    }
  }

  /// Nothing, where the operator that was drawn does not suit `x`.
  std::string step(const Known& x) {
    switch (random_.between(0, 15)) {
      case 0:
      case 1:
      case 2:
      case 3:
      case 4: return withEpilogue(convolution(x, false));
      case 5: return residualBlock(x);
      case 6: return pool(x);
      case 7: return random_.oneIn(2) ? pool(x) : mean(x);
      case 8: return matrixProduct(x);
      case 9: return random_.oneIn(2) ? gemm(x) : matrixProduct(x);
      case 10: return activation(x);
      case 11: return arithmetic(x);
      case 12: return transpose(x);
      case 13: return split(x);
      case 14: return reshape(x);
      default: return x.rank() >= 2 ? batchNormalization(x.name, x.dims[1]) : "";
    }
  }

  Window window(const Known& x, bool isPool, bool keepsShape) {
    const int64_t axes = x.rank() - 2;
    const bool pointwise = !isPool && random_.oneIn(5);
    const bool automatic = keepsShape || random_.oneIn(8);
    Window window;
    Dims strides;
    Dims dilations;
    Dims pads(2 * axes);
    for (int64_t axis = 0; axis < axes; ++axis) {
      const int64_t size = pointwise ? 1 : random_.among({1, 2, 2, 3, 3, 3, 3, 4, 5, 6, 7});
      strides.push_back(keepsShape ? 1 : random_.among({1, 1, 1, 1, 2, 2, 3, 5}));
      dilations.push_back(random_.among({1, 1, 1, 1, 2, 3}));
      const int64_t length = x.dims[axis + 2];
      const int64_t span = (size - 1) * dilations[axis] + 1;
      // A pool has no value where its window holds only padding.
      const int64_t mostPadding = isPool ? size - 1 : random_.among({0, span / 2, span / 2, span + 2});
      if (isPool && length < span) dilations[axis] = 1;
      const int64_t reach = (size - 1) * dilations[axis] + 1;
      while (true) {
        const int64_t most = length < reach && !isPool ? std::max(mostPadding, reach) : mostPadding;
        pads[axis] = random_.between(0, most);
        pads[axis + axes] = random_.between(0, most);
        if (length + pads[axis] + pads[axis + axes] >= reach) break;
      }
      window.sizes.push_back(size);
      window.outputs.push_back(automatic ? ceilDivide(length, strides[axis])
                                         : (length + pads[axis] + pads[axis + axes] - reach) / strides[axis] + 1);
    }
    window.attributes = {{"kernel_shape", window.sizes}, {"strides", strides}, {"dilations", dilations}};
    window.attributes.push_back(automatic ? Attribute{"auto_pad", random_.among(Names{"SAME_UPPER", "SAME_LOWER"})}
                                          : Attribute{"pads", pads});
    if (isPool && !automatic) window.attributes.push_back({"ceil_mode", random_.between(0, 1)});
    return window;
  }

  std::string convolution(const Known& x, bool keepsShape) {
    if (x.rank() < 3 || x.rank() > 5) return "";
    const int64_t channels = x.dims[1];
    const int64_t groups = random_.among({1, 1, 1, channels, channels, std::gcd(channels, random_.between(2, 12))});
    outputChannels_ = keepsShape           ? channels
                      : groups == 1        ? channelCount()
                      : groups == channels ? groups * random_.among({1, 1, 1, 2, 3})
                                           : groups * random_.between(1, 7);
    Window shape = window(x, false, keepsShape);
    const int64_t terms = channels / groups * elementCount(shape.sizes);
    const int64_t count = x.dims[0] * outputChannels_ * elementCount(shape.outputs);
    if (count > kMostElements || count * terms > kMostProducts) return "";

    Dims dims{outputChannels_, channels / groups};
    dims.insert(dims.end(), shape.sizes.begin(), shape.sizes.end());
    Names inputs{x.name, weights(dims, terms)};
    if (!random_.oneIn(3)) inputs.push_back(operand({outputChannels_}));
    shape.attributes.push_back({"group", groups});
    return maker_.node("Conv", inputs, shape.attributes);
  }

  /// What the passes fold into the convolution that has just been added.
  std::string withEpilogue(std::string name) {
    if (name.empty()) return name;
    if (random_.oneIn(3)) name = batchNormalization(name, outputChannels_);
    return random_.oneIn(2) ? maker_.node("Relu", {name}) : name;
  }

  std::string residualBlock(const Known& x) {
    std::string branch = withEpilogue(convolution(x, true));
    if (branch.empty()) return branch;
    if (const std::string second = convolution({branch, x.dims}, true); !second.empty()) branch = second;
    const std::string sum = maker_.node("Add", random_.oneIn(2) ? Names{x.name, branch} : Names{branch, x.name});
    return random_.oneIn(2) ? maker_.node("Relu", {sum}) : sum;
  }

  std::string batchNormalization(const std::string& x, int64_t channels) {
    const auto statistic = [&](double low, double high) {
      return maker_.constant(random_.tensor({channels}, low, high));
    };
    return maker_.node("BatchNormalization",
                       {x, statistic(-1.2, 1.2), statistic(-1, 1), statistic(-1, 1), statistic(0.7, 2)});
  }

  std::string pool(const Known& x) {
    if (x.rank() < 3 || x.rank() > 5) return "";
    if (random_.oneIn(6)) return maker_.node("GlobalAveragePool", {x.name});
    Window shape = window(x, true, false);
    const int64_t count = x.dims[0] * x.dims[1] * elementCount(shape.outputs);
    if (count > kMostElements || count * elementCount(shape.sizes) > kMostProducts / 4) return "";
    if (random_.oneIn(2)) return maker_.node("MaxPool", {x.name}, shape.attributes);
    shape.attributes.push_back({"count_include_pad", random_.between(0, 1)});
    return maker_.node("AveragePool", {x.name}, shape.attributes);
  }

  std::string mean(const Known& x) {
    Dims axes;
    for (int64_t axis = 0; axis < x.rank(); ++axis) {
      if (random_.oneIn(3)) axes.push_back(axis);
    }
    if (axes.empty() || std::ssize(axes) == x.rank()) return "";
    return maker_.node("ReduceMean", {x.name, maker_.integers(axes)}, {{"keepdims", random_.between(0, 1)}});
  }

  std::string matrixProduct(const Known& x) {
    const bool onTheLeft = x.rank() == 1 || !random_.oneIn(3);
    const int64_t terms = x.dims[x.rank() - (onTheLeft ? 1 : 2)];
    // Now and then both factors are computed, as in attention.
    if (x.rank() >= 2 && random_.oneIn(6)) {
      const int64_t rows = x.dims[x.rank() - 2];
      if (elementCount(x.dims) * rows > kMostElements || x.dims.back() > 16) return "";
      Dims order = identityOrder(x);
      std::swap(order[x.rank() - 1], order[x.rank() - 2]);
      return maker_.node("MatMul", {x.name, maker_.node("Transpose", {x.name}, {{"perm", order}})});
    }
    const int64_t width = channelCount();
    Dims dims = onTheLeft ? Dims{terms, width} : Dims{width, terms};
    int64_t count = elementCount(x.dims) / terms * width;
    for (int64_t axis = x.rank() - 3; axis >= -1 && random_.oneIn(2); --axis) {
      const int64_t own = axis >= 0 ? x.dims[axis] : 1;
      dims.insert(dims.begin(), own == 1 ? random_.between(1, 3) : random_.among({1, own, own}));
      count *= own == 1 ? dims[0] : 1;
    }
    if (x.rank() >= 2 && random_.oneIn(8)) dims = {terms};
    if (count > kMostElements || count * terms > kMostProducts) return "";
    const std::string other = weights(dims, terms);
    return maker_.node("MatMul", onTheLeft ? Names{x.name, other} : Names{other, x.name});
  }

  std::string gemm(const Known& x) {
    const int64_t axis = random_.between(0, x.rank());
    const int64_t transposeLeft = random_.between(0, 1);
    const int64_t transposeRight = random_.between(0, 1);
    int64_t rows = elementCount(std::span(x.dims).first(axis));
    int64_t terms = elementCount(x.dims) / rows;
    if (transposeLeft != 0) std::swap(rows, terms);
    const int64_t width = channelCount();
    if (rows * width > kMostElements || rows * width * terms > kMostProducts) return "";
    Names inputs{maker_.node("Flatten", {x.name}, {{"axis", axis}}),
                 weights(transposeRight != 0 ? Dims{width, terms} : Dims{terms, width}, terms)};
    if (!random_.oneIn(4))
      inputs.push_back(operand(random_.among(std::vector<Dims>{{width}, {width}, {}, {rows, 1}, {rows, width}})));
    return maker_.node("Gemm", inputs,
                       {{"transA", transposeLeft},
                        {"transB", transposeRight},
                        {"alpha", random_.among(std::vector{1.0, 1.0, 0.5, -1.25})},
                        {"beta", random_.among(std::vector{1.0, 1.0, 0.0, -0.75})}});
  }

  std::string activation(const Known& x) {
    const std::string opType =
        random_.among(Names{"Relu", "Sigmoid", "Tanh", "Gelu", "Neg", "Exp", "Softmax", "Softmax", "Identity"});
    std::vector<Attribute> attributes;
    if (opType == "Softmax") attributes.push_back({"axis", random_.between(-x.rank(), x.rank() - 1)});
    if (opType == "Gelu") attributes.push_back({"approximate", random_.among(Names{"none", "tanh"})});
    return maker_.node(opType, {x.name}, attributes);
  }

  std::string arithmetic(const Known& x) {
    const std::string opType = random_.among(Names{"Add", "Sub", "Mul", "Div"});
    Dims dims(x.dims.begin() + random_.between(0, x.rank()), x.dims.end());
    for (int64_t& length : dims) length = random_.oneIn(2) ? 1 : length;
    if (opType == "Div") return maker_.node(opType, {x.name, operand(dims, 0.7, 2)});
    const Known earlier = random_.among(known_);
    const std::string other = earlier.dims == x.dims ? earlier.name : operand(dims);
    return maker_.node(opType, random_.oneIn(2) ? Names{x.name, other} : Names{other, x.name});
  }

  static Dims identityOrder(const Known& x) {
    Dims order(x.rank());
    std::iota(order.begin(), order.end(), 0);
    return order;
  }

  std::string transpose(const Known& x) {
    Dims order = identityOrder(x);
    for (int64_t axis = 1; axis < x.rank(); ++axis) std::swap(order[axis], order[random_.between(0, axis)]);
    return maker_.node("Transpose", {x.name}, {{"perm", order}});
  }

  std::string split(const Known& x) {
    const int64_t axis = random_.between(0, x.rank() - 1);
    const int64_t length = x.dims[axis];
    if (length < 2) return "";
    const int64_t first = random_.oneIn(2) ? length / 2 : random_.between(1, length - 1);
    const Names parts =
        maker_.nodeWithOutputs(2, "Split", {x.name, maker_.integers({first, length - first})}, {{"axis", axis}});
    const int64_t last = random_.between(0, 1);
    remember(parts[1 - last]);
    return parts[last];
  }

  /// Moves a factor from one axis to another, which may be a new one.
  std::string reshape(const Known& x) {
    Dims dims = x.dims;
    if (dims.size() < 4) dims.insert(dims.begin() + random_.between(0, x.rank()), 1);
    int64_t& from = dims[random_.between(0, std::ssize(dims) - 1)];
    const int64_t factor = std::gcd(from, random_.among({2, 3, 4, 6, from}));
    from /= factor;
    dims[random_.between(0, std::ssize(dims) - 1)] *= factor;
    return maker_.node("Reshape", {x.name, maker_.integers(dims)});
  }

  Random random_;
  ModelMaker maker_;
  std::vector<ir::Tensor> inputs_;
  std::vector<Known> known_;
  /// Of the latest convolution.
  int64_t outputChannels_ = 0;
};

}  // namespace

RandomGraph randomGraph(uint64_t seed) { return Generator(seed).generate(); }
RandomGraph randomGraphWithLargeConvolution(uint64_t seed) { return Generator(seed).generateWithLargeConvolution(); }
RandomGraph randomIntegerLayer(uint64_t seed, bool forWinograd) {
  return Generator(seed).generateIntegerLayer(forWinograd);
}

}  // namespace onnx2rv::tests
