#include "services/telemetry/series.h"

#include <gtest/gtest.h>

#include "core/base/text.h"
#include "services/telemetry/call_meter.h"

namespace proxyd::telemetry {
namespace {

class SeriesTest : public testing::Test {
 protected:
  SeriesTest() { format_series(segment_); }

  SeriesList attached(std::vector<std::string> names, uint64_t generation, uint32_t worker_index = 0) {
    const ipc::LocalWorker worker(segment_, static_cast<ipc::WorkerId>(ipc::kMaxWorkers + worker_index));
    SeriesList list(SeriesList::Kind::routes, std::move(names));
    list.attach(worker, generation);
    return list;
  }

  static std::vector<std::string> numbered(std::string_view prefix, size_t count) {
    std::vector<std::string> names;
    for (size_t number = 0; number < count; ++number) names.push_back(concat(prefix, number));
    return names;
  }

  static uint64_t errors_of(const SeriesList& list, size_t index) { return list.read(list.at(index)).errors; }

  ipc::Segment segment_ = std::move(*ipc::Segment::create());
};

TEST_F(SeriesTest, SumsAllWorkersByNameWhateverTheOrder) {
  for (uint32_t worker = 0; worker < 40; ++worker) attached({"a", "b"}, 1, worker).at(1).count_error();
  const SeriesList reloaded = attached({"b", "c", "a"}, 2);
  EXPECT_EQ(errors_of(reloaded, 0), 40U);
  EXPECT_EQ(errors_of(reloaded, 1) + errors_of(reloaded, 2), 0U);
}

TEST_F(SeriesTest, NewNamesTakeThePlacesOfThoseLongestOutOfUse) {
  const SeriesList oldest = attached(numbered("old", kMostSeries - 2), 1);
  for (const SeriesList::Entry& entry : oldest.entries()) entry.series.count_error();
  attached({"kept", "recent"}, 2).at(1).count_error();
  attached({"kept"}, 3).at(0).count_error();

  std::vector<std::string> names = numbered("new", kMostSeries - 2);
  names.emplace_back("kept");
  const SeriesList newest = attached(names, 4);
  oldest.at(0).count_error();
  EXPECT_EQ(newest.omitted(), 0U);
  EXPECT_EQ(oldest.omitted(), kMostSeries - 2);
  for (size_t index = 0; index < names.size(); ++index)
    ASSERT_EQ(errors_of(newest, index), names[index] == "kept" ? 1U : 0U) << names[index];
  EXPECT_EQ(errors_of(attached({"recent"}, 5), 0), 1U);
}

TEST_F(SeriesTest, NamesPastTheLimitAreOmittedAndAnOlderConfigTakesNoPlace) {
  const SeriesList full = attached(numbered("r", kMostSeries + 5), 2);
  EXPECT_FALSE(full.at(kMostSeries).is_counted());
  EXPECT_EQ(attached({"r0", "other"}, 1).omitted(), 1U);
  EXPECT_EQ(full.omitted(), 5U);
}

TEST_F(SeriesTest, ACallHasTheStatusAndTheTimeOfItsFirstEvent) {
  const SeriesList list = attached({"a"}, 1);
  CallMeter meter;
  meter.start(list.at(0), Instant());
  meter.on_head(200, Instant(std::chrono::milliseconds(5)));
  meter.on_fault({http::FaultKind::response_incomplete}, Instant(std::chrono::seconds(1)));
  meter.on_cancelled(Instant(std::chrono::seconds(1)));
  list.at(0).count_status(999);
  const SeriesTotals totals = list.read(list.at(0));
  EXPECT_EQ(totals.by_class, (std::array<uint64_t, 5>{0, 1, 0, 0, 1}));
  EXPECT_EQ(totals.errors, 1U);
  EXPECT_EQ(totals.sum_us, 5000U);
  EXPECT_EQ(totals.buckets[1], 1U);
}

}  // namespace
}  // namespace proxyd::telemetry
