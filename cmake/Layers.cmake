# One target for each folder of src/, which can include only the folders that it names.

# The language level, visibility and warnings of all the virtual GPU's code.
function(drywarp_configure target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  set_target_properties(${target} PROPERTIES
    CXX_EXTENSIONS OFF POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wshadow -Wno-missing-field-initializers
    $<$<BOOL:${DRYWARP_WARNINGS_AS_ERRORS}>:-Werror>)
endfunction()

# drywarp_layer(NAME SOURCES files... [USES folders...] [LIBRARIES targets...]) makes the library drywarp_NAME.
# src/ itself is on no include path: "NAME/file.h" resolves through a link that only the layer's users are given.
function(drywarp_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "" "SOURCES;USES;LIBRARIES")
  set(headers "${PROJECT_BINARY_DIR}/layers/${name}/src")
  file(MAKE_DIRECTORY "${headers}")
  file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}" "${headers}/${name}" SYMBOLIC)
  list(TRANSFORM layer_USES PREPEND drywarp_)
  add_library(drywarp_${name} STATIC ${layer_SOURCES})
  drywarp_configure(drywarp_${name})
  target_include_directories(drywarp_${name} PUBLIC "${headers}")
  target_link_libraries(drywarp_${name} PUBLIC ${layer_USES} drywarp::fmt Threads::Threads PRIVATE ${layer_LIBRARIES})
endfunction()

# drywarp_unite(TARGET [GROUPS lists...]) compiles a target's sources as a few large units, in which `./dev lint` checks
# them too. For small files that share heavy headers, that is several times as fast. Names in their unnamed namespaces
# must then differ. With GROUPS, each of these variables lists the files of one unit.
function(drywarp_unite target)
  if(NOT DRYWARP_UNITY)
    return()
  endif()
  cmake_parse_arguments(PARSE_ARGV 1 unite "" "" GROUPS)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 20
    UNITY_BUILD_CODE_BEFORE_INCLUDE "// NOLINTNEXTLINE(bugprone-suspicious-include)")
  foreach(group IN LISTS unite_GROUPS)
    set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
    set_source_files_properties(${${group}} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

# drywarp_embed(TARGET NAME files...) lets the target include NAME.inc, a string literal of these files' text.
function(drywarp_embed target name)
  set(text "")
  foreach(file IN LISTS ARGN)
    file(READ "${file}" part)
    string(APPEND text "${part}")
  endforeach()
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
  file(CONFIGURE OUTPUT ${name}.inc CONTENT "R\"embedded(@text@)embedded\"\n" @ONLY)
  target_include_directories(${target} PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
endfunction()
