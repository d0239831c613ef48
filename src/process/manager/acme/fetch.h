#pragma once

#include <functional>
#include <memory>

#include "config/url.h"
#include "core/io/loop.h"
#include "handlers/backend/http1/round_trip_types.h"
#include "process/manager/acme/messages.h"
#include "services/dns/name_service.h"
#include "services/tls/client.h"

namespace proxyd::manager {

// What all the requests to an authority share.
class Network : Pinned {
 public:
  Network(io::Loop& event_loop, dns::NameService& name_service) : loop(event_loop), names(name_service) {}

  // Call this before any https:// request.
  void trust(tls::ClientContext context);
  // The client of the latest host is kept, so that its TLS session resumes.
  std::shared_ptr<tls::Client> tls_client_for(const std::string& host);

  io::Loop& loop;
  dns::NameService& names;
  os::IpAddress last_reached;  // it is tried first, in case a name's other addresses time out

 private:
  tls::ClientContext context_;
  std::string host_;
  std::shared_ptr<tls::Client> client_;
};

// One HTTP request with a small body, on a new connection, and its whole response. Destruction cancels it.
class Fetch final : Pinned, http::Stream, backend::RoundTripObserver {
 public:
  // An error's code is EPROTO if an answer came but was unusable, and EKEYREJECTED if the server's
  // certificate was. The callback may destroy the fetch.
  using Done = std::function<void(Result<Response>)>;

  // `method` is static.
  Fetch(Network& network, std::string_view method, config::Url url, std::string body, Done done);

 private:
  http::BodyRead read_body(size_t most) override;
  void send_head(http::ResponseHead& head) override;
  size_t credit(size_t wanted) override { return wanted; }
  void send_data(Slice bytes) override;
  void send_end(const http::Fields& /*trailers*/) override { finish(std::move(response_)); }
  void abort(const http::Fault& fault) override { on_failed({fault}); }

  void on_about_to_send() override { network_.last_reached = address_.ip(); }
  void on_answered_early(const http::Fields& trailers) override { send_end(trailers); }
  void on_answered(io::SocketPtr /*reusable*/, const http::Fields& trailers) override { send_end(trailers); }
  void on_upgraded(backend::Upgraded /*upgraded*/) override { finish(std::move(response_)); }
  void on_failed(const backend::Failure& failure) override;

  void on_resolved(const dns::NameAnswer& answer);
  void connect_to_next();
  void on_timeout();
  void finish(Result<Response> outcome);

  Network& network_;
  config::Url url_;
  std::string body_;
  size_t body_sent_ = 0;
  Done done_;
  std::shared_ptr<tls::Client> tls_;
  std::vector<os::IpAddress> untried_;  // the next is at the back
  os::SocketAddress address_;
  Arena arena_;
  http::RequestHead request_{arena_};
  Response response_;
  Timer deadline_{Callback::to<&Fetch::on_timeout>(this)};
  dns::NameService::Handle lookup_;
  http::ResponderPtr round_trip_;
};

}  // namespace proxyd::manager
