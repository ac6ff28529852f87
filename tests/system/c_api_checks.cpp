// What only a C or C++ caller can get wrong or see. test_bindings.py builds it, and gives it a model of y = -x for
// int32[n] x, and z = Not(b) for bool[2] b.
#include <onnx2rv.hpp>

#include <csignal>
#include <cstdio>
#include <thread>

#define CHECK(condition) \
  if (!(condition)) return std::printf("line %d: %s\n", __LINE__, #condition)

template <class Action>
bool refuses(onnx2rv_status status, const std::string& words, Action action) {
  try {
    action();
  } catch (const onnx2rv::Error& error) {
    return error.status() == status && std::string(error.what()).find(words) != std::string::npos;
  }
  return false;
}

int main(int, char** argv) {
  using Integers = std::vector<int32_t>;
  onnx2rv_runner* none = nullptr;
  CHECK(onnx2rv_open(nullptr, nullptr, &none, nullptr) == ONNX2RV_USAGE_ERROR && none == nullptr);
  CHECK(onnx2rv_open(argv[1], nullptr, nullptr, nullptr) == ONNX2RV_USAGE_ERROR);
  CHECK(onnx2rv_run(nullptr, nullptr) == ONNX2RV_USAGE_ERROR);
  onnx2rv_close(nullptr);
  CHECK(refuses(ONNX2RV_USAGE_ERROR, "--help", [&] { onnx2rv::inspect(argv[1], {"--help"}); }));
  CHECK(onnx2rv::inspect(argv[1], {"--no-boards"}).notes.size() == 1);

  std::unique_ptr<onnx2rv::Runner> runner;
  std::thread([&] { runner = std::make_unique<onnx2rv::Runner>(argv[1], onnx2rv::Options{"--dim", "n=1..3"}); }).join();
  CHECK(runner->inputs().at(0).shape == onnx2rv::Shape{3});
  CHECK(refuses(ONNX2RV_USER_ERROR, "\"x\" has no values", [&] { runner->run(); }));
  CHECK(refuses(ONNX2RV_USER_ERROR, "no input \"q\"", [&] { runner->setInput("q", {1}, Integers{1}); }));
  CHECK(refuses(ONNX2RV_USER_ERROR, "not float32", [&] { runner->setInput("x", {1}, std::vector<float>{1}); }));
  CHECK(refuses(ONNX2RV_USER_ERROR, "8 bytes, not 4", [&] { runner->setInput("x", {2}, Integers{1}); }));
  CHECK(refuses(ONNX2RV_USER_ERROR, "[n=1..3], not [-1]", [&] { runner->setInput("x", {-1}, Integers{1}); }));
  CHECK(refuses(ONNX2RV_USAGE_ERROR, "`data`", [&] { runner->setInput("x", "int32", {1}, nullptr, 4); }));

  runner->setInput("b", {2}, std::vector<bool>{true, false});
  for (const auto& [given, negated] : {std::pair(Integers{1, 2}, Integers{-1, -2}), {Integers{7}, Integers{-7}}}) {
    runner->setInput("x", {static_cast<int64_t>(given.size())}, given);
    runner->run();
    CHECK(runner->outputs().at(0).values<int32_t>() == negated);
    CHECK((runner->outputs().at(1).values<bool>() == std::vector<bool>{false, true}));
  }
  CHECK(refuses(ONNX2RV_USAGE_ERROR, "holds int32", [&] { runner->outputs().at(0).values<float>(); }));
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGCHLD}) {
    struct sigaction action {};
    sigaction(number, nullptr, &action);
    CHECK(action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN);
  }
}
