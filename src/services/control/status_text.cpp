#include <cmath>

#include "core/base/text.h"
#include "services/control/commands.h"
#include "services/control/table.h"

namespace proxyd::control {
namespace {

std::string count_of(const Json& figure) { return figure.is_null() ? "-" : concat(figure.count()); }

std::string amount_of(const Json& figure, std::string_view unit) {
  if (figure.is_null()) return "-";
  const int64_t tenths = std::llround(figure.number() * 10);
  return concat(tenths / 10, '.', tenths % 10, unit);
}

Row backend_row(const Json& backend) {
  const Json& queue = backend["queue"];
  const bool has_no_limit = backend["slots"].is_null() && !queue.is_null();
  return {backend["name"].text(),
          count_of(backend["in_use"]),
          has_no_limit ? "off" : count_of(backend["slots"]),
          count_of(backend["slots_needed"]),
          concat(count_of(queue["depth"]), queue["order"].text() == "newest_first" ? " (newest first)" : ""),
          amount_of(queue["oldest_wait_ms"], "ms"),
          amount_of(queue["mean_wait_ms"], "ms"),
          amount_of(backend["arrival_rate"], "/s"),
          amount_of(backend["service_time_ms"], "ms")};
}

Row server_row(const Json& backend, const Json& server) {
  const std::string& address = server["address"].text();
  const std::string& source = server["source"].text();
  return {backend["name"].text(), source == address ? address : concat(address, " (", source, ')'),
          concat(server["state"].text(), server["backup"].flag() ? ", backup" : ""),
          count_of(server["weight"]), count_of(server["in_use"])};
}

// A server that is up has got over its last error.
std::string describe_last_error(const Json& backend, const Json& server) {
  const Json& error = server["last_error"];
  if (error.is_null() || server["state"].text() == "up") return {};
  return concat(backend["name"].text(), ' ', server["address"].text(), ": last error ",
                age_of(error["age_ms"]), " ago: ", error["message"].text(), '\n');
}

std::string describe_backends(const Json& list) {
  if (list.items().empty()) return {};
  std::vector<Row> backends{
      {"BACKEND", "IN USE", "SLOTS", "NEEDED", "QUEUED", "OLDEST WAIT", "MEAN WAIT", "ARRIVALS", "SERVICE"}};
  std::vector<Row> servers{{"BACKEND", "SERVER", "STATE", "WEIGHT", "IN USE"}};
  std::string errors;
  for (const Json& backend : list.items()) {
    backends.push_back(backend_row(backend));
    for (const Json& server : backend["servers"].items()) {
      servers.push_back(server_row(backend, server));
      errors += describe_last_error(backend, server);
    }
  }
  return concat('\n', tabulate(backends, 1), '\n', tabulate(servers, 3), errors.empty() ? "" : "\n", errors);
}

std::string describe_job_queues(const Json& list) {
  if (list.items().empty()) return {};
  std::vector<Row> rows{
      {"JOBS", "STORE", "STATE", "QUEUED", "OLDEST", "RUNNING", "DEAD", "BYTES", "CONSUMERS"}};
  std::string refusals;
  for (const Json& queue : list.items()) {
    std::string state = queue["up"].flag() ? "up" : "down";
    if (const Json& cause = queue["refusing"]; !cause.is_null()) {
      state = "refusing";
      refusals += concat(queue["name"].text(), ": new jobs get 503, since ", cause.text(), '\n');
    }
    rows.push_back({queue["name"].text(), queue["store"].text(), state, count_of(queue["depth"]),
                    age_of(queue["oldest_age_ms"]), count_of(queue["running"]), count_of(queue["dead"]),
                    count_of(queue["bytes"]), count_of(queue["consumers"])});
  }
  return concat('\n', tabulate(rows, 3), refusals.empty() ? "" : "\n", refusals);
}

std::string joined(const Json& list, std::string_view key) {
  std::string text;
  for (const Json& item : list.items()) text += concat(text.empty() ? "" : ", ", item[key].text());
  return text;
}

std::string describe_workers(std::string_view label, const Json& workers) {
  std::string text;
  for (const Json& worker : workers.items()) {
    const uint64_t connections = worker["connections"].count();
    text += concat(label, worker["pid"].count(), ": ", worker["io"].text(), ", ", connections,
                   connections == 1 ? " connection" : " connections", ", ",
                   worker["loop"]["utilisation_percent"].count(), "% busy, lag ",
                   worker["loop"]["lag_us"].count(), " us",
                   worker["responsive"].flag() ? "" : ", not answering", '\n');
  }
  return text;
}

std::string describe_runner(std::string_view label, const Json& runner) {
  if (runner.is_null()) return {};
  const uint64_t deliveries = runner["deliveries"].count();
  return concat(label, runner["pid"].count(), ": ", deliveries, deliveries == 1 ? " delivery" : " deliveries",
                runner["responsive"].flag() ? "" : ", not answering", '\n');
}

}  // namespace

std::string describe_status(const Json& status) {
  std::string text =
      concat("proxyd ", status["version"].text(), ", pid ", status["pid"].count(), ", generation ",
             status["generation"].count(), ", ", status["state"].text(), '\n');
  if (!status["listeners"].items().empty())
    text += concat("listening on ", joined(status["listeners"], "address"), '\n');
  text += describe_workers("worker ", status["workers"]);
  text += describe_workers("retired worker ", status["retired"]);
  text += describe_runner("job runner ", status["runner"]);
  for (const Json& runner : status["retired_runners"].items())
    text += describe_runner("retired job runner ", runner);
  return text + describe_backends(status["backends"]) + describe_job_queues(status["jobs"]);
}

}  // namespace proxyd::control
