#pragma once

#include "simulation/peer.h"

namespace proxyd::sim {

// A scripted backend server on one connection.
class Server final : public Peer {
 public:
  Server(World& world, Ledger& ledger, TcpEnd tcp) : Peer(world, ledger, std::move(tcp), kServerStalls) {}

  // Whether proxyd is waiting for this server's response, and so must hold a slot.
  bool is_working() const;

 private:
  // What the server does after a response's last byte.
  enum class AfterResponse : uint8_t { next_request, close, reset, silence, tunnel };

  bool step() override;
  void read_request();
  void begin_request(bool is_reused);
  void compose_response();
  void inject_response_fault(bool runs_to_close);
  void compose_101();
  void append_body(MessageReader::Framing framing);
  bool send_response();
  void finish_response();
  bool try_start_tunnel();
  bool leave(bool by_reset);

  MessageReader reader_{world_};
  Message message_;
  MessageReader::Framing framing_ = MessageReader::Framing::none;
  Request* request_ = nullptr;  // set until the request has been read and answered
  bool is_request_read_ = false;
  enum class ResponseState : uint8_t { not_begun, sending, sent } response_state_ = ResponseState::not_begun;
  // A live response stops once, until the client has the first `pause_after_` bytes of its body.
  size_t pause_after_ = 0;
  size_t size_before_pause_ = 0;  // counts the head and the chunk framing too
  std::string after_pause_;
  size_t early_size_ = 0;  // how many bytes for the tunnel follow the 101
  bool saw_upgrade_ = false;
  bool is_response_broken_ = false;
  bool sent_excess_bytes_ = false;  // the server has sent bytes that answer no request
  bool appends_forged_response_ = false;
  std::string_view leftover_;    // excess bytes, sent when the next request arrives
  const Peer* owner_ = nullptr;  // the client that has logged in
  AfterResponse after_response_ = AfterResponse::next_request;
};

}  // namespace proxyd::sim
