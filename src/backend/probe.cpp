#include "backend/probe.h"

#include "backend/faults.h"
#include "backend/fetch.h"
#include "config/quantity.h"

namespace proxyd::backend {
namespace {

// The body is read so that the server sees no reset. Past this much, the status alone decides.
constexpr size_t kMostBody = 64 * kKiB;

}  // namespace

Probe::Probe(io::Loop& loop, const os::SocketAddress& address, std::shared_ptr<tls::Client> tls,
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
  const AttemptLimits limits{.connect_timeout = kForever,
                             .response_timeout = kForever,
                             .stream_timeout = kForever,
                             .max_header = max_header};
  fetch_.reset(new Fetch(loop, *this, *this, {request_, address_, host_, limits, tls_.get()}, nullptr));
  loop.arm(deadline_, timeout_);
  fetch_->start();
}

void Probe::send_head(http::ResponseHead& head) {
  if (!head.is_interim()) status_ = head.status;
}

void Probe::send_data(Slice bytes) {
  body_size_ += bytes.size();
  if (body_size_ >= kMostBody) judge_status();
}

void Probe::on_failed(const Failure& failure) {
  const http::Fault& fault = failure.fault;
  std::string cause(fault.cause);
  if (fault.system_code != 0) cause += concat(": ", describe_errno(fault.system_code));
  // proxyd's own lack of descriptors says nothing about the server.
  finish(fault.error == faults::kOutOfResources.error ? Verdict::not_made : verdict_on_failure_, cause);
}

void Probe::on_timeout() {
  finish(verdict_on_failure_, concat("no complete answer within ", config::format_duration(timeout_)));
}

void Probe::judge_status() {
  finish(status_ >= 200 && status_ < 400 ? Verdict::passed : Verdict::failed, concat("status ", status_));
}

void Probe::finish(Verdict verdict, const std::string& cause) {
  fetch_.reset();
  deadline_.cancel();
  std::exchange(done_, {})(verdict, cause);
}

}  // namespace proxyd::backend
