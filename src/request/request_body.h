#pragma once

#include <memory>

#include "protocol/http/client_stream.h"
#include "request/replay_buffer.h"
#include "services/spool/spool.h"

namespace proxyd::request {

// The maximum size of a request body, and the setting that it comes from.
struct BodyLimit {
  ByteSize size = ByteSize::unlimited();
  std::string_view setting;
  http::FaultKind kind = http::FaultKind::body_too_large;
};

// A request's body on its way from the client to the responder. It is either buffered whole before the
// responder starts, or streamed. It belongs to the root request, so it lasts through reroutes.
class RequestBody : Pinned {
 public:
  // `on_change` means that gather() or read() may get further.
  RequestBody(spool::SpoolStore& store, http::ClientStream& client, Callback on_change)
      : store_(store), client_(client), on_change_(on_change) {}

  // Requires the body to be buffered, and to be within `limit` too. Call it before begin().
  void require_whole(const BodyLimit& limit);
  // The same, with no further limit.
  void require_buffering() { buffered_ = buffered_ || !has_begun_; }
  // Has the body streamed with no limit on its size or its pace, as for gRPC. Its start can be rewound until
  // discard(). Call it before begin().
  void stream_without_limits(Duration longest_stall);
  // Starts receiving the body, and sends 100 Continue if the client expects it. Only the first call has an
  // effect.
  void begin(const http::RequestHead& head, const BodyLimit& limit, bool buffered,
             const spool::SpoolCharge& charge);
  // Spools what the client has sent of a buffered body. Returns true once that is the whole body.
  bool gather();

  // These mean the same as the functions of http::Stream.
  http::BodyRead read(size_t most);
  http::BodyRead read_tunnel(size_t most);
  bool rewind();
  void discard();
  std::unique_ptr<http::BodySource> release(Callback on_ready);

  // Spools a streamed body while it is unread, or HTTP/2 flow control can deadlock two requests on one
  // connection.
  void spool_ahead();
  // Sets fault() if the spool has lost what is still to be read.
  void check_for_loss();
  // The final head is about to go out, so the request will not be sent again.
  void on_final_head(http::BodyUse use);

  const http::ClientStream& client() const { return client_; }
  bool is_buffered() const { return buffered_; }
  uint64_t size() const { return received_; }
  uint64_t tunnel_bytes() const { return tunnel_bytes_; }
  // Check this after each call that reads or spools.
  const std::optional<http::Fault>& fault() const { return fault_; }

 private:
  http::BodyRead read_unseen(size_t most);
  http::BodyRead read_streamed(size_t most);
  http::BodyRead read_client(size_t most);
  void limit_to_spool(ByteSize clients_share);
  void note_write_error();
  http::Fault too_large() const { return {limit_.kind, "the body is too large", limit_.setting}; }

  uint64_t spooled() const { return spool_ ? spool_->unread() : 0; }

  spool::SpoolStore& store_;
  http::ClientStream& client_;
  Callback on_change_;
  std::unique_ptr<spool::Spool> spool_;  // null without a body, once released, and in a tunnel
  BodyLimit limit_;
  std::optional<uint64_t> declared_size_;
  uint64_t received_ = 0;
  uint64_t tunnel_bytes_ = 0;
  bool has_begun_ = false;
  bool buffered_ = false;
  bool held_back_ = false;
  bool is_unlimited_ = false;
  ReplayBuffer replay_;
  std::optional<http::Fault> fault_;
};

}  // namespace proxyd::request
