// The rules of counting, of the timeline, and of what the user asks for, each by itself.
#include <gtest/gtest.h>

#include <fstream>
#include <map>
#include <random>
#include <set>

#include "profile/count/request.h"
#include "profile/model/server.h"
#include "profile/model/timeline.h"
#include "profile/report/words.h"
#include "profile/selection.h"
#include "support/error.h"

namespace drywarp::profile {
namespace {

TEST(Requests, CostWhatTheyDoOnACard) {
  std::ifstream answers(SOURCES "/tests/profile/answers/patterns.txt");
  std::string heading;
  std::getline(answers, heading);
  int cases = 0;
  for (std::array<uint64_t, 5> card{}; answers >> card[0] >> card[1] >> card[2] >> card[3] >> card[4]; ++cases) {
    unsigned width = 0;
    isa::Mask active = 0;
    Addresses addresses;
    answers >> width >> std::hex >> active >> std::dec;
    for (uint64_t& address : addresses) {
      answers >> address;
      address *= width;
    }
    Footprint footprint;
    const Requests load = count_wavefronts(addresses, active, width, true);
    const Requests store = count_wavefronts(addresses, active, width, false);
    const uint64_t sectors = count_sectors(addresses, active, width, footprint).units;
    EXPECT_EQ((std::array{sectors, load.units, load.excess(), store.units, store.excess()}), card) << "case " << cases;
  }
  EXPECT_EQ(cases, 56);
}

TEST(Requests, AgreeWithPlainSetsOnRandomAddresses) {
  std::mt19937_64 random(1);
  for (int round = 0; round < 1000; ++round) {
    const unsigned width = 1 << random() % 5;
    const auto active = isa::Mask(random() | 1 << random() % 31);
    const uint64_t range = uint64_t{1} << random() % 24;
    Addresses addresses;
    // Some requests reach into allocations that are far apart.
    for (uint64_t& address : addresses) address = random() % range * width + (round % 4 == 0 ? random() % 3 << 33 : 0);
    std::set<uint64_t> sectors, lines;
    std::map<uint64_t, unsigned> users;
    std::map<uint64_t, std::set<uint64_t>> banks;
    size_t deepest = 0, most_users = 0;
    isa::for_each_lane(active, [&](unsigned lane) {
      const uint64_t address = addresses[lane];
      sectors.insert(address / 32);
      lines.insert(address / 128);
      banks[address / 4 % 32].insert(address / 4);
      deepest = std::max(deepest, banks[address / 4 % 32].size());
      most_users = std::max<size_t>(most_users, ++users[address]);
    });
    Footprint footprint;
    const Requests request = count_sectors(addresses, active, width, footprint);
    ASSERT_EQ(request.units, sectors.size());
    ASSERT_EQ(request.bytes, users.size() * width);
    ASSERT_EQ(footprint.count, lines.size());
    std::set<uint64_t> listed;
    for (unsigned bit = 0; bit < 4 * footprint.count; ++bit) {
      if ((footprint.sectors[bit / 4] >> bit % 4 & 1) != 0)
        listed.insert((addresses[isa::first_lane(active)] / 128 + footprint.lines[bit / 4]) * 4 + bit % 4);
    }
    ASSERT_EQ(listed, sectors);
    ASSERT_EQ(count_constant_addresses(addresses, active, width).units, users.size());
    ASSERT_EQ(most_lanes_on_one_address(addresses, active), most_users);
    ASSERT_TRUE(width > 4 || count_wavefronts(addresses, active, width, true).units == deepest);
  }
}

TEST(Server, FillsGapsAndLosesNoWork) {
  Server server;
  EXPECT_EQ(server.serve(0, 160, 32).end, 192);
  EXPECT_EQ(server.serve(0, 0, 10).end, 10);
  EXPECT_EQ(server.serve(0, 144, 32).end, 208);
  double end = 0;
  for (int turn = 1; turn <= 1000; ++turn) end = server.serve(1000.0 * turn, 1000.0 * turn, 5000).end;
  EXPECT_NEAR(end, 5'001'000, 5000);
}

class Placing : public testing::Test {
 protected:
  TimelineItem::Pointer add(double duration, double share, std::vector<TimelineItem::Pointer> after = {}) {
    const TimelineItem::Pointer item = timeline.add(std::move(after));
    item->is_known = true;
    item->engine = share == 0 ? CardEngine::none : CardEngine::multiprocessors;
    item->duration = duration;
    item->share = share;
    return item;
  }

  Timeline timeline;
};

TEST_F(Placing, GivesALaterJobWhatIsLeftOfTheEngine) {
  const auto first = add(100, 0.75), second = add(100, 0.5), third = add(10, 0.1);
  timeline.place();
  EXPECT_EQ(first->end, 100);
  EXPECT_EQ(second->start, 0);
  EXPECT_EQ(second->end, 150);
  EXPECT_EQ(third->start, 100);
}

TEST_F(Placing, LetsPriorityOvertake) {
  const auto slow = add(100, 1), urgent = add(10, 1, {add(30, 0)});
  urgent->priority = -1;
  timeline.place();
  EXPECT_EQ(urgent->end, 40);
  EXPECT_EQ(slow->end, 110);
}

TEST_F(Placing, KeepsWhatIsNotKnownForLater) {
  const auto early = add(100, 1), late = add(10, 1);
  late->is_known = false;
  timeline.place();
  EXPECT_EQ(timeline.unplaced(), 1);
  late->is_known = true;
  timeline.place();
  EXPECT_EQ(late->start, early->end);
}

TEST(Selection, KnowsAKernelByEachFormOfItsName) {
  const auto chooses = [](const char* pattern) { return KernelChoice({pattern}).chooses("a::sum<b::c>", "_ZN1a3sum"); };
  for (const char* pattern : {"sum", "a::sum", "sum<b::c>", "a::sum<b::c>", "_ZN1a3sum", "s?m*", "regex:um<[ab]"})
    EXPECT_TRUE(chooses(pattern)) << pattern;
  for (const char* pattern : {"su", "c", "b::sum", "regex:^sum"}) EXPECT_FALSE(chooses(pattern)) << pattern;
}

TEST(Selection, ComparesByEachRelation) {
  LaunchResult launch;
  launch.occupancy.registers = 32;
  const auto holds = [&](const char* bound) {
    return Requirement(std::string(" launch__registers_per_thread") + bound).is_met_by(launch);
  };
  for (const char* bound : {"<33", "<=32", " == 32 ", "!=3.2", ">=3.2e1", ">-1"})
    EXPECT_EQ(holds(bound), true) << bound;
  for (const char* bound : {"<32", "<=31.9", "==31", "!=32", ">=33", ">32"}) EXPECT_EQ(holds(bound), false) << bound;
  for (const char* bound : {"", "<", "=32", "=<32", "<32x", "<nan", "<1<2", "x<3"})
    EXPECT_THROW(holds(bound), Error) << bound;
}

TEST(Wording, GroupsDigitsAndChoosesUnits) {
  EXPECT_EQ(number(1234567.25, 3), "1,234,567.25");
  EXPECT_EQ(number(100, 1), "100");
  EXPECT_EQ(number(-999.99, 1), "-1,000");
  EXPECT_EQ(counted(2, "launch") + ", " + counted(1, "byte"), "2 launches, 1 byte");
  EXPECT_EQ(duration(53'440) + ", " + duration(999'900) + ", " + duration(2e9), "53.4 us, 1.0 ms, 2 s");
}

}  // namespace
}  // namespace drywarp::profile
