#pragma once

#include <functional>
#include <memory>

#include "handlers/backend/pool.h"

namespace proxyd::backend {

// What a health check needs of its backend's settings, with limits that leave the timing to the check.
config::Backend settings_for_checks(const config::Backend& backend);

// One health check request to one server, on a new connection. Destroying the probe cancels it.
class HealthProbe final : Pinned, http::Stream, AttemptObserver {
 public:
  enum class Verdict : uint8_t { passed, failed, no_connection, not_made };
  // The callback may destroy the probe.
  using Done = std::function<void(Verdict, const std::string& cause)>;

  // `server` is the probe's own, and has a transport. `settings` come from settings_for_checks().
  HealthProbe(io::Loop& loop, TransportContext& context, std::shared_ptr<Server> server,
              config::Backend settings, Done done);

 private:
  http::BodyRead read_body(size_t most) override;
  void send_head(http::ResponseHead& head) override;
  size_t credit(size_t wanted) override { return wanted; }
  void send_data(Slice bytes) override;
  void send_end(const http::Fields& trailers) override { on_answered(trailers); }
  void abort(const http::Fault& fault) override { on_failed({fault}); }

  void on_sending_began(Instant /*when*/) override { verdict_on_failure_ = Verdict::failed; }
  void on_answered_early(const http::Fields& trailers) override { on_answered(trailers); }
  void on_answered(const http::Fields& trailers) override;
  // A probe offers no upgrade, so a 101 is a failure and never gets here.
  http::Stream& on_upgraded() override { return *this; }
  void on_failed(const Failure& failure) override;

  const config::Health& health() const { return *settings_.health; }
  void make_request();
  void start() { attempt_->start(); }
  void on_timeout();
  void judge();
  void judge_grpc();
  void finish(Verdict verdict, const std::string& cause);

  std::shared_ptr<Server> server_;
  config::Backend settings_;
  Done done_;
  InlineArena<256> arena_;
  http::RequestHead request_{arena_};
  Slice request_body_;
  request::BackendTrace trace_;
  CallParams params_{
      .settings = settings_, .request = request_, .trace = trace_, .response_timeout = kForever};
  Verdict verdict_on_failure_ = Verdict::no_connection;
  uint16_t status_ = 0;
  std::optional<uint8_t> grpc_status_;
  size_t body_size_ = 0;
  std::string grpc_body_;
  Timer deadline_{Callback::to<&HealthProbe::on_timeout>(this)};
  Timer start_{Callback::to<&HealthProbe::start>(this)};
  AttemptPtr attempt_;
};

}  // namespace proxyd::backend
