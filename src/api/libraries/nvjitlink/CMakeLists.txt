# Each minor release's header calls the functions by other names, which are all the same here.
set(aliases)
set(definitions)
foreach(function AddData AddFile Complete Create Destroy GetErrorLog GetErrorLogSize GetInfoLog GetInfoLogSize
    GetLinkedCubin GetLinkedCubinSize GetLinkedLTOIR GetLinkedLTOIRSize GetLinkedPtx GetLinkedPtxSize)
  list(APPEND aliases nvJitLink${function})
  foreach(major 12 13)
    foreach(minor RANGE 9)
      list(APPEND aliases __nvJitLink${function}_${major}_${minor})
      list(APPEND definitions LINKER:--defsym=__nvJitLink${function}_${major}_${minor}=nvJitLink${function})
    endforeach()
  endforeach()
endforeach()

drywarp_replacement(nvJitLink VERSIONS 13 12 PATTERN nvJitLinkVersion HEADERS nvJitLink.h FUNCTIONS ${aliases}
  SOURCES nvjitlink.cpp LIBRARIES drywarp_real_library)
if(TARGET drywarp_nvJitLink)
  target_link_options(drywarp_nvJitLink INTERFACE ${definitions})
endif()
