# What the virtual GPU takes from the system, apart from LLVM, which only the JIT needs.

find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(Iconv REQUIRED)
find_package(Threads REQUIRED)
find_path(XBYAK_INCLUDE_DIR xbyak/xbyak.h REQUIRED)

# Makes the target NAME::NAME for a C library that not every distribution ships with a CMake package.
function(drywarp_find_library name header)
  find_path(${name}_INCLUDE_DIR ${header} REQUIRED)
  find_library(${name}_LIBRARY ${name} REQUIRED)
  add_library(${name}::${name} UNKNOWN IMPORTED)
  set_target_properties(${name}::${name} PROPERTIES
    IMPORTED_LOCATION "${${name}_LIBRARY}" INTERFACE_INCLUDE_DIRECTORIES "${${name}_INCLUDE_DIR}")
endfunction()

drywarp_find_library(lz4 lz4.h)
drywarp_find_library(xxhash xxhash.h)
drywarp_find_library(zstd zstd.h)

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
