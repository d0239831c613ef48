#pragma once

#include <functional>
#include <optional>

#include "core/io/loop.h"
#include "simulation/tcp_end.h"

namespace proxyd::sim {

// An in-memory io::Socket, owned by its loop. It varies sizes and the order of events as much as the contract
// of io::Socket allows.
class Socket final : public io::Socket {
 public:
  // When and how a connect will complete.
  struct PendingConnect {
    Instant until;
    int error = 0;
    std::function<TcpEnd()> start_server;
  };

  Socket(World& world, io::Loop& loop, io::SocketHandler& handler, TcpEnd tcp, os::Fd descriptor);
  Socket(World& world, io::Loop& loop, io::SocketHandler& handler, PendingConnect pending_connect);
  ~Socket() override = default;

  void receive(size_t most) override;
  bool may_have_input() const override { return may_have_input_; }
  void watch_hangup() override { watching_hangup_ = true; }
  void flush() override;
  void flush_soon() override { must_report_drained_ = true; }
  size_t send_room(size_t wanted) override;
  bool can_send_file() const override { return true; }
  std::optional<size_t> send_file(int file, uint64_t offset, size_t most) override;
  void end_output() override { must_send_fin_ = true; }
  void reset_on_close() override { resets_on_close_ = true; }
  uint64_t bytes_delivered() const override { return tcp_ ? tcp_.bytes_delivered() : 0; }
  os::Fd detach() override { return {}; }

  bool is_closed() const { return handler_ == nullptr; }
  bool has_work() const;
  // Reports a completed connect to the handler, or else one delivery and any hang-ups.
  void serve(size_t receive_limit);
  void send_output();

 private:
  void close() override;
  bool is_open() const { return !is_closed() && tcp_; }
  bool can_receive() const;
  bool can_send() const;
  std::optional<bool> unreported_hangup() const;
  void finish_connect();
  void deliver(size_t most);
  bool deliver_by_splice(std::string_view bytes);
  void send_some();
  size_t send(std::string_view bytes);

  World& world_;
  io::Loop& loop_;
  TcpEnd tcp_;
  os::Fd descriptor_;
  std::optional<PendingConnect> pending_connect_;
  size_t wanted_input_ = 0;
  bool may_have_input_ = false;
  bool must_report_drained_ = false;
  bool must_send_fin_ = false;
  bool resets_on_close_ = false;
  bool watching_hangup_ = false;
  bool reported_fin_ = false;
  bool reported_reset_ = false;
};

}  // namespace proxyd::sim
