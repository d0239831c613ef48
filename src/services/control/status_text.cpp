#include <cmath>
#include <nlohmann/json.hpp>

#include "core/base/text.h"
#include "services/control/commands.h"
#include "services/control/table.h"

namespace proxyd::control {
namespace {

std::string count_of(const Json& value) { return value.is_null() ? "-" : concat(json::count(value)); }

std::string amount_of(const Json& value, std::string_view unit) {
  if (value.is_null()) return "-";
  const int64_t tenths = std::llround(json::number(value) * 10);
  return concat(tenths / 10, '.', tenths % 10, unit);
}

Row backend_row(const Json& backend) {
  const Json& queue = json::field(backend, "queue");
  const bool has_no_limit = json::field(backend, "slots").is_null() && !queue.is_null();
  return {json::text(backend, "name"),
          count_of(json::field(backend, "in_use")),
          has_no_limit ? "off"
                       : concat(json::flag(backend, "auto_slots") ? "auto " : "",
                                count_of(json::field(backend, "slots"))),
          count_of(json::field(backend, "slots_needed")),
          concat(count_of(json::field(queue, "depth")),
                 json::text(queue, "order") == "newest_first" ? " (newest first)" : ""),
          amount_of(json::field(queue, "oldest_wait_ms"), "ms"),
          amount_of(json::field(queue, "mean_wait_ms"), "ms"),
          amount_of(json::field(backend, "arrival_rate"), "/s"),
          amount_of(json::field(backend, "service_time_ms"), "ms")};
}

Row server_row(const Json& backend, const Json& server) {
  const std::string& address = json::text(server, "address");
  const std::string& source = json::text(server, "source");
  return {json::text(backend, "name"), source == address ? address : concat(address, " (", source, ')'),
          concat(json::text(server, "state"), json::flag(server, "backup") ? ", backup" : ""),
          count_of(json::field(server, "weight")), count_of(json::field(server, "in_use"))};
}

// Returns nothing for a server that is up, since it has recovered from its last error.
std::string describe_last_error(const Json& backend, const Json& server) {
  const Json& error = json::field(server, "last_error");
  if (error.is_null() || json::text(server, "state") == "up") return {};
  return concat(json::text(backend, "name"), ' ', json::text(server, "address"), ": last error ",
                age_of(json::field(error, "age_ms")), " ago: ", json::text(error, "message"), '\n');
}

std::string describe_backends(const Json& list) {
  if (json::items(list).empty()) return {};
  std::vector<Row> backends{
      {"BACKEND", "IN USE", "SLOTS", "NEEDED", "QUEUED", "OLDEST WAIT", "MEAN WAIT", "ARRIVALS", "SERVICE"}};
  std::vector<Row> servers{{"BACKEND", "SERVER", "STATE", "WEIGHT", "IN USE"}};
  const bool shows_estimates = std::ranges::any_of(
      json::items(list), [](const Json& backend) { return json::flag(backend, "auto_slots"); });
  if (shows_estimates) servers.front().insert(servers.front().end(), {"SLOTS", "CAPACITY"});
  std::string errors;
  for (const Json& backend : json::items(list)) {
    backends.push_back(backend_row(backend));
    for (const Json& server : json::items(backend, "servers")) {
      servers.push_back(server_row(backend, server));
      if (shows_estimates) {
        servers.back().insert(servers.back().end(), {count_of(json::field(server, "slots")),
                                                     count_of(json::field(server, "capacity"))});
      }
      errors += describe_last_error(backend, server);
    }
  }
  return concat('\n', tabulate(backends, 1), '\n', tabulate(servers, 3), errors.empty() ? "" : "\n", errors);
}

std::string describe_job_queues(const Json& list) {
  if (json::items(list).empty()) return {};
  std::vector<Row> rows{
      {"JOBS", "STORE", "STATE", "QUEUED", "OLDEST", "RUNNING", "DEAD", "BYTES", "CONSUMERS"}};
  std::string refusals;
  for (const Json& queue : json::items(list)) {
    std::string state = json::flag(queue, "up") ? "up" : "down";
    if (const Json& cause = json::field(queue, "refusing"); !cause.is_null()) {
      state = "refusing";
      refusals += concat(json::text(queue, "name"), ": new jobs get 503, since ", json::text(cause), '\n');
    }
    rows.push_back({json::text(queue, "name"), json::text(queue, "store"), state,
                    count_of(json::field(queue, "depth")), age_of(json::field(queue, "oldest_age_ms")),
                    count_of(json::field(queue, "running")), count_of(json::field(queue, "dead")),
                    count_of(json::field(queue, "bytes")), count_of(json::field(queue, "consumers"))});
  }
  return concat('\n', tabulate(rows, 3), refusals.empty() ? "" : "\n", refusals);
}

std::string joined(const Json& list, std::string_view key) {
  std::string text;
  for (const Json& item : json::items(list)) text += concat(text.empty() ? "" : ", ", json::text(item, key));
  return text;
}

std::string describe_workers(std::string_view label, const Json& workers) {
  std::string text;
  for (const Json& worker : json::items(workers)) {
    const uint64_t connections = json::count(worker, "connections");
    text += concat(label, json::count(worker, "pid"), ": ", json::text(worker, "io"), ", ", connections,
                   connections == 1 ? " connection" : " connections", ", ",
                   json::count(json::field(worker, "loop"), "utilisation_percent"), "% busy, lag ",
                   json::count(json::field(worker, "loop"), "lag_us"), " us",
                   json::flag(worker, "responsive") ? "" : ", not answering", '\n');
  }
  return text;
}

std::string describe_runner(std::string_view label, const Json& runner) {
  if (runner.is_null()) return {};
  const uint64_t deliveries = json::count(runner, "deliveries");
  return concat(label, json::count(runner, "pid"), ": ", deliveries,
                deliveries == 1 ? " delivery" : " deliveries",
                json::flag(runner, "responsive") ? "" : ", not answering", '\n');
}

std::string describe_fleet(const Json& fleet) {
  if (fleet.is_null()) return {};
  const std::string& error = json::text(fleet, "error");
  const uint64_t pending = json::count(fleet, "purges_pending");
  return concat("fleet ", json::text(fleet, "redis"), ": ", json::text(fleet, "state"),
                pending == 0 ? "" : concat(", ", pending, pending == 1 ? " purge" : " purges", " pending"),
                error.empty() ? "" : concat(" (", error, ')'), '\n');
}

}  // namespace

std::string describe_status(const Json& status) {
  std::string text =
      concat("proxyd ", json::text(status, "version"), ", pid ", json::count(status, "pid"), ", generation ",
             json::count(status, "generation"), ", ", json::text(status, "state"), '\n');
  if (!json::items(status, "listeners").empty())
    text += concat("listening on ", joined(json::field(status, "listeners"), "address"), '\n');
  text += describe_workers("worker ", json::field(status, "workers"));
  text += describe_workers("retired worker ", json::field(status, "retired"));
  text += describe_runner("job runner ", json::field(status, "runner"));
  for (const Json& runner : json::items(status, "retired_runners"))
    text += describe_runner("retired job runner ", runner);
  if (const Json& manager = json::field(status, "certificate_manager"); !manager.is_null()) {
    text += concat("certificate manager ", json::count(manager, "pid"),
                   json::flag(manager, "responsive") ? "" : ", not answering", '\n');
  }
  text += describe_fleet(json::field(status, "fleet"));
  return text + describe_backends(json::field(status, "backends")) +
         summarise_cache(json::field(status, "cache")) + describe_job_queues(json::field(status, "jobs")) +
         summarise_certificates(json::field(status, "certificates"));
}

}  // namespace proxyd::control
