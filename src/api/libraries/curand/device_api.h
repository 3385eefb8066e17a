// cuRAND's device API, which is a header that compiles for the host too.
#pragma once

#include "sequence.h"

#define QUALIFIERS static inline
#include <curand_kernel.h>
