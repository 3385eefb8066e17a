// The driver's functions under the names by which the CuTe DSL's compiled code calls them; see
// loader/static_copies.cpp.
#include "functions.h"

#include "../libraries/replacement/signature.h"

#define ENTRY(name, count)                                                                 \
  extern "C" [[gnu::visibility("default")]] CUresult _##name(PARAMETERS_OF(name, count)) { \
    return drywarp::api::driver_functions().name(ARGUMENTS_OF(name, count));               \
  }
#define TWIN(name, suffix, count)

#include "driver_entries.inc"

#undef ENTRY
#undef TWIN
