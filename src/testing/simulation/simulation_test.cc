#include "testing/simulation/simulation.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <sstream>

namespace ingot::simulation {
namespace {

TEST(Simulation, InvariantsHoldThroughEveryKindOfFault) {
  EventCounts events = {};
  for (uint64_t seed = 1; seed <= 64; ++seed) {
    const Outcome outcome = Simulate(seed);
    ASSERT_EQ(outcome.violation, "") << "./run simulate --first " << seed << " --seeds 1 --trace";
    for (size_t event = 0; event < events.size(); ++event) events.at(event) += outcome.events.at(event);
  }
  for (size_t event = 0; event < events.size(); ++event) EXPECT_GT(events.at(event), 0) << kEventNames.at(event);
}

TEST(Simulation, SeedReplaysItsLife) {
  for (uint64_t seed = 1; seed <= 3; ++seed) {
    std::ostringstream first;
    std::ostringstream second;
    Simulate(seed, &first);
    Simulate(seed, &second);
    EXPECT_GT(first.view().size(), 10'000);
    const size_t same = std::ranges::mismatch(first.view(), second.view()).in1 - first.view().begin();
    const size_t shown = same - std::min<size_t>(same, 500);
    EXPECT_EQ(first.view().substr(shown, 1000), second.view().substr(shown, 1000)) << "seed " << seed;
  }
}

}  // namespace
}  // namespace ingot::simulation
