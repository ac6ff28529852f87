# libonnx2rv.so. Its SOVERSION changes only if the C API loses or changes something.
set(sources c/api.cpp c/open_model.cpp)
add_library(library SHARED ${sources})
compile_by_folder(library ${sources})
set_target_properties(library PROPERTIES OUTPUT_NAME onnx2rv VERSION ${PROJECT_VERSION} SOVERSION 0
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/c/exports.map)
target_include_directories(library PUBLIC include)
target_compile_definitions(library PRIVATE ONNX2RV_VERSION="${PROJECT_VERSION}")
target_link_libraries(library PRIVATE driver nlohmann_json::nlohmann_json)
target_link_options(library PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/c/exports.map)
