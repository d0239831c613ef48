#pragma once

#include <memory>

#include "handlers/backend/transport.h"

namespace proxyd::backend {

// FastCGI to one server. Each attempt has a new connection, because an FPM child serves only the connection
// that it has accepted: an idle one in this worker would leave another worker's request waiting.
class FastCgiTransport final : public Transport {
 public:
  FastCgiTransport(io::Loop& loop, Server& server, std::shared_ptr<tls::Client> tls)
      : loop_(loop), server_(server), tls_(std::move(tls)) {}

  AttemptPtr open(TransportContext& context, const CallParams& params, AttemptOptions options,
                  http::Stream& stream, AttemptObserver& observer) override;

 private:
  class FastCgiAttempt;

  bool wants_fin(const io::Socket& socket);

  io::Loop& loop_;
  Server& server_;
  std::shared_ptr<tls::Client> tls_;  // null for a plain server
  pid_t process_ = 0;                 // the one that was last seen listening
  bool is_fpm_ = false;
};

}  // namespace proxyd::backend
