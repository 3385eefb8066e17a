# Questions to NVIDIA's libraries, held against a card's answers. See README.md.
find_program(DRYWARP_NUMPY_PYTHON python3 DOC "A Python 3.10 or later for the tests of the libraries")
set(DRYWARP_NUMPY_DIR "" CACHE PATH "Where that Python finds NumPy, unless it has its own")

set(headers "${PROJECT_SOURCE_DIR}/src/api/libraries/nccl:${DRYWARP_CUDA_INCLUDE_DIR}:${DRYWARP_CUDNN_INCLUDE_DIR}")

# library_test(NAME WORDS...) runs a command in this folder.
function(library_test name)
  add_test(NAME libraries.${name} COMMAND ${ARGN} WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
  set(environment "DRYWARP_CACHE_DIR=${PROJECT_BINARY_DIR}/tests/cache" "DRYWARP=$<TARGET_FILE:drywarp>"
    "DRYWARP_TEST_INCLUDE=${headers}" "PYTHONPATH=${DRYWARP_NUMPY_DIR}" PYTHONDONTWRITEBYTECODE=1)
  set_tests_properties(libraries.${name} PROPERTIES TIMEOUT 300 ENVIRONMENT "${environment}")
endfunction()

foreach(library cublas cublasLt cudnn cufft curand cusolver cusolverMg cusparse nccl)
  string(TOLOWER ${library} name)
  library_test(${name} drywarp run "${DRYWARP_NUMPY_PYTHON}" ask_${name}.py)
  library_test(${name}.checked drywarp check "${DRYWARP_NUMPY_PYTHON}" ask_${name}.py --exact)
endforeach()
library_test(ipc drywarp run "${DRYWARP_NUMPY_PYTHON}" ask_ipc.py)
library_test(ranks "${DRYWARP_NUMPY_PYTHON}" nccl_test.py)
library_test(command "${DRYWARP_NUMPY_PYTHON}" command_test.py)
