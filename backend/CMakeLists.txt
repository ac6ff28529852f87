add_component(backend USES ir target)
target_compile_definitions(backend PRIVATE ONNX2RV_VERSION="${PROJECT_VERSION}")
