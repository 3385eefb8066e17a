# What libdrywarp.so does for python/drywarp_glue.
target_sources(drywarp_api PRIVATE compilers.cpp findings.cpp operators.cpp startup.cpp)
file(MAKE_DIRECTORY "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}")
file(CREATE_LINK "${PROJECT_SOURCE_DIR}/python" "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/python" SYMBOLIC)
