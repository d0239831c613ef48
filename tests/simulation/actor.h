#pragma once

#include <string>

#include "simulation/tcp_end.h"

namespace proxyd::sim {

// A scripted client or server on one connection. It acts in small steps. It has no timeout of its own, so the
// seed fails if proxyd leaves it waiting.
class Actor : Pinned {
 public:
  virtual ~Actor() = default;

 protected:
  Actor(World& world, TcpEnd tcp, const Fault& stall);

  // Acts once. Returns true if another step is needed even if proxyd does nothing.
  virtual bool step() = 0;
  virtual bool has_input() const { return tcp_.unread() > 0 || is_input_over(); }
  virtual void count_stall() const {}
  virtual bool is_mid_response() const { return false; }
  // Called at the moment when proxyd reads, writes or closes.
  virtual void on_tcp_change() {}
  // Schedules a step.
  void wake();

  std::string read_some() { return tcp_.read(world_.piece_size()); }
  // Writes part of `output_buffer_`. Returns the number of bytes written.
  size_t write_some();
  bool is_input_over() const { return tcp_.unread() == 0 && (tcp_.input_ends() || tcp_.is_reset()); }

  World& world_;
  TcpEnd tcp_;
  const Fault& stall_;
  std::string output_buffer_;
  bool done_ = false;

 private:
  bool awake_ = false;
};

}  // namespace proxyd::sim
