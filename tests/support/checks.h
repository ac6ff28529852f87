// Assertions that several tests share. Use each inside EXPECT_TRUE.
#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <string_view>

#include "ir/tensor.h"
#include "support/error.h"

namespace onnx2rv::tests {

/// The shapes are equal, and no element is further off than `tolerance` times the largest expected, or times 1.
testing::AssertionResult isClose(const ir::Tensor& actual, const ir::Tensor& expected, double tolerance);
testing::AssertionResult areClose(const std::vector<ir::Tensor>& actual, const std::vector<ir::Tensor>& expected,
                                  double tolerance);

/// `action` throws an Error whose message holds `words`.
template <class Error = UserError>
testing::AssertionResult failsWith(std::string_view words, const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    if (std::string_view(error.what()).find(words) != std::string_view::npos) return testing::AssertionSuccess();
    return testing::AssertionFailure() << "the message is: " << error.what();
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

}  // namespace onnx2rv::tests
