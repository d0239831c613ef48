#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "core/base/units.h"
#include "core/ipc/local_worker.h"

// Metrics for each named route and each backend, in shared memory. A worker looks the names up when it
// applies a config, so counting a request takes no lock and no search.
namespace proxyd::telemetry {

// For routes, and again for backends.
inline constexpr size_t kMostSeries = 1000;

// What has been counted under one name.
template <class Number>
struct SeriesCounts {
  static constexpr auto kBounds = [] {
    using namespace std::chrono_literals;
    return std::to_array<Duration>(
        {1ms, 5ms, 10ms, 25ms, 50ms, 100ms, 250ms, 500ms, 1s, 2500ms, 5s, 10s, 60s});
  }();

  std::array<Number, 5> by_class{};  // 1xx to 5xx
  Number errors{};
  Number sum_us{};
  std::array<Number, kBounds.size() + 1> buckets{};  // not cumulative
};
using SeriesTotals = SeriesCounts<uint64_t>;

struct SeriesTable;

// A worker's handle on the counts for one name. An empty handle counts nothing, and neither does one whose
// place a later config has given to another name.
class Series {
 public:
  bool is_counted() const { return key_ != 0 && *place_key_ == key_; }

  // A status above 599 counts as 5xx.
  void count_status(uint16_t status) const;
  void count_time(Duration time) const;
  void count_error() const;

 private:
  friend class SeriesList;

  uint64_t key_ = 0;
  const std::atomic<uint64_t>* place_key_ = nullptr;
  SeriesCounts<std::atomic<uint64_t>>* counts_ = nullptr;
  uint32_t place_ = 0;
};

// The names that one config has for its routes, or for its backends. Any thread may build the list, but only
// the loop's may attach it or use its series.
class SeriesList {
 public:
  enum class Kind : uint8_t { routes, backends };
  struct Entry {
    std::string name;
    Series series;
  };

  // `names` are distinct. Those past kMostSeries are not counted.
  SeriesList(Kind kind, std::vector<std::string> names);

  // Finds each name's counts, or makes room for them. Once the table is full, that forgets the name that has
  // been out of use for the most reloads.
  void attach(const ipc::LocalWorker& local_worker, uint64_t generation);

  const std::vector<Entry>& entries() const { return entries_; }
  // Empty for a name that is past the limit.
  Series at(size_t index) const { return index < entries_.size() ? entries_[index].series : Series(); }
  // The number of names that are not counted.
  size_t omitted() const;
  // Sums the counts of all workers. `series` is one of this list's, and is counted.
  SeriesTotals read(const Series& series) const;

 private:
  Kind kind_;
  size_t name_count_;
  std::vector<Entry> entries_;
  SeriesTable* table_ = nullptr;
};

// In Config::extensions. Both lists are null unless a route serves the metrics.
struct ConfigSeries {
  // `index` is into Config::backends.
  Series backend(size_t index) const { return backends ? backends->at(index) : Series(); }
  void attach(const ipc::LocalWorker& local_worker, uint64_t generation) const;

  std::shared_ptr<SeriesList> routes;
  std::shared_ptr<SeriesList> backends;
};

// Prepares a new segment, before any worker can see it.
void format_series(const ipc::Segment& segment);

}  // namespace proxyd::telemetry
