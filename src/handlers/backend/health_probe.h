#pragma once

#include <functional>
#include <memory>

#include "config/config.h"
#include "core/base/result.h"
#include "core/io/loop.h"
#include "handlers/backend/http1/round_trip_types.h"

namespace proxyd::backend {

// One health check request to one server, in HTTP/1.1 on a new connection. Destroying the probe cancels it.
class HealthProbe final : Pinned, http::Stream, RoundTripObserver {
 public:
  enum class Verdict : uint8_t { passed, failed, no_connection, not_made };
  // The callback may destroy the probe.
  using Done = std::function<void(Verdict, const std::string& cause)>;

  // `tls` is null for a plain server.
  HealthProbe(io::Loop& loop, const os::SocketAddress& address, std::shared_ptr<tls::Client> tls,
              std::string host, const config::Health& settings, ByteSize max_header, Done done);

 private:
  http::BodyRead read_body(size_t /*most*/) override { return {http::BodyRead::Kind::end}; }
  void send_head(http::ResponseHead& head) override;
  size_t credit(size_t wanted) override { return wanted; }
  void send_data(Slice bytes) override;
  void send_end(const http::Fields& /*trailers*/) override { judge_status(); }
  void abort(const http::Fault& fault) override { on_failed({fault}); }

  void on_about_to_send() override { verdict_on_failure_ = Verdict::failed; }
  void on_answered(io::SocketPtr /*reusable*/, const http::Fields& /*trailers*/) override { judge_status(); }
  void on_upgraded(Upgraded /*upgraded*/) override { judge_status(); }
  void on_failed(const Failure& failure) override;

  void on_timeout();
  void judge_status();
  void finish(Verdict verdict, const std::string& cause);

  os::SocketAddress address_;
  std::shared_ptr<tls::Client> tls_;
  std::string host_;
  std::string path_;
  Duration timeout_;
  Done done_;
  InlineArena<256> arena_;
  http::RequestHead request_{arena_};
  Verdict verdict_on_failure_ = Verdict::no_connection;
  uint16_t status_ = 0;
  size_t body_size_ = 0;
  Timer deadline_{Callback::to<&HealthProbe::on_timeout>(this)};
  http::ResponderPtr round_trip_;
};

}  // namespace proxyd::backend
