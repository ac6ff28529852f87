# The package as a wheel has it, made of links, so that PYTHONPATH=build/python serves without one.
set(package ${PROJECT_BINARY_DIR}/python/onnx2rv)
file(MAKE_DIRECTORY ${package})
file(GLOB sources CONFIGURE_DEPENDS onnx2rv/*.py)
foreach(file IN LISTS sources ITEMS ${PROJECT_BINARY_DIR}/lib/libonnx2rv.so ${PROJECT_BINARY_DIR}/bin/onnx2rv)
  cmake_path(GET file FILENAME name)
  file(CREATE_LINK ${file} ${package}/${name} SYMBOLIC)
endforeach()

if(SKBUILD)
  # A wheel has no links, so the library has only one name. It brings the libraries that not every Linux has.
  set_property(TARGET library PROPERTY VERSION)
  set_property(TARGET library PROPERTY SOVERSION)
  set_target_properties(library onnx2rv PROPERTIES INSTALL_RPATH $ORIGIN)
  # Unlike a RUNPATH, an RPATH also finds the libraries that those libraries need.
  target_link_options(library PRIVATE LINKER:--disable-new-dtags)
  target_link_options(onnx2rv PRIVATE LINKER:--disable-new-dtags)
  install(TARGETS library onnx2rv RUNTIME_DEPENDENCY_SET carried DESTINATION onnx2rv COMPONENT python)
  install(RUNTIME_DEPENDENCY_SET carried DESTINATION onnx2rv COMPONENT python
    PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|z|dl|rt|pthread|gcc_s|stdc\\+\\+)\\.so")
endif()
