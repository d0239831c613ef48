#pragma once

#include "core/base/recycler.h"
#include "services/tls/engine.h"
#include "services/tls/handshake_queue.h"
#include "services/tls/socket.h"

namespace proxyd::tls {

// Implements tls::Socket with an Engine over a transport socket. Calls from the handler and the transport
// only record what has changed; serve() acts on the changes and calls the handler.
//
// Plaintext stays in output() until its records have reached the kernel, since handlers take an empty
// output() to mean that closing loses nothing. One batch is encrypted at a time.
class LayeredSocket final : public Socket, io::SocketHandler, public io::Disposable, public Pooled {
 public:
  LayeredSocket(io::Loop& loop, io::SocketPtr transport, SslPtr ssl, io::SocketHandler& handler);
  void start_as_server(HandshakeQueue& queue, ClientKey client, int descriptor, Slice input);

  void receive(size_t max_size) override;
  bool may_have_input() const override;
  void watch_hangup() override;
  void flush() override;
  void flush_soon() override;
  size_t send_room(size_t wanted) override;
  void end_output() override;
  void reset_on_close() override;
  bool has_sent_within(Duration time) const final { return transport_->has_sent_within(time); }
  uint64_t bytes_delivered() const override;
  os::IpAddress local_address() const override { return transport_->local_address(); }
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

  void encrypt_batch();
  void drop_sent();
  void send_records(size_t queued_before);
  void note_failure();
  void send_final_close_notify();
  void clear_handler();

  bool closed() const { return handler_ == nullptr; }
  bool input_is_over() const { return transport_ended_ || receive_error_ != 0 || ended_cleanly(); }
  bool may_encrypt() const { return !connecting_ && encrypted_ == 0 && send_error_ == 0 && !output_ended_; }
  Chain& wire() const { return transport_->output(); }

  io::Loop& loop_;
  io::SocketPtr transport_;
  Engine engine_;
  HandshakeQueue* queue_ = nullptr;           // set during a server's handshake
  std::optional<HandshakeQueue::Step> step_;  // set together with `queue_`
  io::Deferred serve_{Callback::to<&LayeredSocket::serve>(this)};
  int descriptor_ = -1;  // the transport's descriptor, or -1 if close() must not send close_notify
  int receive_error_ = 0;
  int send_error_ = 0;
  uint32_t wanted_input_ = 0;  // 0 unless a receive is outstanding
  uint32_t encrypted_ = 0;     // bytes of output_ that the transport holds as records
  uint32_t handshake_bytes_ = 0;
  bool connecting_;  // the handler has not had on_connected() yet
  bool transport_ended_ : 1 = false;
  bool drain_pending_ : 1 = false;
  bool end_pending_ : 1 = false;
  bool output_ended_ : 1 = false;
  bool watching_hangup_ : 1 = false;
  bool peer_ended_ : 1 = false;
  bool peer_reset_ : 1 = false;
  bool reported_end_ : 1 = false;
  bool reported_reset_ : 1 = false;
};

}  // namespace proxyd::tls
