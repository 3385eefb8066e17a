// Preloaded, it shows a program the file $SMALL_HOST_MEMINFO in place of /proc/meminfo.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

FILE* fopen64(const char* path, const char* mode) {
  FILE* (*const next)(const char*, const char*) = dlsym(RTLD_NEXT, "fopen64");
  return next(strcmp(path, "/proc/meminfo") == 0 ? getenv("SMALL_HOST_MEMINFO") : path, mode);
}
