# find_package(corank) defines the header-only library corank::corank. With COMPONENTS mpi it also finds what
# corank::mpi needs.

if("mpi" IN_LIST corank_FIND_COMPONENTS)
  include(CMakeFindDependencyMacro)
  find_dependency(MPI COMPONENTS CXX)
endif()
include("${CMAKE_CURRENT_LIST_DIR}/corank-targets.cmake")
