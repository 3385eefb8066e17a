# find_package(corank) defines the header-only library corank::corank.

include("${CMAKE_CURRENT_LIST_DIR}/corank-targets.cmake")
