// Clocks against a plain map.
#include "check/races/clock.h"

#include <gtest/gtest.h>

#include <map>
#include <random>

namespace drywarp::check {
namespace {

TEST(Clocks, AgreeWithMapsAndNeverChangeTheirCopies) {
  std::mt19937_64 random(1);
  std::vector<Agent> agents{0, 1, UINT64_MAX};
  while (agents.size() < 40) agents.push_back(random() >> random() % 64);
  std::vector<Clock> clocks(6);
  std::vector<std::map<Agent, uint64_t>> maps(clocks.size());
  for (int round = 0; round < 3000; ++round) {
    const size_t one = random() % clocks.size(), other = random() % clocks.size();
    const Agent agent = agents[random() % agents.size()];
    const uint64_t choice = random() % 10, time = 1 + random() % 50;
    if (choice < 6) {
      clocks[one].raise(agent, time);
      maps[one][agent] = std::max(maps[one][agent], time);
    } else if (choice < 9) {
      clocks[one].join(clocks[other]);
      for (const Agent each : agents) maps[one][each] = std::max(maps[one][each], maps[other][each]);
    } else {
      clocks[one] = {};
      maps[one].clear();
    }
    bool covers = true;
    for (const Agent each : agents) {
      ASSERT_EQ(clocks[one][each], maps[one][each]);
      ASSERT_EQ(clocks[other][each], maps[other][each]);
      covers = covers && maps[one][each] >= maps[other][each];
    }
    ASSERT_EQ(clocks[one].covers(clocks[other]), covers);
  }
}

}  // namespace
}  // namespace drywarp::check
