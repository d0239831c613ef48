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

void HealthCheck::configure(const balance::ServerInfo& server, const config::Health& settings,
                            ByteSize max_header) {
  // A probe in progress may have no timeout, and its verdict would be for the old settings.
  if (settings != settings_ || server.tls != server_.tls) probe_.reset();
  server_ = server;
  settings_ = settings;
  max_header_ = max_header;
  const bool is_due_in_time =
      next_probe_.armed() && next_probe_.deadline() <= loop_.now() + settings.interval;
  if (probe_ || is_due_in_time) return;
  const Duration offset = offset_within(settings.interval, pool_.name(), server.id);
  loop_.arm(next_probe_, time_to_next_check(loop_.now(), settings.interval, offset));
}

void HealthCheck::check() {
  probed_at_ = loop_.now();
  first_cause_.clear();
  probe();
}

void HealthCheck::probe() {
  // A new TLS client has no session to resume, so each check sees the certificate.
  std::shared_ptr<tls::Client> tls = pool_.make_tls_client(server_);
  if (server_.tls && !tls) return on_verdict(HealthProbe::Verdict::not_made, {});
  probe_ = std::make_unique<HealthProbe>(
      loop_, uses_alternate_ ? server_.twin.value_or(server_.address) : server_.address, std::move(tls),
      host(), settings_, max_header_,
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
  loop_.arm_at(next_probe_, probed_at_ + settings_.interval);
  if (verdict == HealthProbe::Verdict::not_made) return;
  const bool passed = verdict == HealthProbe::Verdict::passed;
  const uint32_t needed = passed ? settings_.rise : settings_.fall;
  const bool has_two_causes = !passed && !first_cause_.empty() && first_cause_ != cause;
  const std::string outcome = concat(
      settings_.path, ": ", has_two_causes ? concat(first_cause_, "; at its other address: ", cause) : cause);
  if (!pool_.shared().report_check(server_.id, passed, needed, loop_.now(), concat("check of ", outcome)))
    return;
  telemetry::log(passed ? Level::info : Level::warn,
                 concat("backend ", pool_.name(), ": server ", server_.address.to_string(),
                        passed ? " is up after " : " is down after ", needed, passed ? " passed" : " failed",
                        needed == 1 ? " check" : " checks", " of ", outcome));
}

std::string HealthCheck::host() const {
  return settings_.host.value_or(server_.address.is_unix() ? "localhost" : server_.source);
}

}  // namespace proxyd::backend
