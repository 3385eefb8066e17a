drywarp_layer(fatbin
  SOURCES assembler.cpp container.cpp cubin.cpp device_code.cpp elf.cpp loaded_code.cpp
  USES support
  LIBRARIES lz4::lz4 zstd::zstd)
drywarp_unite(drywarp_fatbin)
