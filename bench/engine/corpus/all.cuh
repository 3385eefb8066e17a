// The kernels that run on both drywarp and PoCL. None is tuned for a CPU.
#pragma once

#include "images.cuh"
#include "learning.cuh"
#include "linear_algebra.cuh"
#include "primitives.cuh"
#include "simulation.cuh"
#include "textbook.cuh"
