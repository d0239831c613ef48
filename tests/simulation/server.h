#pragma once

#include "simulation/peer.h"

namespace proxyd::sim {

// A backend's side of one connection.
class Server final : public Peer {
 public:
  Server(World& world, Ledger& ledger, WireEnd wire) : Peer(world, ledger, std::move(wire), kServerStalls) {}

  // On a request that proxyd is still waiting for, and so must hold a slot for.
  bool is_working() const;

 private:
  // What follows an answer's last byte.
  enum class Then : uint8_t { next_request, close, reset, silence, tunnel };

  bool step() override;
  void read_request();
  void begin_request(bool is_reused);
  void compose_answer();
  void spoil_answer(bool runs_to_close);
  void compose_switch();
  void append_body(MessageReader::Framing framing);
  bool send_answer();
  void finish_answer();
  bool try_start_tunnel();
  bool leave(bool by_reset);

  MessageReader reader_{world_};
  Message message_;
  MessageReader::Framing framing_ = MessageReader::Framing::none;
  Request* request_ = nullptr;  // until it has been both read and answered
  bool is_read_ = false;
  enum class Answer : uint8_t { not_begun, sending, sent } answer_ = Answer::not_begun;
  // A live response stops once, until the client has the first `pause_after_` bytes of its body.
  size_t pause_after_ = 0;
  size_t size_before_pause_ = 0;  // of the response as it is sent
  std::string after_pause_;
  size_t early_size_ = 0;  // how many bytes for the tunnel follow the 101
  bool saw_upgrade_ = false;
  bool is_spoilt_ = false;
  bool exceeds_ = false;  // it has sent what answers no request
  bool appends_forgery_ = false;
  std::string_view leftover_;    // of the last answer, to be sent as late as can be
  const Peer* owner_ = nullptr;  // the client that has logged in
  Then then_ = Then::next_request;
};

}  // namespace proxyd::sim
