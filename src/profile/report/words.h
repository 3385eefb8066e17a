// Numbers and tables as people read them.
#pragma once

#include "profile/results.h"

namespace drywarp::profile {

// "4,096" and "12.5": with up to `decimals` digits after the point.
std::string number(double value, int decimals = 0);
// "1 sector", "32 sectors".
std::string counted(double value, std::string_view noun);
// "53.4 us"
std::string duration(double nanoseconds);
// "32x8"
std::string extent(const std::array<uint32_t, 3>& sides);
// "a.cu:12"
std::string place_name(const SourceLine& source);
std::string shortened(const std::string& text, size_t most);

// `alignment` has an 'l' or an 'r' for each column.
std::string table(const std::vector<std::vector<std::string>>& rows, std::string_view alignment);

}  // namespace drywarp::profile
