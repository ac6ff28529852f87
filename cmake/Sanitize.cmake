# The build that scripts/fuzz and scripts/sanitize share: AddressSanitizer, UBSan, and the coverage that guides libFuzzer.
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  message(FATAL_ERROR "ONNX2RV_SANITIZE needs libFuzzer; configure with -DCMAKE_CXX_COMPILER=clang++-19")
endif()

set(CMAKE_CXX_FLAGS_RELEASE "-O1 -gline-tables-only -fno-omit-frame-pointer -D_GLIBCXX_ASSERTIONS")
# C++ only: the one C file is a plugin for QEMU, which has no sanitizer's run-time library.
string(APPEND CMAKE_CXX_FLAGS " -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all")
