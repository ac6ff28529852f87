find_package(GTest REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS
  backend/*.cpp driver/*.cpp frontend/*.cpp ir/*.cpp runtime/*.cpp support/*.cpp)
add_executable(unit_tests ${sources})
compile_by_folder(unit_tests ${sources})
target_link_libraries(unit_tests PRIVATE driver GTest::gtest_main)
# The time goes into the compiler and QEMU, so optimising the tests would only slow the build.
target_compile_options(unit_tests PRIVATE -O0)

# In shards, so that they keep several cores busy.
foreach(shard RANGE 3)
  add_test(NAME unit_tests_${shard} COMMAND unit_tests)
  set_tests_properties(unit_tests_${shard} PROPERTIES ENVIRONMENT "GTEST_TOTAL_SHARDS=4;GTEST_SHARD_INDEX=${shard}")
endforeach()

add_subdirectory(fuzz)
