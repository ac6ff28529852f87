# `cmake --install` puts in place the program, its manual, the header for users' own code, and the package that
# find_package reads. bindings/ adds the shared library.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_DATADIR}/cmake/onnx2rv)
configure_package_config_file(cmake/package/onnx2rvConfig.cmake.in package/onnx2rvConfig.cmake
  INSTALL_DESTINATION ${package_folder} PATH_VARS CMAKE_INSTALL_BINDIR CMAKE_INSTALL_INCLUDEDIR
  NO_CHECK_REQUIRED_COMPONENTS_MACRO)
# The program runs on the host, so a firmware's pointer size must not rule the package out.
write_basic_package_version_file(package/onnx2rvConfigVersion.cmake COMPATIBILITY SameMajorVersion ARCH_INDEPENDENT)

install(TARGETS onnx2rv)
# In a folder of its own: a cross-compiler must not be pointed to all of the host's /usr/include.
install(DIRECTORY runtime/include/ DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/onnx2rv)
install(FILES cmake/package/AddModel.cmake ${PROJECT_BINARY_DIR}/package/onnx2rvConfig.cmake
  ${PROJECT_BINARY_DIR}/package/onnx2rvConfigVersion.cmake DESTINATION ${package_folder})
install(FILES LICENSE README.md DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(DIRECTORY docs examples DESTINATION ${CMAKE_INSTALL_DOCDIR} PATTERN __pycache__ EXCLUDE)

# All that is installed, which leaves out the tests.
add_custom_target(products ALL)
add_dependencies(products onnx2rv library)

# install_output(FILE FOLDER ARGUMENT...) installs what the program prints when it is given the arguments.
function(install_output file folder)
  set(path ${PROJECT_BINARY_DIR}/share/${file})
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share)
  add_custom_command(OUTPUT ${path} COMMAND onnx2rv ${ARGN} > ${path} DEPENDS onnx2rv)
  string(MAKE_C_IDENTIFIER "write_${file}" target)
  add_custom_target(${target} DEPENDS ${path})
  add_dependencies(products ${target})
  install(FILES ${path} DESTINATION ${folder})
endfunction()

if(NOT CMAKE_CROSSCOMPILING OR CMAKE_CROSSCOMPILING_EMULATOR)
  install_output(onnx2rv.1 ${CMAKE_INSTALL_MANDIR}/man1 --manual)
  install_output(onnx2rv.bash ${CMAKE_INSTALL_DATADIR}/bash-completion/completions completion bash)
  install_output(_onnx2rv ${CMAKE_INSTALL_DATADIR}/zsh/vendor-completions completion zsh)
  install_output(onnx2rv.fish ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d completion fish)
endif()
