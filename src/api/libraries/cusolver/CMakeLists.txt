drywarp_replacement(cusolver VERSIONS 12 11 PATTERN cusolver LIBRARIES drywarp_numeric
  HEADERS cusolverDn.h cusolverSp.h cusolverSp_LOWLEVEL_PREVIEW.h cusolverRf.h
  SOURCES call.cpp eigenvalues.cpp handle.cpp jacobi.cpp linear.cpp orderings.cpp orthogonal.cpp refined.cpp singular_values.cpp
    sparse.cpp status.cpp)
drywarp_replacement(cusolverMg VERSIONS 12 11 PATTERN cusolverMg LIBRARIES drywarp_numeric HEADERS cusolverMg.h
  SOURCES multi_device.cpp status.cpp)
if(TARGET drywarp_cusolver)
  # They only check arguments and pass them on, and there are hundreds.
  target_compile_options(drywarp_cusolver PRIVATE -O1)
endif()
