#include "handlers/backend/health_probe.h"

#include "config/quantity.h"
#include "handlers/backend/faults.h"
#include "handlers/backend/http1/round_trip.h"

namespace proxyd::backend {
namespace {

// The body is read so that the server sees no reset. Past this much, the status alone decides.
constexpr size_t kMostBody = 64 * kKiB;

// Django answers 400 to a Host that it does not know, Rails 403, and a server with virtual hosts 404 or 421.
bool may_mean_wrong_host(uint16_t status) {
  return status == 400 || status == 403 || status == 404 || status == 421;
}

}  // namespace

HealthProbe::HealthProbe(io::Loop& loop, const os::SocketAddress& address, std::shared_ptr<tls::Client> tls,
                         std::string host, const config::Health& settings, ByteSize max_header, Done done)
    : address_(address),
      tls_(std::move(tls)),
      host_(std::move(host)),
      path_(settings.path),
      timeout_(settings.timeout),
      done_(std::move(done)) {
  request_.method = "GET";
  request_.target = path_;
  request_.fields.add("User-Agent", "proxyd-health-check");
  const RoundTripLimits limits{.connect_timeout = kForever,
                               .response_timeout = kForever,
                               .stream_timeout = kForever,
                               .max_header = max_header};
  round_trip_.reset(
      new RoundTrip(loop, *this, *this, {request_, address_, host_, limits, tls_.get()}, nullptr));
  loop.arm(deadline_, timeout_);
  round_trip_->start();
}

void HealthProbe::send_head(http::ResponseHead& head) {
  if (!head.is_interim()) status_ = head.status;
}

void HealthProbe::send_data(Slice bytes) {
  body_size_ += bytes.size();
  if (body_size_ >= kMostBody) judge_status();
}

void HealthProbe::on_failed(const Failure& failure) {
  const http::Fault& fault = failure.fault;
  // proxyd's own lack of descriptors says nothing about the server.
  finish(fault.blame() == http::Blame::proxy ? Verdict::not_made : verdict_on_failure_,
         faults::describe(fault));
}

void HealthProbe::on_timeout() {
  finish(verdict_on_failure_, concat("no complete answer within ", config::format_duration(timeout_)));
}

void HealthProbe::judge_status() {
  std::string cause = concat("status ", status_);
  if (may_mean_wrong_host(status_))
    cause += concat(" for Host: ", host_, "; if the server expects another Host, set health.host");
  finish(status_ >= 200 && status_ < 400 ? Verdict::passed : Verdict::failed, cause);
}

void HealthProbe::finish(Verdict verdict, const std::string& cause) {
  round_trip_.reset();
  deadline_.cancel();
  std::exchange(done_, {})(verdict, cause);
}

}  // namespace proxyd::backend
