drywarp_replacement(nvrtc VERSIONS 13 12 PATTERN nvrtc HEADERS nvrtc.h SOURCES nvrtc.cpp LIBRARIES drywarp_real_library
  FUNCTIONS nvrtcGetBundledHeadersInfo nvrtcGetTileIR nvrtcGetTileIRSize nvrtcInstallBundledHeaders
    nvrtcRemoveBundledHeaders)
