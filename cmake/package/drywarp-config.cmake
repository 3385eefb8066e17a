# find_package(drywarp) defines the command drywarp::drywarp, and the function drywarp_wrap_tests.

if(CMAKE_VERSION VERSION_LESS 3.19)
  set(drywarp_FOUND FALSE)
  set(drywarp_NOT_FOUND_MESSAGE "drywarp's package needs CMake 3.19 or newer")
  return()
endif()
if(TARGET drywarp::drywarp)
  return()
endif()

get_filename_component(_drywarp_command "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
get_filename_component(_drywarp_command "${_drywarp_command}/../../../bin/drywarp" ABSOLUTE)
add_executable(drywarp::drywarp IMPORTED GLOBAL)
set_target_properties(drywarp::drywarp PROPERTIES IMPORTED_LOCATION "${_drywarp_command}")
unset(_drywarp_command)

# drywarp_wrap_tests(run|check|profile [OPTIONS...]) puts `drywarp COMMAND OPTIONS` in front of each test of the current
# folder and of those below it, and has their CUDA targets keep the PTX that drywarp runs.
function(drywarp_wrap_tests)
  get_target_property(command drywarp::drywarp IMPORTED_LOCATION)
  set(launcher "")
  foreach(word IN LISTS command ARGN)
    string(APPEND launcher "[==[${word}]==] ")
  endforeach()
  # CMake's own launchers miss tests that are scripts, or that name their program by its path. CTest sees them all.
  file(CONFIGURE OUTPUT drywarp-launcher.cmake @ONLY CONTENT [====[
set(_drywarp_launcher [===[@launcher@]===])
if(NOT COMMAND _add_test)
  function(add_test name)
    # By reference, so that empty arguments and semicolons survive.
    set(words "")
    math(EXPR last "${ARGC} - 1")
    foreach(index RANGE 1 ${last})
      string(APPEND words " \"\${ARGV${index}}\"")
    endforeach()
    cmake_language(EVAL CODE "_add_test(\"\${name}\" ${_drywarp_launcher} --${words})")
  endfunction()
endif()
]====])
  get_property(includes DIRECTORY PROPERTY TEST_INCLUDE_FILES)
  set_property(DIRECTORY PROPERTY TEST_INCLUDE_FILES "${CMAKE_CURRENT_BINARY_DIR}/drywarp-launcher.cmake" ${includes})

  set(options ${ARGN})
  list(POP_FRONT options)
  set_property(DIRECTORY PROPERTY DRYWARP_OPTIONS "${options}")
  cmake_language(DEFER CALL _drywarp_keep_ptx_here)
endfunction()

function(_drywarp_keep_ptx_here)
  get_target_property(command drywarp::drywarp IMPORTED_LOCATION)
  get_property(options DIRECTORY PROPERTY DRYWARP_OPTIONS)
  string(REGEX MATCH "--device[=;][^;]+" device "${options}")
  execute_process(COMMAND "${command}" run ${device} nvidia-smi --id=0 --query-gpu=compute_cap --format=csv,noheader
    OUTPUT_VARIABLE card OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  string(REPLACE "." "" card "${card}")
  # nvcc 13 knows nothing older.
  if(card LESS 75)
    set(card 75)
  endif()
  _drywarp_keep_ptx("${CMAKE_CURRENT_SOURCE_DIR}" ${card})
endfunction()

# `native` and `NN-real` ask for machine code alone. The first becomes the virtual card, and both gain PTX.
function(_drywarp_keep_ptx folder card)
  get_property(targets DIRECTORY "${folder}" PROPERTY BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_property(architectures TARGET ${target} PROPERTY CUDA_ARCHITECTURES)
    if(architectures MATCHES "native|-real")
      string(REPLACE "native" "${card}" architectures "${architectures}")
      string(REPLACE "-real" "" architectures "${architectures}")
      set_property(TARGET ${target} PROPERTY CUDA_ARCHITECTURES "${architectures}")
    endif()
  endforeach()
  get_property(children DIRECTORY "${folder}" PROPERTY SUBDIRECTORIES)
  foreach(child IN LISTS children)
    _drywarp_keep_ptx("${child}" ${card})
  endforeach()
endfunction()
