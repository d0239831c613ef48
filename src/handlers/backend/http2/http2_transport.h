#pragma once

#include <memory>

#include "handlers/backend/http2/shared_connection.h"
#include "handlers/backend/transport.h"

namespace proxyd::backend {

// HTTP/2 to one server. It finds each attempt a connection that has room for another stream.
class Http2Transport final : public Transport, ConnectionOwner {
 public:
  Http2Transport(io::Loop& loop, Server& server, std::shared_ptr<tls::Client> tls)
      : loop_(loop), server_(server), tls_(std::move(tls)) {}
  ~Http2Transport() override;

  AttemptPtr open(TransportContext& context, const CallParams& params, AttemptOptions options,
                  http::Stream& stream, AttemptObserver& observer) override;

 private:
  void place(StreamUser& user) override;
  void note_stream_limit(uint32_t limit) override { expected_limit_ = limit; }

  io::Loop& loop_;
  Server& server_;
  std::shared_ptr<tls::Client> tls_;  // null for a plain server
  // The oldest is filled first, so that the extra connections from a burst expire. Each frees itself.
  List<SharedConnection, SharedConnection> connections_;
  uint32_t expected_limit_ = SharedConnection::kMostStreams;
};

}  // namespace proxyd::backend
