#pragma once

#include <memory>

#include "handlers/backend/connection_pool.h"
#include "handlers/backend/transport.h"

namespace proxyd::backend {

// HTTP/1.1 to one server. A connection carries one attempt at a time, and waits here between attempts.
class Http1Transport final : public Transport {
 public:
  Http1Transport(io::Loop& loop, Server& server, std::shared_ptr<tls::Client> tls)
      : loop_(loop), server_(server), tls_(std::move(tls)), idle_(loop) {}

  AttemptPtr open(TransportContext& context, const CallParams& params, AttemptOptions options,
                  http::Stream& stream, AttemptObserver& observer) override;

 private:
  class Http1Attempt;

  io::Loop& loop_;
  Server& server_;
  std::shared_ptr<tls::Client> tls_;  // null for a plain server
  ConnectionPool idle_;
};

}  // namespace proxyd::backend
