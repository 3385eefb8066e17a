# Runs nvcc as a user would, where the way of building is itself what is tested or timed.

# drywarp_nvcc(OUTPUT INPUTS files... [FLAGS flags...] [DEPENDS files...] [COMPILER path]) makes a file in the current
# binary folder. An input is a file of the current source folder, or else the output of another call.
function(drywarp_nvcc output)
  cmake_parse_arguments(PARSE_ARGV 1 nvcc "" COMPILER "INPUTS;FLAGS;DEPENDS")
  if(NOT nvcc_COMPILER)
    set(nvcc_COMPILER "${DRYWARP_NVCC}")
  endif()
  set(inputs)
  foreach(input IN LISTS nvcc_INPUTS)
    if(EXISTS "${CMAKE_CURRENT_SOURCE_DIR}/${input}")
      list(APPEND inputs "${CMAKE_CURRENT_SOURCE_DIR}/${input}")
    else()
      list(APPEND inputs "${CMAKE_CURRENT_BINARY_DIR}/${input}")
    endif()
  endforeach()
  add_custom_command(OUTPUT "${output}"
    COMMAND "${nvcc_COMPILER}" ${inputs} ${nvcc_FLAGS} -o "${output}"
    DEPENDS ${inputs} ${nvcc_DEPENDS} VERBATIM)
  set_property(DIRECTORY APPEND PROPERTY DRYWARP_NVCC_OUTPUTS "${output}")
endfunction()

# What a user gives clang to build a program that drywarp can run.
set(DRYWARP_CLANG_FLAGS "--cuda-path=${DRYWARP_CUDA_INCLUDE_DIR}/.." -B "${DRYWARP_CUDA_BIN}" --offload-arch=sm_90
  --cuda-include-ptx=all -Wno-unknown-cuda-version -isystem "${DRYWARP_CUDA_INCLUDE_DIR}/cccl" "${DRYWARP_CUDART_STATIC}")

# Makes TARGET depend on everything that drywarp_nvcc makes in the current folder.
function(drywarp_depend_on_nvcc_outputs target)
  get_property(outputs DIRECTORY PROPERTY DRYWARP_NVCC_OUTPUTS)
  add_custom_target(${target}_nvcc_outputs DEPENDS ${outputs})
  add_dependencies(${target} ${target}_nvcc_outputs)
endfunction()
