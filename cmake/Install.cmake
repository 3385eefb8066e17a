# What `cmake --install` puts under a prefix. The folders are fixed, and each part finds the others relative to itself,
# so the prefix can be moved. The build folder is laid out in the same way, except that lib/ has no drywarp/ below it.

include(CMakePackageConfigHelpers)

# Everything that is installed; unlike `all`, without the tests.
add_custom_target(products)

# Installs each program and each shared library that FOLDER, or a folder below it, defines.
function(drywarp_install_targets folder)
  get_property(targets DIRECTORY "${folder}" PROPERTY BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_target_property(type ${target} TYPE)
    if(type STREQUAL "EXECUTABLE")
      get_target_property(destination ${target} RUNTIME_OUTPUT_DIRECTORY)
      cmake_path(RELATIVE_PATH destination BASE_DIRECTORY "${PROJECT_BINARY_DIR}")
      install(TARGETS ${target} DESTINATION "${destination}")
    elseif(type MATCHES "^(SHARED|MODULE)_LIBRARY$")
      # These answer to the names of NVIDIA's libraries. In lib/ itself, ldconfig would offer them to every program.
      install(TARGETS ${target} DESTINATION lib/drywarp)
    else()
      continue()
    endif()
    set_target_properties(${target} PROPERTIES SKIP_BUILD_RPATH ON)
    add_dependencies(products ${target})
  endforeach()
  get_property(children DIRECTORY "${folder}" PROPERTY SUBDIRECTORIES)
  foreach(child IN LISTS children)
    drywarp_install_targets("${child}")
  endforeach()
endfunction()

# drywarp_install_package(NAME files...) offers find_package(NAME), from these files of cmake/package.
function(drywarp_install_package name)
  set(folder "${PROJECT_BINARY_DIR}/share/cmake/${name}")
  write_basic_package_version_file("${folder}/${name}-config-version.cmake"
    COMPATIBILITY SameMajorVersion ARCH_INDEPENDENT)
  foreach(file IN LISTS ARGN)
    configure_file("cmake/package/${file}" "${folder}/${file}" COPYONLY)
  endforeach()
endfunction()

install(DIRECTORY include/corank DESTINATION include)
install(TARGETS corank corank_mpi EXPORT corank)
install(EXPORT corank NAMESPACE corank:: FILE corank-targets.cmake DESTINATION share/cmake/corank)
export(EXPORT corank NAMESPACE corank:: FILE share/cmake/corank/corank-targets.cmake)
drywarp_install_package(corank corank-config.cmake)
if(CORANK_COMMAND)
  # As a file, since a target would be stripped, and drywarp finds a static cudart by its symbols.
  install(PROGRAMS $<TARGET_FILE:corank_command> DESTINATION bin)
  add_dependencies(products corank_command)
endif()

if(DRYWARP_VIRTUAL_GPU)
  drywarp_install_targets(src)
  drywarp_install_package(drywarp drywarp-config.cmake drywarp-tests.cmake)
  install(DIRECTORY "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/driver" DESTINATION lib/drywarp)
  # conda-forge's compiler adds its own folder as a run path, which nothing here needs.
  install(CODE [[
    set(prefix "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}")
    file(GLOB_RECURSE binaries "${prefix}/lib/drywarp/*" "${prefix}/libexec/drywarp/*")
    list(FILTER binaries INCLUDE REGEX "/(libdrywarp[^/]*[.]so|driver/libcuda[^/]*|nvidia-smi)$")
    foreach(binary IN LISTS binaries ITEMS "${prefix}/bin/drywarp")
      file(RPATH_REMOVE FILE "${binary}")
    endforeach()]])
  if(SKBUILD)
    execute_process(COMMAND "${Python_EXECUTABLE}" -c "import scipy_openblas32 as package; print(package.__path__[0])"
      OUTPUT_VARIABLE openblas OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
    file(GLOB openblas_files "${openblas}/lib/*.so*" "${openblas}-*/licenses/*")
    install(FILES ${openblas_files} DESTINATION lib/drywarp/openblas)
  endif()
  install(DIRECTORY python/drywarp python/drywarp_glue DESTINATION lib/drywarp/python PATTERN __pycache__ EXCLUDE)
  install(DIRECTORY devices DESTINATION share/drywarp)
endif()

install(DIRECTORY "${PROJECT_BINARY_DIR}/share" DESTINATION . PATTERN corank-targets.cmake EXCLUDE)
install(DIRECTORY editors examples DESTINATION share/drywarp)
install(DIRECTORY docs DESTINATION share/doc/drywarp)
install(FILES LICENSE README.md DESTINATION share/doc/drywarp)

set(CPACK_GENERATOR TGZ DEB)
set(CPACK_PACKAGE_DIRECTORY "${PROJECT_BINARY_DIR}/packages")
set(CPACK_PACKAGE_FILE_NAME "drywarp-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR}")
set(CPACK_PACKAGE_CONTACT "The drywarp maintainers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "virtual GPU that runs, checks and profiles CUDA programs on a CPU")
set(CPACK_PACKAGE_DESCRIPTION "drywarp runs unmodified CUDA programs with no GPU, finds their bugs and explains
their speed. The package also holds corank, a header-only library of merge-based
GPU algorithms. Compiling CUDA sources needs NVIDIA's toolkit, which is separate.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# Our cuBLAS needs cuBLASLt by NVIDIA's soname, which dpkg-shlibdeps must not trace to NVIDIA's package.
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS "${PROJECT_BINARY_DIR}/sonames")
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/sonames")
foreach(release 12 13)
  file(CREATE_LINK ../lib/libdrywarp_cublasLt.${release}.so "${PROJECT_BINARY_DIR}/sonames/libcublasLt.so.${release}" SYMBOLIC)
endforeach()
set(CPACK_DEBIAN_PACKAGE_DEPENDS libopenblas0)  # opened at run time, so dpkg-shlibdeps does not see it
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "g++, libedit2")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "cuda-nvcc-13-0, gdb")
set(CPACK_SOURCE_GENERATOR TGZ)
set(CPACK_SOURCE_IGNORE_FILES "^${PROJECT_SOURCE_DIR}/(build[^/]*|[.]git|[.]tools|[.]cache)(/|$)")
include(CPack)
