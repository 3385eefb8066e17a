# The replacements of NVIDIA's libraries, one a folder, after what they share.
add_subdirectory(replacement)
add_subdirectory(numeric)

add_subdirectory(cublas)
add_subdirectory(cudnn)
add_subdirectory(cufft)
add_subdirectory(curand)
add_subdirectory(cusolver)
add_subdirectory(cusparse)
add_subdirectory(nccl)
add_subdirectory(nvjitlink)
add_subdirectory(nvrtc)
