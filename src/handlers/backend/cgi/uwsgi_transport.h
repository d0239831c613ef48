#pragma once

#include <memory>

#include "handlers/backend/transport.h"

namespace proxyd::backend {

// The uwsgi protocol to one server. Each attempt has a new connection, which the server closes.
class UwsgiTransport final : public Transport {
 public:
  UwsgiTransport(io::Loop& loop, Server& server, std::shared_ptr<tls::Client> tls)
      : loop_(loop), server_(server), tls_(std::move(tls)) {}

  AttemptPtr open(TransportContext& context, const CallParams& params, AttemptOptions options,
                  http::Stream& stream, AttemptObserver& observer) override;

 private:
  class UwsgiAttempt;
  struct Size {
    size_t head = 0;
    size_t variables = 0;
    uint64_t body = 0;
  };

  io::Loop& loop_;
  Server& server_;
  std::shared_ptr<tls::Client> tls_;  // null for a plain server
  // The server is known to take requests this large. The first two start at about uWSGI's defaults.
  Size largest_{.head = 4 * kKiB, .variables = 100, .body = 4 * kKiB};
};

}  // namespace proxyd::backend
