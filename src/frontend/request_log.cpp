#include "frontend/request_log.h"

namespace proxyd::frontend {

void RequestLog::record(const request::Request& request) {
  count(request);
  telemetry::AccessLog& log = worker_.access_log;
  if (request.outcome.is_logged && log.enabled())
    log.write(format_.render(request, worker_.loop.wall_time(), log.keeps_long_lines()));
}

void RequestLog::count(const request::Request& request) {
  const request::Outcome& outcome = request.outcome;
  telemetry::Counters& counters = worker_.metrics.counters;
  worker_.metrics.gauges.requests_finished.set(++requests_finished_);
  worker_.sampler.sample_soon();
  counters.requests[std::min<size_t>(outcome.status, counters.requests.size() - 1)].add();
  counters.bytes_received.add(outcome.body_bytes_received);
  counters.bytes_sent.add(outcome.body_bytes_sent);
  if (request.backend.backend) counters.queue_time.observe(request.backend.queued);
  // A long-lived response lasts for as long as its client likes, which says nothing about speed.
  if (outcome.is_long_lived) return;
  counters.request_time.observe(outcome.total_time);
  if (request.backend.server) counters.backend_time.observe(request.backend.at_backend);
}

}  // namespace proxyd::frontend
