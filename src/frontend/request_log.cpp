#include "frontend/request_log.h"

#include "request/route_report.h"

namespace proxyd::frontend {
namespace {

// A long-lived response lasts for as long as its client likes, which says nothing about speed. Only its
// length tells a gRPC stream from a unary call.
bool has_meaningful_time(const request::Request& request) {
  return !request.outcome.is_long_lived ||
         (request.grpc && request.outcome.total_time <= std::chrono::minutes(1));
}

void count_for_route(const telemetry::Series& series, const request::Request& request) {
  const request::Outcome& outcome = request.outcome;
  series.count_status(outcome.status);
  if (outcome.fault) series.count_error();
  if (has_meaningful_time(request)) series.count_time(outcome.total_time);
}

}  // namespace

void RequestLog::record(const request::Request& request) {
  count(request);
  if (request.report && request.report->series) count_for_route(*request.report->series, request);
  if (request.outcome.is_logged) write_line(request);
}

void RequestLog::write_line(const request::Request& request) {
  const config::RouteLog* own = request.log.get();
  telemetry::AccessLog::Sink* sink = worker_.access_log.find(own != nullptr ? own->target.get() : nullptr);
  if (sink == nullptr) return;
  const config::LogFormat& format = own != nullptr && own->format ? *own->format : main_format_;
  sink->write(formatter_.render(format, request, worker_.loop.wall_time(), sink->keeps_long_lines()));
}

void RequestLog::count(const request::Request& request) {
  const request::Outcome& outcome = request.outcome;
  telemetry::Counters& counters = worker_.metrics.counters;
  worker_.metrics.gauges.requests_finished.set(++requests_finished_);
  worker_.sampler.sample_soon();
  counters.requests[std::min<size_t>(outcome.status, counters.requests.size() - 1)].add();
  counters.bytes_received.add(outcome.body_bytes_received);
  counters.bytes_sent.add(outcome.body_bytes_sent);
  if (request.cache.status != telemetry::CacheStatus::none) {
    counters.cache_statuses[static_cast<size_t>(request.cache.status)].add();
    counters.cache_reasons[static_cast<size_t>(request.cache.reason)].add();
  }
  if (request.backend.backend) counters.queue_time.observe(request.backend.queued);
  if (!has_meaningful_time(request)) return;
  counters.request_time.observe(outcome.total_time);
  if (request.backend.server) counters.backend_time.observe(request.backend.at_backend);
}

}  // namespace proxyd::frontend
