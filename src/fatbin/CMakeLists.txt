drywarp_layer(fatbin
  SOURCES assembler.cpp container.cpp cubin.cpp device_code.cpp elf.cpp loaded_code.cpp
  USES support
  LIBRARIES drywarp::lz4 drywarp::zstd)
drywarp_unite(drywarp_fatbin)
target_compile_options(drywarp_fatbin PRIVATE -ffunction-sections)  # the loader's hooks need only the reader of ELF
