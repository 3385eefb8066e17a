drywarp_replacement(nccl VERSIONS 2 PATTERN nccl HEADERS "${CMAKE_CURRENT_SOURCE_DIR}/nccl.h" UNVERSIONED
  LIBRARIES drywarp_numeric drywarp_support
  SOURCES calls.cpp communicator.cpp creation.cpp hangs.cpp job.cpp meeting.cpp reduction.cpp)
