# The driver API. Its functions are part of libdrywarp.so, which does not export them: a program may have variables of
# the same names. The replacement of libcuda.so.1 only passes calls on.

# The toolkit has a type for each version of each function, and for its per-thread twin. From these come the symbols
# that cuGetProcAddress chooses among, and the replacement's entry points for the rows of functions.def.
function(drywarp_list_driver_symbols)
  file(STRINGS functions.def covered REGEX "^[A-Z]+\\(")
  list(TRANSFORM covered REPLACE "^[A-Z]+\\(([A-Za-z0-9_]+).*" "\\1")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS functions.def)
  file(READ "${DRYWARP_CUDA_INCLUDE_DIR}/cudaTypedefs.h" text)
  string(APPEND text "PFN_cuProfilerStart_v4000)(void) PFN_cuProfilerStop_v4000)(void)")
  string(REGEX MATCHALL "PFN_cu[A-Za-z0-9_]+\\) *\\([^)]*\\)" types "${text}")
  list(SORT types COMPARE NATURAL)
  set(symbols "")
  set(entries "")
  foreach(type IN LISTS types)
    string(REGEX MATCH "^PFN_([A-Za-z0-9_]+)_v([0-9]+)(_pt..)?\\) *\\((.*)\\)" ignored "${type}")
    set(name ${CMAKE_MATCH_1})
    set(version ${CMAKE_MATCH_2})
    set(twin "${CMAKE_MATCH_3}")
    string(REGEX REPLACE "^void$" "" parameters "${CMAKE_MATCH_4}")
    string(REPLACE "," ";" parameters "${parameters}")
    list(LENGTH parameters count)
    # The versions of a name are NAME, NAME_v2 and so on, and a twin belongs to the latest one so far.
    if(NOT name STREQUAL previous_name)
      set(previous_name ${name})
      set(generation 1)
      set(symbol ${name})
    elseif(NOT twin)
      math(EXPR generation "${generation} + 1")
      set(symbol ${name}_v${generation})
    endif()
    string(APPEND symbols "{\"${name}\", ${version}, \"${symbol}${twin}\"},\n")
    if(symbol IN_LIST covered AND twin)
      string(APPEND entries "TWIN(${symbol}, ${twin}, ${count})\n")
    elseif(symbol IN_LIST covered)
      string(APPEND entries "ENTRY(${symbol}, ${count})\n")
    endif()
  endforeach()
  file(CONFIGURE OUTPUT driver_symbols.inc CONTENT "@symbols@" @ONLY)
  file(CONFIGURE OUTPUT driver_entries.inc CONTENT "@entries@" @ONLY)
endfunction()
drywarp_list_driver_symbols()

add_library(drywarp_driver OBJECT
  call.cpp contexts.cpp copies.cpp devices.cpp functions.cpp graphs.cpp kernels.cpp loading.cpp mappings.cpp memory.cpp
  modules.cpp streams.cpp textures.cpp)
drywarp_configure(drywarp_driver)
drywarp_unite(drywarp_driver)
# These only translate arguments, and optimizing them would take longer than all the rest of cudart.
target_compile_options(drywarp_driver PRIVATE -Og)
target_include_directories(drywarp_driver PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
target_link_libraries(drywarp_driver PUBLIC drywarp_runtime)

drywarp_replacement(cuda VERSIONS 1 UNVERSIONED PATTERN "cu[A-Z]" HEADERS cuda.h DEFINITIONS __CUDA_API_VERSION_INTERNAL
  FUNCTIONS cuProfilerInitialize cuProfilerStart cuProfilerStop SOURCES library.cpp private_tables.cpp)
target_include_directories(drywarp_cuda PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
# `check` reads the name of a failing call from the stack.
target_compile_options(drywarp_cuda PRIVATE -Og -fno-optimize-sibling-calls)

# Triton links against a file of the driver's own name. They are copies, since a wheel cannot hold links.
foreach(name libcuda.so libcuda.so.1)
  add_custom_command(TARGET drywarp_libcuda POST_BUILD VERBATIM
    COMMAND "${CMAKE_COMMAND}" -E copy $<TARGET_FILE:drywarp_libcuda> "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/driver/${name}")
endforeach()
