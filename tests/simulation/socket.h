#pragma once

#include <functional>
#include <optional>

#include "core/io/loop.h"
#include "simulation/wire.h"

namespace proxyd::sim {

// Keeps the contract of io::Socket, and uses all the freedom that it leaves. Its loop owns it.
class Socket final : public io::Socket {
 public:
  // How a connect will end.
  struct Dialling {
    Instant until;
    int error = 0;
    std::function<WireEnd()> reach;
  };

  Socket(World& world, io::Loop& loop, io::SocketHandler& handler, WireEnd wire, os::Fd descriptor);
  Socket(World& world, io::Loop& loop, io::SocketHandler& handler, Dialling dialling);
  ~Socket() override = default;

  void receive(size_t most) override;
  bool may_have_input() const override { return left_input_; }
  void watch_hangup() override { watching_hangup_ = true; }
  void flush() override;
  size_t send_room(size_t wanted) override;
  void end_output() override { owes_fin_ = true; }
  void reset_on_close() override { resets_on_close_ = true; }
  uint64_t bytes_delivered() const override { return wire_ ? wire_.bytes_delivered() : 0; }
  os::Fd detach() override { return {}; }

  bool is_closed() const { return handler_ == nullptr; }
  bool has_work() const;
  // Tells the handler of the end of connecting, or of one delivery and hang-ups.
  void serve(size_t receive_limit);
  void send_output();

 private:
  void close() override;
  bool is_open() const { return !is_closed() && wire_; }
  bool can_receive() const;
  bool can_send() const;
  std::optional<bool> untold_hangup() const;
  void finish_dialling();
  void deliver(size_t most);
  bool deliver_by_splice(std::string_view bytes);
  void send_some();
  size_t send(std::string_view bytes);

  World& world_;
  io::Loop& loop_;
  WireEnd wire_;
  os::Fd descriptor_;
  std::optional<Dialling> dialling_;
  size_t wanted_input_ = 0;
  bool left_input_ = false;
  bool owes_drained_ = false;
  bool owes_fin_ = false;
  bool resets_on_close_ = false;
  bool watching_hangup_ = false;
  bool told_ended_ = false;
  bool told_reset_ = false;
};

}  // namespace proxyd::sim
