#include "services/telemetry/series.h"

#include <algorithm>
#include <unordered_map>

#include "core/ipc/mutex.h"
#include "services/telemetry/metrics.h"

namespace proxyd::telemetry {

// A copy of the counts for each of 4,096 workers would make a scrape slow, so workers whose indexes differ by
// kStripes share one. Each count is one atomic addition, so killing a worker cannot leave it wrong.
struct SeriesTable {
  static constexpr uint32_t kStripes = 16;
  struct alignas(ipc::kCacheLine) Counts : SeriesCounts<std::atomic<uint64_t>> {};

  static SeriesTable& in(const ipc::Segment& segment, SeriesList::Kind kind) {
    return segment.view<std::array<SeriesTable, 2>, kSeriesRegion>()[static_cast<size_t>(kind)];
  }

  // The key is written last, so a worker that dies meanwhile leaves a place that has no name.
  void give_place(uint32_t place, uint64_t key, uint64_t generation) {
    keys[place] = 0;
    if (std::exchange(generations[place], generation) != 0) {
      for (uint32_t stripe = 0; stripe < stripes_used; ++stripe) std::construct_at(&stripes[stripe][place]);
    }
    keys[place] = key;
  }

  ipc::Mutex mutex;                                     // held for every change but the counts
  std::atomic<uint32_t> stripes_used;                   // the others are left alone, and take no memory
  std::array<uint64_t, kMostSeries> generations;        // of the latest config that had the name
  std::array<std::atomic<uint64_t>, kMostSeries> keys;  // a hash of the name, or 0
  std::array<std::array<Counts, kMostSeries>, kStripes> stripes;
};

namespace {

uint64_t key_of_series(std::string_view name) { return std::hash<std::string_view>()(name) | 1U; }

void increase(std::atomic<uint64_t>& count, uint64_t amount = 1) {
  count.fetch_add(amount, std::memory_order_relaxed);
}

// The places that no config as new as `generation` uses, with the longest unused last.
std::vector<uint32_t> spare_places(const SeriesTable& table, uint64_t generation) {
  std::vector<uint32_t> places;
  for (uint32_t place = kMostSeries; place-- > 0;) {
    if (table.keys[place] == 0 || table.generations[place] < generation) places.push_back(place);
  }
  std::ranges::stable_sort(places, std::greater<>(),
                           [&](uint32_t place) { return table.generations[place]; });
  return places;
}

}  // namespace

void Series::count_status(uint16_t status) const {
  if (is_counted()) increase(counts_->by_class[std::clamp(status / 100, 1, 5) - 1]);
}

void Series::count_time(Duration time) const {
  if (!is_counted()) return;
  size_t bucket = 0;
  while (bucket < SeriesTotals::kBounds.size() && time > SeriesTotals::kBounds[bucket]) ++bucket;
  increase(counts_->buckets[bucket]);
  increase(counts_->sum_us, time / std::chrono::microseconds(1));
}

void Series::count_error() const {
  if (is_counted()) increase(counts_->errors);
}

SeriesList::SeriesList(Kind kind, std::vector<std::string> names) : kind_(kind), name_count_(names.size()) {
  names.resize(std::min(names.size(), kMostSeries));
  for (std::string& name : names) entries_.push_back({std::move(name)});
}

void SeriesList::attach(const ipc::LocalWorker& local_worker, uint64_t generation) {
  if (entries_.empty()) return;
  SeriesTable& table = SeriesTable::in(local_worker.segment(), kind_);
  table_ = &table;
  const uint32_t stripe = ipc::worker_index_of(local_worker.id()) % SeriesTable::kStripes;
  const ipc::Lock lock(table.mutex, local_worker);
  table.stripes_used = std::max(table.stripes_used.load(), stripe + 1);

  std::unordered_map<uint64_t, uint32_t> places;
  for (uint32_t place = 0; place < kMostSeries; ++place) places.emplace(table.keys[place], place);
  // The names that have places keep them, so they are marked before any place is given away.
  for (const Entry& entry : entries_) {
    if (const auto found = places.find(key_of_series(entry.name)); found != places.end())
      table.generations[found->second] = std::max(table.generations[found->second], generation);
  }
  std::vector<uint32_t> spare = spare_places(table, generation);
  for (Entry& entry : entries_) {
    const uint64_t key = key_of_series(entry.name);
    if (!places.contains(key)) {
      if (spare.empty()) continue;  // a newer config has filled the table
      table.give_place(places[key] = spare.back(), key, generation);
      spare.pop_back();
    }
    Series& series = entry.series;
    series.key_ = key;
    series.place_ = places[key];
    series.place_key_ = &table.keys[series.place_];
    series.counts_ = &table.stripes[stripe][series.place_];
  }
}

size_t SeriesList::omitted() const {
  return name_count_ - std::ranges::count_if(entries_, &Series::is_counted, &Entry::series);
}

SeriesTotals SeriesList::read(const Series& series) const {
  SeriesTotals totals;
  for (uint32_t stripe = 0; stripe < table_->stripes_used; ++stripe) {
    const SeriesTable::Counts& counts = table_->stripes[stripe][series.place_];
    for (size_t index = 0; index < totals.by_class.size(); ++index)
      totals.by_class[index] += counts.by_class[index];
    for (size_t index = 0; index < totals.buckets.size(); ++index)
      totals.buckets[index] += counts.buckets[index];
    totals.errors += counts.errors;
    totals.sum_us += counts.sum_us;
  }
  return totals;
}

void ConfigSeries::attach(const ipc::LocalWorker& local_worker, uint64_t generation) const {
  if (routes) routes->attach(local_worker, generation);
  if (backends) backends->attach(local_worker, generation);
}

void format_series(const ipc::Segment& segment) {
  for (const SeriesList::Kind kind : {SeriesList::Kind::routes, SeriesList::Kind::backends})
    SeriesTable::in(segment, kind).mutex.format();
}

}  // namespace proxyd::telemetry
