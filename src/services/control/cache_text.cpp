#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/base/text.h"
#include "services/control/commands.h"
#include "services/control/table.h"

namespace proxyd::control {
namespace {

// Rounds down, so that only a whole shows as one.
std::string with_one_decimal(double value) {
  const auto tenths = static_cast<uint64_t>(value * 10);
  return concat(tenths / 10, '.', tenths % 10);
}

std::string space_text(double used, double limit) {
  if (limit == 0) return "off";
  const bool is_large = limit >= 10 * kGiB;
  const auto unit = static_cast<double>(is_large ? kGiB : kMiB);
  return concat(with_one_decimal(used / unit), '/', with_one_decimal(limit / unit), is_large ? "GiB" : "MiB");
}

// Lists the largest count first, and leaves out zeros.
std::string counts_line(std::string_view label, const Json& counts) {
  std::vector<std::pair<std::string, uint64_t>> seen;
  for (const auto& [name, count] : counts.items()) {
    if (json::count(count) > 0) seen.emplace_back(name, json::count(count));
  }
  std::ranges::stable_sort(seen, std::greater(), [](const auto& each) { return each.second; });
  std::string text;
  for (const auto& [name, count] : seen) text += concat(text.empty() ? label : ", ", count, ' ', name);
  return text.empty() ? text : text + '\n';
}

}  // namespace

std::string summarise_cache(const Json& cache) {
  if (cache.is_null()) return {};
  const double hits = json::number(cache, "hits");
  const double lookups = hits + json::number(cache, "misses");
  const std::vector<Row> rows{
      {"CACHE HITS", "MISSES", "HIT RATIO", "ENTRIES", "MEMORY", "DISK", "EVICTED"},
      {concat(json::count(cache, "hits")), concat(json::count(cache, "misses")),
       lookups > 0 ? with_one_decimal(100 * hits / lookups) + '%' : "-",
       concat(json::count(cache, "entries")),
       space_text(json::number(cache, "memory_bytes"), json::number(cache, "memory_limit")),
       space_text(json::number(cache, "disk_bytes"), json::number(cache, "disk_limit")),
       concat(json::count(cache, "evictions"))}};
  return concat('\n', tabulate(rows, 1), counts_line("by status: ", json::field(cache, "statuses")),
                counts_line("by reason: ", json::field(cache, "reasons")));
}

}  // namespace proxyd::control
