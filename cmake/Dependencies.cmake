# What the virtual GPU takes from the system. All of it is linked statically; see src/CMakeLists.txt.

find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(Python3 3.9 REQUIRED)
find_package(Threads REQUIRED)
find_path(XBYAK_INCLUDE_DIR xbyak/xbyak.h REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

# Its definitions are in support/fmt.cpp.
add_library(drywarp::fmt INTERFACE IMPORTED)
foreach(property INTERFACE_COMPILE_DEFINITIONS INTERFACE_INCLUDE_DIRECTORIES)
  get_property(value TARGET fmt::fmt PROPERTY ${property})
  set_property(TARGET drywarp::fmt PROPERTY ${property} ${value})
endforeach()

# Makes the target drywarp::NAME for a C library's archive.
function(drywarp_find_archive name header)
  find_path(${name}_INCLUDE_DIR ${header} REQUIRED)
  find_library(${name}_ARCHIVE lib${name}.a REQUIRED)
  add_library(drywarp::${name} STATIC IMPORTED)
  set_target_properties(drywarp::${name} PROPERTIES
    IMPORTED_LOCATION "${${name}_ARCHIVE}" INTERFACE_INCLUDE_DIRECTORIES "${${name}_INCLUDE_DIR}")
endfunction()

drywarp_find_archive(lz4 lz4.h)
drywarp_find_archive(z zlib.h)
drywarp_find_archive(zstd zstd.h)

find_package(LLVM REQUIRED CONFIG)
if(LLVM_VERSION_MAJOR LESS 19)
  message(FATAL_ERROR "drywarp needs LLVM 19 or newer, and ${LLVM_DIR} is not. Set LLVM_DIR, or build with ./dev.")
endif()
get_target_property(needs LLVMSupport INTERFACE_LINK_LIBRARIES)
list(TRANSFORM needs REPLACE "^ZLIB::ZLIB$" drywarp::z)
list(TRANSFORM needs REPLACE "^zstd::.*" drywarp::zstd)
set_target_properties(LLVMSupport PROPERTIES INTERFACE_LINK_LIBRARIES "${needs}")

# Gives a target LLVM's headers. Their assertions belong to a build of LLVM that has them.
function(drywarp_use_llvm target)
  target_include_directories(${target} SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
  target_compile_definitions(${target} PRIVATE $<$<NOT:$<BOOL:${LLVM_ENABLE_ASSERTIONS}>>:NDEBUG>)
endfunction()

# The toolkit gives headers, the list of cudart's functions, and nvcc; nothing of it is linked. CMake's own
# FindCUDAToolkit is not used, because older versions of it do not know the layouts of conda-forge and PyPI.
find_program(DRYWARP_NVCC nvcc HINTS ENV DRYWARP_CUDA_HOME PATHS /usr/local/cuda PATH_SUFFIXES bin REQUIRED)
file(REAL_PATH "${DRYWARP_NVCC}" nvcc)
cmake_path(GET nvcc PARENT_PATH DRYWARP_CUDA_BIN)
set(toolkit_roots "${DRYWARP_CUDA_BIN}/../targets/${CMAKE_SYSTEM_PROCESSOR}-linux" "${DRYWARP_CUDA_BIN}/..")
find_path(DRYWARP_CUDA_INCLUDE_DIR cuda_runtime_api.h HINTS ${toolkit_roots} PATH_SUFFIXES include REQUIRED)
find_library(DRYWARP_CUDART_STATIC libcudart_static.a HINTS ${toolkit_roots} PATH_SUFFIXES lib64 lib REQUIRED)

file(STRINGS "${DRYWARP_CUDA_INCLUDE_DIR}/cuda_runtime_api.h" cudart_version REGEX "^#define +CUDART_VERSION ")
if(NOT cudart_version MATCHES " 13[0-9][0-9][0-9]$")
  message(FATAL_ERROR "drywarp needs CUDA 13, which ${DRYWARP_NVCC} is not. Set DRYWARP_NVCC, or build with ./dev.")
endif()

add_library(drywarp::cuda_headers INTERFACE IMPORTED)
set_target_properties(drywarp::cuda_headers PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "${DRYWARP_CUDA_INCLUDE_DIR}")
