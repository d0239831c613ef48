#include "process/cmd/top/history.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <numeric>

#include "core/base/text.h"

namespace proxyd::cmd::top {
namespace {

constexpr size_t kLongestSeries = 400;
constexpr double kMicrosecond = 1e-6;

double growth(const Json& before, const Json& after) {
  return std::max(json::number(after) - json::number(before), 0.0);
}

std::vector<double> growth_of_each(const Json& before, const Json& after) {
  std::vector<double> all;
  for (size_t index = 0; index < std::min(json::items(before).size(), json::items(after).size()); ++index)
    all.push_back(growth(json::items(before)[index], json::items(after)[index]));
  return all;
}

// Returns seconds, assuming that samples are spread evenly in each bucket. Returns NaN if there are no
// samples.
double quantile(double share, const std::vector<double>& buckets, const Json& bounds_us) {
  double rank = share * std::accumulate(buckets.begin(), buckets.end(), 0.0);
  if (rank == 0) return std::nan("");
  double lower = 0;
  for (size_t index = 0; index < std::min(buckets.size(), json::items(bounds_us).size()); ++index) {
    const double upper = json::number(json::items(bounds_us)[index]) * kMicrosecond;
    if (rank <= buckets[index]) return lower + (upper - lower) * rank / buckets[index];
    rank -= buckets[index];
    lower = upper;
  }
  return lower;
}

}  // namespace

// Computes each metric's value for the interval between two reports.
class History::Step {
 public:
  Step(const Json& before, const Json& after)
      : before_(before),
        after_(after),
        seconds_(growth(json::field(before, "clock_us"), json::field(after, "clock_us")) * kMicrosecond) {}

  std::map<std::string, double> measure() {
    if (seconds_ == 0) return {};
    measure_requests();
    for (const char* name : {"bytes_received", "bytes_sent", "accepted"})
      values_[name] = growth(json::field(before_, name), json::field(after_, name)) / seconds_;
    values_["connections"] = json::number(after_, "active") + json::number(after_, "idle");
    measure_list("workers", {"requests"}, {"utilisation_percent"});
    measure_list("backends", {"requests", "retries"}, {"queued"});
    measure_list("jobs", {"done"}, {"queued"});
    measure_list("errors", {"count"}, {});
    measure_cache(json::field(before_, "cache"), json::field(after_, "cache"));
    return std::move(values_);
  }

 private:
  void measure_requests() {
    const std::vector<double> classes =
        growth_of_each(json::field(before_, "requests"), json::field(after_, "requests"));
    for (size_t digit = 0; digit < classes.size(); ++digit) {
      values_[concat(digit, "xx")] = classes[digit] / seconds_;
      values_["requests"] += classes[digit] / seconds_;
    }
    const std::vector<double> times =
        growth_of_each(json::field(before_, "request_time"), json::field(after_, "request_time"));
    const std::vector<double> waits =
        growth_of_each(json::field(before_, "queue_time"), json::field(after_, "queue_time"));
    values_["p50"] = quantile(0.5, times, json::field(after_, "bounds_us"));
    values_["p99"] = quantile(0.99, times, json::field(after_, "bounds_us"));
    const bool none_waited =
        waits.size() > 1 && waits[0] > 0 && std::accumulate(waits.begin() + 1, waits.end(), 0.0) == 0;
    values_["queue_p99"] = none_waited ? 0 : quantile(0.99, waits, json::field(after_, "bounds_us"));
  }

  // The counters need not start at zero when a reload turns the cache on, so both reports must have it.
  void measure_cache(const Json& before, const Json& after) {
    if (before.is_null() || after.is_null()) return;
    const auto rate = [this](const Json& old, const Json& now, std::string_view name) {
      return growth(json::field(old, name), json::field(now, name)) / seconds_;
    };
    const double hits = rate(before, after, "hits");
    const double lookups = hits + rate(before, after, "misses");
    values_["cache/hit_percent"] = lookups > 0 ? 100 * hits / lookups : std::nan("");
    values_["cache/evictions"] = rate(before, after, "evictions");
    const Json& reasons = json::field(after, "reasons");
    for (const auto& reason : reasons.items())
      values_["cache/reasons/" + reason.key()] = rate(json::field(before, "reasons"), reasons, reason.key());
  }

  void measure_list(std::string_view list, std::initializer_list<const char*> counters,
                    std::initializer_list<const char*> gauges) {
    const std::vector<Json>& earlier = json::items(before_, list);
    // A report may list only the busiest backends. A backend that is new to such a list may not have started
    // at zero.
    const bool was_whole = list != "backends" || earlier.size() == json::count(before_, "backend_count");
    const Json zeros;
    for (const Json& item : json::items(after_, list)) {
      const std::string& name = json::text(item, "name");
      const auto found =
          std::ranges::find_if(earlier, [&](const Json& old) { return json::text(old, "name") == name; });
      if (found == earlier.end() && !was_whole) continue;
      const Json& old = found != earlier.end() ? *found : zeros;
      for (const char* counter : counters)
        values_[concat(list, '/', name, '/', counter)] =
            growth(json::field(old, counter), json::field(item, counter)) / seconds_;
      for (const char* gauge : gauges)
        values_[concat(list, '/', name, '/', gauge)] = json::number(item, gauge);
    }
  }

  const Json& before_;
  const Json& after_;
  double seconds_;
  std::map<std::string, double> values_;
};

void History::add(Json report) {
  if (json::count(report, "pid") != json::count(*latest_, "pid")) {
    series_.clear();
  } else if (!has_gap_) {
    const std::map<std::string, double> values = Step(*latest_, report).measure();
    std::erase_if(series_, [&](const auto& entry) { return !values.contains(entry.first); });
    for (const auto& [name, value] : values) {
      Series& series = series_[name];
      series.push_back(value);
      if (series.size() > kLongestSeries) series.pop_front();
    }
  }
  latest_ = json::share(std::move(report));
  has_gap_ = false;
}

const Series& History::series(const std::string& name) const {
  static const Series kNone;
  const auto found = series_.find(name);
  return found != series_.end() ? found->second : kNone;
}

std::optional<double> History::last(const std::string& name) const {
  const Series& values = series(name);
  return values.empty() || std::isnan(values.back()) ? std::nullopt : std::optional(values.back());
}

}  // namespace proxyd::cmd::top
