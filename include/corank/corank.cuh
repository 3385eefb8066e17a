// All of corank: merge-based and basic GPU algorithms, and the block layer that they are built from.
#pragma once

#include "co_rank.cuh"
#include "error.cuh"
#include "execution.cuh"
#include "functional.cuh"
#include "merge.cuh"
