#include "backend/formats/cubic_tables.h"

#include <cmath>

#include "backend/formats/polynomial.h"

namespace onnx2rv::backend {
namespace {

using namespace ir;

constexpr int kDegree = 3;

Tensor tableOf(const std::function<double(double)>& function, int segments) {
  std::vector<double> words;
  for (int segment = 0; segment < segments; ++segment) {
    const std::vector<double> cubic =
        fitPolynomial([&](double t) { return function((segment + t) / segments); }, 0, 1, kDegree);
    // Each step of Horner's rule takes the high word of a product with 31 fraction bits, which halves the scale.
    for (int power = 0; power <= kDegree; ++power)
      words.push_back(std::round(std::ldexp(cubic[power], kTableFraction + power)));
  }
  return Tensor::ofReals(ElementType::Int32, {segments, kDegree + 1}, words);
}

}  // namespace

Expr CubicTables::lookUp(const std::string& name, const std::function<double(double)>& function, int segmentBits,
                         const Expr& position) {
  Value& table = tables_[name];
  if (!table) table = Value(tableOf(function, 1 << segmentBits));
  const Expr segment = cast(position >> (32 - segmentBits), ElementType::Int32);
  const Expr within = cast((position << segmentBits) >> 1, ElementType::Int32);
  Expr sum = table({segment, kDegree});
  for (int power = kDegree - 1; power >= 0; --power) sum = upperWordOfProduct(sum, within) + table({segment, power});
  return sum;
}

Expr CubicTables::exp2(const Expr& position) {
  const auto function = [](double t) { return std::exp2(t); };
  return lookUp("exp2", function, 4, position);
}

Expr CubicTables::sqrt(const Expr& position) {
  const auto function = [](double t) { return t < 0.25 ? 0 : std::sqrt(t); };
  return lookUp("sqrt", function, 6, position);
}

}  // namespace onnx2rv::backend
