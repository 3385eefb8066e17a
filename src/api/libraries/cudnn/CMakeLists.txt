# cuDNN is no part of the toolkit, so its headers may lie elsewhere.
find_path(DRYWARP_CUDNN_INCLUDE_DIR cudnn_graph.h HINTS "${DRYWARP_CUDA_INCLUDE_DIR}" DOC "The headers of cuDNN 9")
find_library(DRYWARP_ONEDNN NAMES libdnnl.so.3 DOC "Where to look for oneDNN first when a program convolves")
if(NOT DRYWARP_CUDNN_INCLUDE_DIR)
  message(WARNING "cuDNN's headers are not installed, so programs that use it will not run.")
  return()
endif()

drywarp_replacement(cudnn VERSIONS 9 PATTERN cudnn HEADERS "${DRYWARP_CUDNN_INCLUDE_DIR}/cudnn.h" LIBRARIES drywarp_numeric
  SOURCES activation.cpp arithmetic.cpp convolution.cpp convolution_calls.cpp descriptor.cpp graph.cpp handle.cpp
    normalization.cpp onednn.cpp pooling.cpp tensor.cpp)
target_include_directories(drywarp_cudnn SYSTEM PRIVATE "${DRYWARP_CUDNN_INCLUDE_DIR}")
target_compile_definitions(drywarp_cudnn PRIVATE DRYWARP_ONEDNN="${DRYWARP_ONEDNN}")
