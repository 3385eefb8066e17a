// What the engine uses of the host's processor that C++ has no words for.
#pragma once

#include <cstdint>
#include <string>

#ifndef __x86_64__
#error "the files of this folder are written for x86-64"
#endif

// Compiles a function, with all that it calls, for the processors on which has_wide_vectors() holds.
#define DRYWARP_WIDE_VECTORS [[gnu::target("avx2,fma,bmi,bmi2,lzcnt,popcnt"), gnu::flatten]]

namespace drywarp::host {

bool has_wide_vectors();
// Of 32 bits, in the widest of vectors.h that the processor has, or 0.
unsigned most_vector_lanes();

// The model and the features, without what differs from core to core.
std::string processor_identity();

// Takes FE_TONEAREST or the like. Unlike std::fesetround it leaves `long double` alone, which is much quicker.
void set_rounding(int mode);

// For a loop that spins.
inline void pause() { __builtin_ia32_pause(); }

inline void prefetch_for_writing(uintptr_t address) { asm volatile("prefetchw (%0)" : : "r"(address)); }

}  // namespace drywarp::host
