#include "process/cmd/top/view.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "core/base/arithmetic.h"
#include "core/base/encoding.h"
#include "core/base/text.h"
#include "services/control/table.h"

namespace proxyd::cmd::top {
namespace {

using Table = std::vector<Line>;  // a heading, and rows
using Format = std::string (*)(std::optional<double>);

// A counter, and the name of the series that has its rate.
struct Tally {
  std::string name;
  double total = 0;
  std::string series;
};

constexpr size_t kLabelWidth = 13;
constexpr size_t kValueWidth = 11;
constexpr size_t kPeakWidth = 17;
constexpr size_t kFactLabelWidth = 8;
constexpr size_t kFactWidth = 20;
constexpr size_t kCellWidth = 9;
constexpr size_t kCellCount = 4;
constexpr size_t kShortestChart = 8;
constexpr double kMicrosecond = 1e-6;

std::string left(std::string_view text, size_t width) {
  std::string result = printable_ascii(text);
  if (result.size() > width) result.replace(width - 1, 1, "~");
  result.resize(width, ' ');
  return result;
}

std::string right(const std::string& text, size_t width) {
  return std::string(text.size() < width ? width - text.size() : 1, ' ') + text;
}

Span cell(const std::string& text, Style style = Style::plain) { return {right(text, kCellWidth), style}; }
Style style_if(bool condition, Style style) { return condition ? style : Style::plain; }

// Drops rows from the longest tables until all fit, each with a blank line above it. A shortened table says
// how many rows are hidden.
void shorten(std::vector<Table>& tables, size_t room) {
  std::vector<size_t> heights;
  size_t total = 0;
  for (const Table& table : tables) total += heights.emplace_back(table.size()) + 1;
  for (; total > room && std::ranges::max(heights) > 2; --total) --*std::ranges::max_element(heights);
  for (size_t index = 0; index < tables.size(); ++index) {
    Table& table = tables[index];
    if (heights[index] == table.size()) continue;
    const size_t kept = std::max<size_t>(heights[index] - 1, 2);
    const size_t hidden = table.size() - kept;
    table.resize(kept);
    if (kept < heights[index]) table.push_back({{concat("and ", hidden, " more"), Style::faint}});
  }
}

// Builds the lines of the screen from the latest report and the history.
class View {
 public:
  View(const History& history, const Canvas& canvas)
      : history_(history),
        report_(history.latest()),
        canvas_(canvas),
        name_width_(std::clamp<size_t>(canvas.columns * 3 / 11, 10, 32)) {}

  Line title() const {
    const std::string text =
        concat("proxyd ", json::count(report_, "pid"), "   generation ", json::count(report_, "generation"));
    const std::string hint = text.size() + 9 <= canvas_.columns ? "q quits" : "";
    return {{left(text, canvas_.columns - hint.size()) + hint, Style::heading}};
  }

  std::vector<Line> overview() const {
    std::vector<Line> lines{chart("Requests", "requests", as_rate),
                            chart("Status 5xx", "5xx", as_rate, Style::alarm),
                            chart("Latency p50", "p50", as_time),
                            chart("Latency p99", "p99", as_time),
                            chart("Queue p99", "queue_p99", as_time, Style::warning),
                            chart("Connections", "connections", as_count),
                            chart("Sent", "bytes_sent", as_byte_rate)};
    const Json& cache = json::field(report_, "cache");
    if (!cache.is_null()) lines.push_back(chart("Cache hits", "cache/hit_percent", as_percent));
    lines.insert(lines.end(), {status_facts(), client_facts(), body_facts()});
    if (!cache.is_null()) lines.push_back(cache_facts(cache));
    return lines;
  }

  std::vector<Table> tables() const {
    std::vector<Table> all{backends(), servers(), cache_reasons(), jobs(), workers(), errors()};
    std::erase_if(all, [](const Table& table) { return table.size() == 1; });
    return all;
  }

 private:
  size_t room_after(size_t used) const {
    return canvas_.columns >= used + kShortestChart ? canvas_.columns - used : 0;
  }

  Span spark(const Series& series, size_t width, double least_ceiling, Style style) const {
    const double peak = peak_of(series, width);
    return {"  " + sparkline(series, width, std::max(peak, least_ceiling), canvas_.alphabet),
            peak > 0 ? style : Style::faint};
  }

  Line chart(std::string_view label, const std::string& name, Format format,
             Style style = Style::chart) const {
    const size_t used = kLabelWidth + kValueWidth + 2;
    const bool shows_peak = room_after(used + kPeakWidth) > 2 * kShortestChart;
    const size_t width = room_after(used + (shows_peak ? kPeakWidth : 0));
    const Series& series = history_.series(name);
    const size_t value_width =
        std::clamp(canvas_.columns, kLabelWidth, kLabelWidth + kValueWidth) - kLabelWidth;
    Line line{{left(label, kLabelWidth)},
              {right(format(history_.last(name)), value_width), Style::strong},
              spark(series, width, 0, style)};
    if (shows_peak) line.push_back({"  peak " + format(peak_of(series, width)), Style::faint});
    return line;
  }

  void add_fact(Line& line, std::string_view label, const std::string& value) const {
    if ((line.size() / 2 + 1) * kFactWidth > canvas_.columns) return;
    line.push_back({left(label, kFactLabelWidth), Style::faint});
    line.push_back({left(value, kFactWidth - kFactLabelWidth)});
  }

  Line status_facts() const {
    Line line;
    for (const char* name : {"2xx", "3xx", "4xx", "5xx"}) add_fact(line, name, as_rate(history_.last(name)));
    return line;
  }

  Line client_facts() const {
    Line line;
    add_fact(line, "active", as_count(json::number(report_, "active")));
    add_fact(line, "idle", as_count(json::number(report_, "idle")));
    add_fact(line, "new", as_rate(history_.last("accepted")));
    return line;
  }

  Line body_facts() const {
    Line line;
    add_fact(line, "uploads", as_byte_rate(history_.last("bytes_received")));
    add_fact(line, "buffers", as_bytes(json::number(report_, "buffer_bytes")));
    add_fact(line, "spool", as_bytes(json::number(report_, "spool_bytes")));
    if (const double dropped = json::number(report_, "lines_dropped"); dropped > 0)
      line.push_back({as_count(dropped) + " log lines lost", Style::alarm});
    return line;
  }

  Line cache_facts(const Json& cache) const {
    Line line;
    add_fact(line, "cached", as_count(json::number(cache, "entries")));
    add_fact(line, "memory", as_bytes(json::number(cache, "memory_bytes")));
    add_fact(line, "disk",
             json::count(cache, "disk_limit") > 0 ? as_bytes(json::number(cache, "disk_bytes")) : "off");
    add_fact(line, "evicted", as_rate(history_.last("cache/evictions")));
    return line;
  }

  Line heading(std::string_view name, const std::array<std::string, kCellCount>& cells,
               std::string_view last) const {
    std::string text = left(name, name_width_);
    for (const std::string& title : cells) {
      if (text.size() + kCellWidth > canvas_.columns) break;
      text += right(title, kCellWidth);
    }
    if (text.size() + 2 + last.size() <= canvas_.columns) text += concat("  ", last);
    text.resize(canvas_.columns, ' ');
    return {{text, Style::heading}};
  }

  size_t row_chart_width(size_t extra) const {
    return room_after(name_width_ + kCellCount * kCellWidth + 2 + extra);
  }

  Table backends() const {
    Table table{heading("BACKEND", {"UP", "REQ/S", "RETRY/S", "SLOTS"}, "QUEUE")};
    for (const Json& backend : json::items(report_, "backends")) {
      const std::string prefix = concat("backends/", json::text(backend, "name"), '/');
      const Json& slots = json::field(backend, "slots");
      const uint64_t up = json::count(backend, "servers_up");
      const bool is_full = !slots.is_null() && json::count(backend, "in_use") >= json::count(slots);
      table.push_back(
          {{left(json::text(backend, "name"), name_width_)},
           cell(concat(up, '/', json::count(backend, "servers")),
                style_if(up < json::count(backend, "servers"), Style::alarm)),
           cell(as_count(history_.last(prefix + "requests"))),
           cell(as_count(history_.last(prefix + "retries")),
                style_if(history_.last(prefix + "retries") > 0, Style::warning)),
           cell(concat(json::count(backend, "in_use"), json::flag(backend, "auto_slots") ? "/~" : "/",
                       slots.is_null() ? "-" : as_count(json::number(slots))),
                style_if(is_full, Style::warning)),
           {right(as_count(json::number(backend, "queued")), 7),
            style_if(json::count(backend, "queued") > 0, Style::warning)},
           spark(history_.series(prefix + "queued"), row_chart_width(7), 0, Style::warning)});
    }
    return table;
  }

  // Lists the servers that are not up because of an error.
  Table servers() const {
    const size_t used = name_width_ + 2 * kCellWidth;
    const size_t room = subtract_or_zero(canvas_.columns, used + 2);
    std::string titles =
        left("SERVER", name_width_) + right("STATE", kCellWidth) + right("AGO", kCellWidth) + "  LAST ERROR";
    titles.resize(canvas_.columns, ' ');
    Table table{{{titles, Style::heading}}};
    for (const Json& server : json::items(report_, "servers_in_trouble")) {
      const Json& error = json::field(server, "last_error");
      Line line{{left(json::text(server, "address"), name_width_)},
                cell(json::text(server, "state"), Style::alarm),
                cell(control::age_of(json::field(error, "age_ms")))};
      if (room > 0)
        line.push_back(
            {"  " + left(concat(json::text(server, "backend"), ": ", json::text(error, "message")), room)});
      table.push_back(std::move(line));
    }
    return table;
  }

  Table jobs() const {
    Table table{heading("JOBS", {"RUNNING", "DONE/S", "DEAD", "OLDEST"}, "QUEUE")};
    for (const Json& queue : json::items(report_, "jobs")) {
      const std::string prefix = concat("jobs/", json::text(queue, "name"), '/');
      const std::string& refusal = json::text(queue, "refusing");
      const std::string_view mark = !json::flag(queue, "up") ? "down: " : refusal.empty() ? "" : "refusing: ";
      table.push_back(
          {{left(concat(mark, json::text(queue, "name")), name_width_),
            style_if(!mark.empty(), Style::alarm)},
           cell(as_count(json::number(queue, "running"))),
           cell(as_count(history_.last(prefix + "done"))),
           cell(as_count(json::number(queue, "dead")),
                style_if(json::count(queue, "dead") > 0, Style::alarm)),
           cell(json::count(queue, "queued") > 0 ? control::age_of(json::field(queue, "oldest_ms")) : "-"),
           {right(as_count(json::number(queue, "queued")), 7)},
           spark(history_.series(prefix + "queued"), row_chart_width(7), 0, Style::chart)});
      if (!refusal.empty()) table.push_back({{left("  " + refusal, canvas_.columns), Style::alarm}});
    }
    return table;
  }

  Table workers() const {
    Table table{heading("WORKER", {"CONNS", "REQ/S", "THREADS", "LAG"}, " LOAD")};
    for (const Json& worker : json::items(report_, "workers")) {
      const std::string prefix = concat("workers/", json::text(worker, "name"), '/');
      const uint64_t load = json::count(worker, "utilisation_percent");
      table.push_back(
          {{left(json::text(worker, "name") + (json::flag(worker, "draining") ? " draining" : ""),
                 name_width_)},
           cell(as_count(json::number(worker, "connections"))),
           cell(as_count(history_.last(prefix + "requests"))),
           cell(concat(json::count(worker, "busy_threads"), '/', json::count(worker, "threads"))),
           cell(as_time(json::number(worker, "lag_us") * kMicrosecond)),
           {right(concat(load, '%'), 7), style_if(load >= 90, Style::warning)},
           spark(history_.series(prefix + "utilisation_percent"), row_chart_width(7), 100, Style::chart)});
    }
    return table;
  }

  Table errors() const {
    std::vector<Tally> all;
    for (const Json& error : json::items(report_, "errors")) {
      const std::string& name = json::text(error, "name");
      all.push_back({name, json::number(error, "count"), concat("errors/", name, "/count")});
    }
    return tallies("ERROR", std::move(all), Style::alarm);
  }

  Table cache_reasons() const {
    std::vector<Tally> all;
    for (const auto& [name, count] : json::field(json::field(report_, "cache"), "reasons").items()) {
      if (json::count(count) > 0) all.push_back({name, json::number(count), "cache/reasons/" + name});
    }
    return tallies("CACHE", std::move(all), Style::chart);
  }

  // The counter that is growing fastest comes first.
  Table tallies(std::string_view title, std::vector<Tally> all, Style style) const {
    std::ranges::stable_sort(all, std::greater(), [this](const Tally& tally) {
      return std::pair(history_.last(tally.series), tally.total);
    });
    Table table{heading(title, {"TOTAL", "PER S", "", ""}, "")};
    for (const Tally& tally : all) {
      const std::optional<double> rate = history_.last(tally.series);
      table.push_back(
          {{left(tally.name, name_width_)},
           cell(as_count(tally.total)),
           cell(as_count(rate), style_if(rate > 0, style)),
           spark(history_.series(tally.series), room_after(name_width_ + 2 * kCellWidth + 2), 0, style)});
    }
    return table;
  }

  const History& history_;
  const Json& report_;
  Canvas canvas_;
  size_t name_width_;
};

}  // namespace

std::vector<Line> lay_out(const History& history, std::string_view stale_reason, const Canvas& canvas) {
  if (canvas.columns == 0) return {};
  const View view(history, canvas);
  std::vector<Line> lines{view.title()};
  if (history.latest().is_null()) return {{{printable_ascii(stale_reason)}}};
  if (!stale_reason.empty()) lines.push_back({{printable_ascii(stale_reason), Style::alarm}});
  const size_t first_stats_line = lines.size();
  std::ranges::move(view.overview(), std::back_inserter(lines));
  std::vector<Table> tables = view.tables();
  shorten(tables, subtract_or_zero(canvas.rows, lines.size()));
  for (Table& table : tables) {
    lines.emplace_back();
    std::ranges::move(table, std::back_inserter(lines));
  }
  for (size_t index = first_stats_line; !stale_reason.empty() && index < lines.size(); ++index) {
    for (Span& span : lines[index]) span.style = Style::faint;
  }
  return lines;
}

}  // namespace proxyd::cmd::top
