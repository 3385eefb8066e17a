# Shared objects that stand in for NVIDIA's libraries. They need only those libraries' headers to build.

add_custom_target(drywarp_replacements)

# drywarp_generate(COMMAND options... [EXPORTS name] [DEPENDS files...]) runs entry_points.py in the current binary folder.
# EXPORTS names the list of a library's functions that the command leaves for the log.
function(drywarp_generate)
  cmake_parse_arguments(PARSE_ARGV 0 given "" EXPORTS DEPENDS)
  set(generator "${PROJECT_SOURCE_DIR}/cmake/entry_points.py")
  set(exports "${PROJECT_BINARY_DIR}/exports")
  file(MAKE_DIRECTORY "${exports}")
  execute_process(COMMAND "${Python3_EXECUTABLE}" "${generator}" ${given_UNPARSED_ARGUMENTS}
    --compiler "${CMAKE_CXX_COMPILER}" --include "${DRYWARP_CUDA_INCLUDE_DIR}" --exports "${exports}"
    WORKING_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}" COMMAND_ERROR_IS_FATAL ANY)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${generator}" ${given_DEPENDS})
  if(given_EXPORTS)
    set_property(GLOBAL APPEND PROPERTY DRYWARP_EXPORT_LISTS "${exports}/${given_EXPORTS}")
  endif()
endfunction()

# drywarp_replacement(NAME VERSIONS numbers... PATTERN regex HEADERS files... SOURCES files...
#                     [DEFINITIONS macros...] [FUNCTIONS names...] [LIBRARIES targets...] [UNVERSIONED])
#
# Compiles the sources as the object library drywarp_NAME, and links libdrywarp_NAME.N.so for each version, which the
# loader's hooks substitute for libNAME.so.N. The first is the target drywarp_libNAME. Each exports every function of
# the headers that starts with the pattern, and the FUNCTIONS; those that the sources do not define say so when they are
# called. The soname is NVIDIA's, and is also the symbols' version unless UNVERSIONED. The build folder's
# covered/NAME.txt lists the functions that the sources define.
#
# Where the toolkit lacks the headers, there are no such targets, and a program that needs the library is told so.
function(drywarp_replacement name)
  cmake_parse_arguments(PARSE_ARGV 1 given UNVERSIONED PATTERN
    "VERSIONS;HEADERS;SOURCES;DEFINITIONS;FUNCTIONS;LIBRARIES")
  foreach(header IN LISTS given_HEADERS)
    cmake_path(ABSOLUTE_PATH header BASE_DIRECTORY "${DRYWARP_CUDA_INCLUDE_DIR}" OUTPUT_VARIABLE path)
    if(NOT EXISTS "${path}")
      message(WARNING "The CUDA toolkit has no ${header}, so programs that use lib${name} will not run.")
      return()
    endif()
  endforeach()

  if(given_UNVERSIONED)
    set(unversioned --unversioned)
  endif()
  drywarp_generate(library --name ${name} --pattern "${given_PATTERN}" --headers ${given_HEADERS} ${unversioned}
    --definitions ${given_DEFINITIONS} --functions ${given_FUNCTIONS} --versions ${given_VERSIONS} EXPORTS ${name})
  add_library(drywarp_${name}_missing OBJECT "${CMAKE_CURRENT_BINARY_DIR}/${name}_missing.c")
  set_target_properties(drywarp_${name}_missing PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_compile_options(drywarp_${name}_missing PRIVATE -O0)

  add_library(drywarp_${name} OBJECT ${given_SOURCES})
  drywarp_configure(drywarp_${name})
  drywarp_unite(drywarp_${name})
  target_link_libraries(drywarp_${name} PUBLIC drywarp_replacement ${given_LIBRARIES})
  configure_file("${PROJECT_SOURCE_DIR}/src/api/cudart/.clang-tidy" .clang-tidy COPYONLY)

  set(target drywarp_lib${name})
  foreach(version IN LISTS given_VERSIONS)
    set(map "${CMAKE_CURRENT_BINARY_DIR}/${name}.${version}.map")
    if(TARGET ${target})
      set(target drywarp_lib${name}_${version})
    endif()
    add_library(${target} SHARED)
    target_link_libraries(${target} PRIVATE drywarp_${name} drywarp_${name}_missing drywarp_static_objects)
    set_target_properties(${target} PROPERTIES OUTPUT_NAME drywarp_${name}.${version} NO_SONAME ON LINK_DEPENDS "${map}")
    target_link_options(${target} PRIVATE LINKER:-soname,lib${name}.so.${version})
    # Programs call libraries from their destructors, and graphs keep work after dlclose.
    target_link_options(${target} PRIVATE "LINKER:--version-script=${map}" LINKER:-z,nodelete
      LINKER:--wrap=__cxa_atexit LINKER:--wrap=atexit LINKER:-Bsymbolic)
    add_dependencies(drywarp_replacements ${target})
  endforeach()

  add_custom_command(TARGET drywarp_lib${name} POST_BUILD
    COMMAND "${CMAKE_COMMAND}" "-DNM=${CMAKE_NM}" "-DLIBRARY=$<TARGET_FILE:drywarp_lib${name}>"
            "-DLIST=${PROJECT_BINARY_DIR}/covered/${name}.txt" -P "${PROJECT_SOURCE_DIR}/cmake/ListCovered.cmake"
    VERBATIM)
endfunction()
