cmake_minimum_required(VERSION 3.20)
project(classify CXX)

find_package(onnx2rv 0.2 REQUIRED)
add_executable(classify classify.cpp)
target_compile_features(classify PRIVATE cxx_std_17)
target_link_libraries(classify PRIVATE onnx2rv::onnx2rv)
