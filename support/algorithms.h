// The few generic algorithms that C++20 lacks.
#pragma once

#include <algorithm>
#include <vector>

namespace onnx2rv {

template <class Range, class Element>
bool contains(const Range& range, const Element& element) {
  return std::find(range.begin(), range.end(), element) != range.end();
}

template <class Element>
void appendOnce(std::vector<Element>& list, const Element& element) {
  if (!contains(list, element)) list.push_back(element);
}

/// Lets `std::visit` take one lambda for each alternative.
template <class... Lambdas>
struct Overloaded : Lambdas... {
  using Lambdas::operator()...;
};
template <class... Lambdas>
Overloaded(Lambdas...) -> Overloaded<Lambdas...>;

}  // namespace onnx2rv
