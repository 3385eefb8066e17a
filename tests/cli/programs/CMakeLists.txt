# One small computation, built in every way that a user might. Compiling costs seconds and linking little, so each
# object serves several programs.

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")

drywarp_nvcc(print_sum.o INPUTS print_sum.cpp FLAGS -c)
drywarp_nvcc(squares.o INPUTS squares.cu FLAGS -c -Xcompiler=-fPIC)
drywarp_nvcc(second_unit.o INPUTS second_unit.cu FLAGS -c)
drywarp_nvcc(machine_code.o INPUTS squares.cu FLAGS -c -Xcompiler=-fPIC -gencode arch=compute_80,code=sm_80)

drywarp_nvcc(plain INPUTS print_sum.o squares.o)
drywarp_nvcc(fixed_address INPUTS print_sum.o squares.o FLAGS -Xcompiler=-no-pie -Xlinker=--gc-sections)
drywarp_nvcc(shared_cudart INPUTS print_sum.o squares.o FLAGS -cudart shared)
drywarp_nvcc(shared_cudart_stripped INPUTS print_sum.o squares.o FLAGS -cudart shared -Xlinker=-s)
drywarp_nvcc(debug_uncompressed INPUTS print_sum.o squares.cu FLAGS -G -arch=sm_80 --compress-mode=none)
drywarp_nvcc(line_info_lz4 INPUTS print_sum.o squares.cu FLAGS -lineinfo -arch=sm_90 --compress-mode=speed)
drywarp_nvcc(two_units INPUTS second_unit.o squares.o)
drywarp_nvcc(relocatable INPUTS second_unit.cu squares.cu FLAGS -rdc=true)

drywarp_nvcc(libsquares.so INPUTS squares.o FLAGS -shared)
drywarp_nvcc(libsquares_shared_cudart.so INPUTS squares.o FLAGS -shared -cudart shared)
drywarp_nvcc(linked_library INPUTS second_unit.o libsquares.so)

drywarp_nvcc(stripped INPUTS print_sum.o squares.o FLAGS -Xlinker=-s)
drywarp_nvcc(libstripped.so INPUTS squares.o FLAGS -shared -Xlinker=-s)
drywarp_nvcc(wholly_static INPUTS print_sum.o squares.o FLAGS -Xcompiler=-static -Xlinker=--no-warnings)
drywarp_nvcc(machine_code INPUTS print_sum.o machine_code.o)
drywarp_nvcc(libmachine_code.so INPUTS machine_code.o FLAGS -shared)
drywarp_nvcc(faults INPUTS faults.cu FLAGS -gencode arch=compute_90a,code=compute_90a)
drywarp_nvcc(lasting INPUTS lasting.cu FLAGS -lineinfo)
drywarp_nvcc(rotate INPUTS ../stored/rotate.cu FLAGS -g -lineinfo -arch=sm_90)

# Every kind of file that `inspect` reads.
drywarp_nvcc(catalog.o INPUTS catalog.cu FLAGS -c -lineinfo -arch=sm_80 -Xcompiler=-fPIC)
drywarp_nvcc(catalog INPUTS catalog.o)
drywarp_nvcc(libcatalog.so INPUTS catalog.o FLAGS -shared -cudart shared)
drywarp_nvcc(catalog.ptx INPUTS catalog.cu FLAGS -ptx -lineinfo -arch=sm_80)
drywarp_nvcc(catalog.cubin INPUTS catalog.ptx FLAGS -cubin -lineinfo -arch=sm_90)
drywarp_nvcc(catalog.fatbin INPUTS catalog.ptx FLAGS -fatbin --compress-mode=speed -gencode "arch=compute_80,code=[sm_90,compute_80]")

if(DRYWARP_NVCC12)
  set(cuda12 COMPILER "${DRYWARP_NVCC12}" FLAGS -Wno-deprecated-gpu-targets -Wno-deprecated-declarations -arch=sm_60)
  drywarp_nvcc(cuda12_static INPUTS cuda12.cu ${cuda12} -Xptxas=-w)
  drywarp_nvcc(cuda12_shared INPUTS cuda12.cu ${cuda12} -Xptxas=-w -cudart shared --default-stream per-thread)
endif()

add_executable(load load.cpp)
target_link_libraries(load PRIVATE ${CMAKE_DL_LIBS})

# Only the name matters, so cuTENSOR need not be installed.
add_library(fake_cutensor SHARED fake_cutensor.cpp)
set_target_properties(fake_cutensor PROPERTIES OUTPUT_NAME cutensor SOVERSION 2)
add_executable(needs_cutensor print_sum.cpp)
target_link_libraries(needs_cutensor PRIVATE fake_cutensor)

add_library(thread_storage SHARED thread_storage.cpp)
add_executable(needs_thread_storage print_sum.cpp)
target_link_libraries(needs_thread_storage PRIVATE thread_storage)

add_executable(entry_points entry_points.cpp)
target_include_directories(entry_points PRIVATE "${PROJECT_BINARY_DIR}/src/api")
target_link_libraries(entry_points PRIVATE "${DRYWARP_CUDART_STATIC}" Threads::Threads ${CMAKE_DL_LIBS} rt)

add_custom_target(cli_programs)
add_dependencies(cli_programs entry_points load needs_cutensor needs_thread_storage)
drywarp_depend_on_nvcc_outputs(cli_programs)
