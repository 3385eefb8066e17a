# The command corank. Like the library it needs only the CUDA toolkit, so that it builds wherever there is a card.

add_library(corank_files OBJECT
  files.cpp formats.cpp host_memory.cpp inputs.cpp layout.cpp main.cpp npy.cpp options.cpp progress_bar.cpp text.cpp)
include(Layers)
drywarp_configure(corank_files)
drywarp_unite(corank_files)
# More would double the time to compile, and save none.
target_compile_options(corank_files PRIVATE $<$<CONFIG:Release>:-O1>)
target_compile_definitions(corank_files PRIVATE CORANK_VERSION="${PROJECT_VERSION}")

# The host's part of it only directs copies.
set(CMAKE_CUDA_FLAGS_RELEASE -O1)
corank_program(corank_command gpu.cu)
target_link_libraries(corank_command PRIVATE corank_files ${CMAKE_DL_LIBS})
set_target_properties(corank_command PROPERTIES OUTPUT_NAME corank)
if(CMAKE_CUDA_ARCHITECTURES STREQUAL 90-virtual)
  # Where no cards were named, it must run on any.
  set_target_properties(corank_command PROPERTIES CUDA_ARCHITECTURES 75-virtual)
endif()
