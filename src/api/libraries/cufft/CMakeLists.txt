find_path(KISSFFT_INCLUDE_DIR kissfft/kissfft.hh)
if(NOT KISSFFT_INCLUDE_DIR)
  message(WARNING "KISS FFT is not installed, so programs that use libcufft will not run.")
  return()
endif()

drywarp_replacement(cufft VERSIONS 12 11 PATTERN cufft HEADERS cufft.h cufftXt.h LIBRARIES drywarp_numeric
  SOURCES cufft.cpp line_transform.cpp multiple.cpp transform.cpp)
if(TARGET drywarp_cufft)
  target_include_directories(drywarp_cufft SYSTEM PRIVATE "${KISSFFT_INCLUDE_DIR}")
  # Or each product of complex numbers would be tested for infinities, which a card does not do either.
  target_compile_options(drywarp_cufft PRIVATE -fcx-limited-range)
endif()
