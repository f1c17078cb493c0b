#include "base/core/time.h"

#include <gtest/gtest.h>

namespace ingot {
namespace {

constexpr int64_t kMidnight = 1'772'323'200'000'000;  // 2026-03-01.

TEST(ParseTimestamp, CutsToMicrosecondsAndConvertsToUtc) {
  EXPECT_EQ(ParseTimestamp("2026-03-01T00:00:03.088320942Z"), kMidnight + 3'088'320);
  EXPECT_EQ(ParseTimestamp("2026-03-01T00:00:03.9999999Z"), kMidnight + 3'999'999);
  EXPECT_EQ(ParseTimestamp("2026-03-01t00:00:03,5z"), kMidnight + 3'500'000);
  EXPECT_EQ(ParseTimestamp("2026-03-01T05:30:00+05:30"), kMidnight);
  EXPECT_EQ(ParseTimestamp("2026-02-28 19:00:00 -0500"), kMidnight);
  EXPECT_EQ(ParseTimestamp("2026-03-01 02:00+02"), kMidnight);
  EXPECT_EQ(ParseTimestamp("2026-02-28T23:59:60Z"), kMidnight);
  EXPECT_EQ(ParseTimestamp("1969-12-31T23:59:59.5Z"), -500'000);
}

TEST(ParseTimestamp, RefusesWhatIsNoTime) {
  for (const char* text : {"", "yesterday", "2026-02-29T00:00:00Z", "2026-03-01T24:00:01Z", "2026-03-01T00:00:00.Z",
                           "2026-03-01T00:00:00+5", "2026-03-01T00:00:00Zx", "2026-00-01T00:00:00Z"}) {
    EXPECT_EQ(ParseTimestamp(text), std::nullopt) << text;
  }
}

TEST(Duration, ParsesWholeNumbersWithAUnit) {
  EXPECT_EQ(ParseDuration("90s"), 90'000);
  EXPECT_EQ(ParseDuration("30d"), 2'592'000'000);
  EXPECT_EQ(ParseDuration("5ms"), 5);
  for (const char* text : {"", "5", "s", "-1s", "1.5h", "1 s", "999999999999999999d"}) {
    EXPECT_EQ(ParseDuration(text), std::nullopt) << text;
  }
  EXPECT_EQ(FormatDuration(90'000), "90s");
  EXPECT_EQ(FormatDuration(7'300'000), "2h");
  EXPECT_EQ(FormatExactDuration(7'300'000), "7300s");
}

}  // namespace
}  // namespace ingot
