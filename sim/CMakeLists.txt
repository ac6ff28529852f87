add_component(sim USES backend)
# The two ends of the host link share one header.
target_include_directories(sim PRIVATE ${PROJECT_SOURCE_DIR}/runtime)

add_library(count_plugin MODULE count_plugin.c)
target_include_directories(count_plugin PRIVATE ${PROJECT_SOURCE_DIR})
set_target_properties(count_plugin PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_dependencies(sim count_plugin)
embed_files(sim qemuPlugins ${CMAKE_CURRENT_BINARY_DIR} ${CMAKE_CURRENT_BINARY_DIR}/count_plugin.so)
