#include "handlers/backend/health_check.h"

#include <cmath>
#include <numbers>

#include "services/telemetry/log.h"

namespace proxyd::backend {
namespace {

using telemetry::Level;

// Multiples of the golden ratio stay evenly spread, however many servers there turn out to be.
Duration offset_within(Duration interval, std::string_view backend, balance::ServerId server) {
  const size_t rank = std::hash<std::string_view>()(backend) % 65536 + server.index;
  const double fraction = std::fmod(static_cast<double>(rank) * std::numbers::phi, 1.0);
  return std::chrono::duration_cast<Duration>(interval * fraction);
}

// The schedule follows the machine's clock, so that checks stay regular however often workers take over.
Duration time_to_next_check(Instant now, Duration interval, Duration offset) {
  return interval - (now.time_since_epoch() + offset) % interval;
}

}  // namespace

void HealthCheck::configure(const balance::ServerInfo& server, const config::Backend& settings) {
  // A probe in progress may have no timeout, and its verdict would be for the old settings.
  if (settings.health != settings_.health || server.tls != server_.tls || server.protocol != server_.protocol)
    probe_.reset();
  server_ = server;
  settings_ = settings;
  const Duration interval = health().interval;
  const bool is_due_in_time = next_probe_.armed() && next_probe_.deadline() <= loop_.now() + interval;
  if (probe_ || is_due_in_time) return;
  const Duration offset = offset_within(interval, pool_.name(), server.id);
  loop_.arm(next_probe_, time_to_next_check(loop_.now(), interval, offset));
}

void HealthCheck::check() {
  probed_at_ = loop_.now();
  first_cause_.clear();
  probe();
}

void HealthCheck::probe() {
  balance::ServerInfo info = server_;
  if (uses_alternate_) info.address = server_.twin.value_or(server_.address);
  // A new TLS client has no session to resume, so each check sees the certificate.
  auto server = std::make_shared<Server>(loop_, info, pool_.make_tls_client(info));
  if (!server->transport) return on_verdict(HealthProbe::Verdict::not_made, {});
  server->last_answer = passed_at_;
  probe_ = std::make_unique<HealthProbe>(
      loop_, context_, std::move(server), settings_,
      [this](HealthProbe::Verdict verdict, const std::string& cause) { on_verdict(verdict, cause); });
}

void HealthCheck::on_verdict(HealthProbe::Verdict verdict, const std::string& cause) {
  probe_.reset();
  if (verdict == HealthProbe::Verdict::no_connection && server_.twin) {
    uses_alternate_ = !uses_alternate_;
    if (first_cause_.empty()) {
      first_cause_ = cause;
      return probe();
    }
  }
  loop_.arm_at(next_probe_, probed_at_ + health().interval);
  if (verdict == HealthProbe::Verdict::not_made) return;
  const bool passed = verdict == HealthProbe::Verdict::passed;
  if (passed) passed_at_ = loop_.now();
  const uint32_t needed = passed ? health().rise : health().fall;
  const bool has_two_causes = !passed && !first_cause_.empty() && first_cause_ != cause;
  const std::string outcome =
      concat(health().target(), ": ",
             has_two_causes ? concat(first_cause_, "; at its other address: ", cause) : cause);
  if (!pool_.shared().report_check(server_.id, passed, needed, loop_.now(), concat("check of ", outcome)))
    return;
  telemetry::log(passed ? Level::info : Level::warn,
                 concat("backend ", pool_.name(), ": server ", server_.address.to_string(),
                        passed ? " is up after " : " is down after ", needed, passed ? " passed" : " failed",
                        needed == 1 ? " check" : " checks", " of ", outcome));
}

}  // namespace proxyd::backend
