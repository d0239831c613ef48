#pragma once

#include "simulation/reply.h"
#include "simulation/server.h"

namespace proxyd::sim {

// The base of the servers whose connection carries one request at a time. It reads a request, sends the
// reply, and then does what the reply says.
class SerialServer : public Server {
 public:
  size_t count_working() const final;

 protected:
  SerialServer(World& world, Ledger& ledger, TcpEnd tcp, Protocol protocol)
      : Server(world, ledger, std::move(tcp)), protocol_(protocol) {}

  // Takes bytes from the connection. Those of a request's body must reach `reader_`.
  virtual void take(std::string_view bytes) = 0;
  // Returns true once it has put a whole head in `message_`.
  virtual bool read_head() = 0;
  // Called once the ledger has named the request.
  virtual void on_request() {}
  // Whether all that must follow the body has arrived.
  virtual bool is_body_terminated() const { return true; }
  // Whether proxyd may send another request on this connection.
  virtual bool may_be_reused() const = 0;
  virtual Reply compose_reply() = 0;

  // Whether the whole request was answered, and proxyd has read all of a reply that was not cut short.
  bool is_exchange_over() const;

  MessageReader reader_{world_};
  Message message_;
  Request* request_ = nullptr;  // set until the request has been read and answered

 private:
  enum class ReplyState : uint8_t { not_begun, sending, sent };

  bool step() final;
  void read_request();
  void begin_request();
  void begin_reply();
  bool send_reply();
  void finish_reply();
  bool try_start_tunnel();

  Protocol protocol_;
  MessageReader::Framing framing_ = MessageReader::Framing::none;
  bool is_body_read_ = false;
  bool is_request_read_ = false;
  bool answered_early_ = false;
  Reply reply_;
  ReplyState reply_state_ = ReplyState::not_begun;
  size_t sent_size_ = 0;  // of the reply, and then of its early bytes
};

}  // namespace proxyd::sim
