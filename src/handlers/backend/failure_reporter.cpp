#include "handlers/backend/failure_reporter.h"

#include "handlers/backend/faults.h"
#include "services/telemetry/log.h"

namespace proxyd::backend {
namespace {

void count_towards_ejection(Pool& pool, const Server& server, const Failure& failure, Instant now) {
  // The address may have passed from one name in `servers` to another, which changes the name to verify.
  if (failure.fault.kind == http::FaultKind::backend_certificate) pool.forget(server.id);
  const Duration ejected_for = failure.was_unreachable(server.address)
                                   ? pool.shared().report_unreachable(server.id, now)
                                   : pool.shared().report_failure(server.id, now);
  if (ejected_for == Duration::zero()) return;
  telemetry::log(telemetry::Level::warn,
                 concat("backend ", pool.name(), ": server ", server.name, " is ejected for ",
                        ejected_for / std::chrono::milliseconds(1), " ms: ", failure.fault.cause));
}

}  // namespace

void FailureReporter::report(Pool& pool, const Server& server, const Failure& failure, Details details,
                             Instant now) {
  if (failure.was_stale() || !failure.is_servers_fault()) return;
  pool.shared().note_error(server.id,
                           {.type = failure.fault.proxy_status(),
                            .cause = faults::describe(failure.fault),
                            .was_sent = failure.may_have_been_seen(),
                            .is_repeat = std::exchange(last_to_fail_, server.id) == server.id,
                            .was_cut_off = details.answer_began},
                           now);
  if (details.may_eject) count_towards_ejection(pool, server, failure, now);
}

}  // namespace proxyd::backend
