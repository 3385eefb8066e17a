# The fuzzer of the readers, with its seeds. Only the preset `fuzz` builds it; elsewhere it is here for the linters.

add_library(fuzz_entry OBJECT EXCLUDE_FROM_ALL readers.cpp)
drywarp_configure(fuzz_entry)
target_link_libraries(fuzz_entry PUBLIC drywarp_fatbin drywarp_ptx drywarp::cuda_headers)
target_include_directories(fuzz_entry PUBLIC "$<TARGET_PROPERTY:drywarp_runtime,INCLUDE_DIRECTORIES>"
  "${PROJECT_BINARY_DIR}/layers/inspect/src")
if(NOT DRYWARP_FUZZER)
  return()
endif()

# Single files of two layers, so that the virtual GPU need not be built with sanitizers.
add_executable(fuzz_readers ../../src/cli/inspect/input.cpp ../../src/runtime/device/description.cpp)
drywarp_configure(fuzz_readers)
target_link_libraries(fuzz_readers PRIVATE fuzz_entry)
target_link_options(fuzz_readers PRIVATE -fsanitize=fuzzer)

file(COPY "${PROJECT_SOURCE_DIR}/devices/" DESTINATION seeds/device)
file(COPY grammar.ptx DESTINATION seeds/ptx)
foreach(reader archive elf fatbin)
  file(MAKE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/seeds/${reader}")
endforeach()
drywarp_nvcc(seeds/ptx/kernels.ptx INPUTS ../fatbin/kernels.cu FLAGS -ptx -lineinfo)
drywarp_nvcc(seeds/elf/kernels.o INPUTS ../fatbin/kernels.cu FLAGS -c)
drywarp_nvcc(seeds/archive/kernels.a INPUTS seeds/elf/kernels.o FLAGS -lib)
drywarp_nvcc(seeds/elf/kernels.cubin INPUTS seeds/ptx/kernels.ptx FLAGS -cubin -arch=sm_90)
foreach(mode none speed size)
  drywarp_nvcc(seeds/fatbin/${mode} INPUTS seeds/ptx/kernels.ptx FLAGS -fatbin -arch=sm_90 --compress-mode=${mode})
endforeach()
drywarp_depend_on_nvcc_outputs(fuzz_readers)

# The words of PTX and of device files.
set(dictionary "")
foreach(table ptx/ir/tables/opcodes ptx/ir/tables/modifiers ptx/ir/tables/specials ptx/ir/tables/types
  runtime/tables/attributes)
  file(STRINGS "${PROJECT_SOURCE_DIR}/src/${table}.def" rows REGEX "^[A-Z]+[(]")
  foreach(row IN LISTS rows)
    if(NOT table MATCHES types AND row MATCHES "^[A-Z]+[(][a-z0-9_]+, \"?([%A-Za-z][^\",)]*)")
      string(APPEND dictionary "\"${CMAKE_MATCH_1}\"\n")
    elseif(row MATCHES "[(]([a-z0-9_]+)")
      string(APPEND dictionary "\"${CMAKE_MATCH_1}\"\n")
    endif()
  endforeach()
endforeach()
file(CONFIGURE OUTPUT words.dict CONTENT "${dictionary}\"9223372036854775807\"\n\"4294967295\"\n")
