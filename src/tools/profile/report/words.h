// Times, shapes and places as people read them.
#pragma once

#include "profile/results.h"
#include "support/words.h"

namespace drywarp::profile {

// "53.4 us"
std::string duration(double nanoseconds);
// "32x8"
std::string extent(const std::array<uint32_t, 3>& sides);
// "(32, 8, 1)"
std::string triple(const std::array<uint32_t, 3>& sides);
// Nsight Compute's form, with no decimals or two: "1,024" and "12.50".
std::string figure(double value);
// Each cell in quotes, and the line's end.
std::string csv_row(const std::vector<std::string>& first, const std::vector<std::string>& rest = {});
// Its kernel, function or range, or else its kind.
std::string span_name(const Span& span);
// "a.cu:12"
std::string place_name(const SourceLine& source);

}  // namespace drywarp::profile
