find_program(DRYWARP_DAP_PYTHON python3 DOC "A Python 3.10 or later for the tests of the debugger")
set(DRYWARP_DAP_DIR "" CACHE PATH "Where that Python finds dap-python, unless it has its own")

drywarp_nvcc(calls_with_lines INPUTS programs/calls.cu FLAGS -arch=compute_90 -lineinfo)
add_custom_target(debug_programs ALL DEPENDS calls_with_lines)

add_test(NAME debug COMMAND "${DRYWARP_DAP_PYTHON}" debug_test.py WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
set(environment "DRYWARP=${PROJECT_BINARY_DIR}/bin/drywarp" "LINES_ONLY=${CMAKE_CURRENT_BINARY_DIR}/calls_with_lines"
  "CLANG=${DRYWARP_CLANG}" "DRYWARP_CACHE_DIR=${PROJECT_BINARY_DIR}/tests/cache" DRYWARP_VERIFY=1
  "PYTHONPATH=${DRYWARP_DAP_DIR}" PYTHONDONTWRITEBYTECODE=1)
set_tests_properties(debug PROPERTIES TIMEOUT 600 ENVIRONMENT "${environment}")
