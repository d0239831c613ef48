#include "process/child/peak_detector.h"

#include <gtest/gtest.h>

#include <vector>

namespace proxyd::child {
namespace {

using Indexes = std::vector<size_t>;

Indexes ends_of_peaks(const std::vector<uint64_t>& samples) {
  PeakDetector detector;
  Indexes ends;
  for (size_t index = 0; index < samples.size(); ++index) {
    if (detector.has_passed(samples[index], /*least_drop=*/10)) ends.push_back(index);
  }
  return ends;
}

TEST(PeakDetector, ReportsAPeakOnceAfterFourLowSamples) {
  EXPECT_EQ(ends_of_peaks({0, 100, 0, 0, 0, 0, 0, 0, 0, 0, 0}), Indexes{5});
}

TEST(PeakDetector, ReportsEachHalvingOfASlowDecline) {
  EXPECT_EQ(ends_of_peaks({100, 60, 50, 50, 45, 40, 30, 20, 20, 20, 20}), (Indexes{5, 10}));
}

TEST(PeakDetector, IgnoresSteadyLoadBriefDipsAndSmallPeaks) {
  EXPECT_EQ(ends_of_peaks({100, 51, 51, 51, 51, 51}), Indexes{});
  EXPECT_EQ(ends_of_peaks({100, 0, 0, 0, 100, 0, 0, 0, 100}), Indexes{});
  EXPECT_EQ(ends_of_peaks({9, 0, 0, 0, 0, 0}), Indexes{});
}

}  // namespace
}  // namespace proxyd::child
