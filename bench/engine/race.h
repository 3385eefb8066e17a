// Times commands from start to exit.
#pragma once

#include "contestant.h"

#include <filesystem>

namespace bench {

using Command = std::vector<std::string>;

enum class CacheState : uint8_t { empty, filled };

struct Times {
  Samples whole;
  Samples printed;  // by the program itself
};

// A relative `program` is one of the benchmark's own.
Command under_drywarp(const std::string& engine, const std::filesystem::path& program, const Command& arguments);

// The commands take turns, so that a slow spell of the machine falls on all. Throws where one fails.
std::vector<Times> race(const std::vector<Command>& commands, CacheState state, int turns);

}  // namespace bench
