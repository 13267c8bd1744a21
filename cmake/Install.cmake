# What `cmake --install` and CPack deliver. The prompts, the tracer and the report's page are in the programs.

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

# The programs of a build use the Python and the CUDA that it was given; see src/base/runtime.h.
set(runtime ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/stoker-runtime)
file(MAKE_DIRECTORY ${runtime})
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/.venv ${runtime}/.venv SYMBOLIC)
file(CREATE_LINK ${STOKER_CUDA_ROOT} ${runtime}/cuda SYMBOLIC)

# Libraries outside the system's folders, such as an LLVM of one's own, must still be found.
set_target_properties(stoker stoker-emulator PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS stoker EXPORT stoker)
install(TARGETS stoker-emulator)

# To copy from: the prompts for --prompts, and the gallery's specs.
install(DIRECTORY prompts DESTINATION ${CMAKE_INSTALL_DATADIR}/stoker)
install(DIRECTORY kernels DESTINATION ${CMAKE_INSTALL_DATADIR}/stoker FILES_MATCHING PATTERN spec.py PATTERN *.cu
  PATTERN __pycache__ EXCLUDE)
install(DIRECTORY weights DESTINATION ${CMAKE_INSTALL_DATADIR}/stoker FILES_MATCHING PATTERN *.json)
install(FILES README.md LICENSE TYPE DOC)
install(DIRECTORY docs TYPE DOC)

install(FILES src/cli/shells/stoker.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions
  RENAME stoker)
install(FILES src/cli/shells/stoker.fish DESTINATION ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d)
# Under /usr, Debian's zsh reads the first of these folders alone; other systems and prefixes use the second.
foreach(folder vendor-completions site-functions)
  install(FILES src/cli/shells/stoker.zsh DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/${folder} RENAME _stoker)
endforeach()

set(package ${CMAKE_INSTALL_DATADIR}/cmake/stoker)
write_basic_package_version_file(stoker-config-version.cmake COMPATIBILITY SameMinorVersion ARCH_INDEPENDENT)
install(EXPORT stoker NAMESPACE stoker:: FILE stoker-targets.cmake DESTINATION ${package})
install(FILES cmake/package/stoker-config.cmake ${PROJECT_BINARY_DIR}/stoker-config-version.cmake
  DESTINATION ${package})

set(CPACK_GENERATOR TGZ DEB)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_PACKAGE_FILE_NAME stoker-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "superoptimizer for CUDA kernels")
set(CPACK_PACKAGE_CONTACT "The stoker project" CACHE STRING "The .deb's maintainer")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
  "Turns an op in NumPy into a CUDA kernel that is tuned on the GPU and checked in float64.
Run \"stoker setup\" once for NumPy 2 and NVRTC, where the system lacks them.")
set(CPACK_DEBIAN_PACKAGE_DEPENDS "ca-certificates, python3 (>= 3.10), python3-venv")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
include(CPack)
