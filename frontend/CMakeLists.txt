add_component(frontend USES ir)

if(ONNX2RV_PROTOBUF)
  find_package(Protobuf REQUIRED)
  protobuf_generate_cpp(schema_source schema_header onnx/onnx.proto)
  add_library(onnx_schema STATIC ${schema_source} ${schema_header})
  target_include_directories(onnx_schema SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
  target_link_libraries(onnx_schema PUBLIC protobuf::libprotobuf-lite)
  target_link_libraries(frontend PRIVATE onnx_schema)
else()
  # The one file that uses protobuf is not compiled, and the one that calls it is told.
  set_source_files_properties(onnx/protobuf_parser.cpp PROPERTIES HEADER_FILE_ONLY ON)
  set_source_files_properties(onnx/model_file.cpp PROPERTIES COMPILE_DEFINITIONS ONNX2RV_WITHOUT_PROTOBUF)
endif()
