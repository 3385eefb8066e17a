# Runs the tests of an unchanged project under drywarp:
#   cmake -B build -DCMAKE_PROJECT_INCLUDE=PREFIX/share/cmake/drywarp/drywarp-tests.cmake

# CMake includes this file after each project(), and the first covers those below it.
if(NOT _drywarp_wraps_tests)
  set(_drywarp_wraps_tests TRUE)
  set(DRYWARP_COMMAND run CACHE STRING "What each test runs under: run, check or profile, and its options")
  include("${CMAKE_CURRENT_LIST_DIR}/drywarp-config.cmake")
  separate_arguments(_drywarp_words UNIX_COMMAND "${DRYWARP_COMMAND}")
  drywarp_wrap_tests(${_drywarp_words})
endif()
