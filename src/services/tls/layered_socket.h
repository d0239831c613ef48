#pragma once

#include "core/base/recycler.h"
#include "services/tls/engine.h"
#include "services/tls/handshake_queue.h"
#include "services/tls/socket.h"

namespace proxyd::tls {

// Joins an engine to the socket beneath it. Calls from either side only note what has changed; serve() acts
// on that, and alone calls the handler.
//
// Plain bytes stay in output() until their records have gone to the kernel, since handlers take an empty
// output() to mean that closing loses nothing. One batch is sealed at a time.
class LayeredSocket final : public Socket, io::SocketHandler, public io::Disposable, public Pooled {
 public:
  LayeredSocket(io::Loop& loop, io::SocketPtr transport, SslPtr ssl, io::SocketHandler& handler);
  void start_as_server(HandshakeQueue& queue, ClientKey client, int descriptor, Slice input);

  void receive(size_t most) override;
  bool may_have_input() const override;
  void watch_hangup() override;
  void flush() override;
  size_t send_room(size_t wanted) override;
  void end_output() override;
  void reset_on_close() override;
  bool has_sent_within(Duration time) const final { return transport_->has_sent_within(time); }
  uint64_t bytes_delivered() const override;
  os::Fd detach() override { return {}; }

  ssl_st& ssl() const override { return engine_.ssl(); }
  Failure failure() const override { return engine_.failure(); }
  bool ended_cleanly() const override { return engine_.state() == Engine::State::ended; }
  Detached detach_session() override;
  io::SocketPtr unwrap() override;

 private:
  void close() override;

  void on_connected(int error) override;
  void on_received(Slice bytes) override;
  void on_input_ended() override;
  void on_receive_failed(int error) override;
  void on_drained() override;
  void on_send_failed(int error) override;
  void on_hangup(bool reset) override;

  void serve_soon();
  void serve_now();
  void serve();
  void serve_handshake();
  void serve_input();
  void serve_output();
  void serve_hangups();

  void seal_batch();
  void drop_sent();
  void send_records(size_t queued_before);
  void note_failure();
  void send_parting();
  void dismiss_handler();

  bool closed() const { return handler_ == nullptr; }
  bool input_is_over() const { return transport_ended_ || receive_error_ != 0 || ended_cleanly(); }
  bool may_seal() const { return !connecting_ && sealed_ == 0 && send_error_ == 0 && !output_ended_; }
  Chain& wire() const { return transport_->output(); }

  io::Loop& loop_;
  io::SocketPtr transport_;
  Engine engine_;
  HandshakeQueue* queue_ = nullptr;           // for a server, while it is connecting
  std::optional<HandshakeQueue::Step> step_;  // likewise
  io::Deferred serve_{Callback::to<&LayeredSocket::serve>(this)};
  int descriptor_ = -1;  // the transport's, while closing should send close_notify
  int receive_error_ = 0;
  int send_error_ = 0;
  uint32_t wanted_input_ = 0;  // 0 unless a receive is outstanding
  uint32_t sealed_ = 0;        // how much of output_ the transport has as records
  uint32_t handshake_bytes_ = 0;
  bool connecting_;  // on_connected() is owed
  bool transport_ended_ : 1 = false;
  bool owes_drained_ : 1 = false;
  bool owes_end_ : 1 = false;
  bool output_ended_ : 1 = false;
  bool watching_hangup_ : 1 = false;
  bool peer_ended_ : 1 = false;
  bool peer_reset_ : 1 = false;
  bool told_ended_ : 1 = false;
  bool told_reset_ : 1 = false;
};

}  // namespace proxyd::tls
