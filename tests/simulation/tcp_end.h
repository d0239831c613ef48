#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "simulation/world.h"

namespace proxyd::sim {

// One end of a TCP connection, as a kernel would keep it. Destroying this handle does not close the
// connection.
class TcpEnd {
 public:
  TcpEnd() = default;
  // Returns proxyd's end and the peer's end, in that order.
  static std::pair<TcpEnd, TcpEnd> make_pair(World& world, std::string_view peer_name);
  explicit operator bool() const { return connection_ != nullptr; }

  // `listener` is called whenever the other end reads, writes or closes.
  void on_change(std::function<void()> listener) { own().on_change = std::move(listener); }
  // `has_unsent` tells whether this end's owner holds bytes that it has not written yet.
  void on_asked_for_unsent(std::function<bool()> has_unsent) { own().has_unsent = std::move(has_unsent); }
  const std::string& name() const { return own().name; }

  size_t room() const;
  // Returns the number of bytes that fitted in the window.
  size_t write(std::string_view bytes);
  // Ignores the window, so that `bytes` arrive together with the previous write.
  void force_write(std::string_view bytes);
  uint64_t bytes_delivered() const { return other().bytes_read; }
  void end_output();

  // Bytes that arrived before a reset can still be read.
  size_t unread() const { return own().input.size(); }
  std::string_view peek() const { return own().input; }
  std::string read(size_t most);
  uint64_t bytes_arrived() const { return own().bytes_read + unread(); }
  // Whether no bytes are on their way here, either in the connection or with the other end's owner.
  bool has_read_all_sent() const { return unread() == 0 && !(other().has_unsent && other().has_unsent()); }
  // Whether a FIN follows the unread bytes.
  bool input_ends() const { return own().input_ends; }
  bool is_reset() const { return connection_->is_reset; }
  bool is_closed_by_other_end() const { return other().closed; }

  // Closing with unread input resets the connection. So does a later write by the other end.
  void close();
  // Unread bytes may be lost, in both directions.
  void reset();

 private:
  struct Side {
    std::string name;
    size_t window = 0;
    std::string input;
    uint64_t bytes_read = 0;
    bool input_ends = false;
    bool closed = false;
    std::function<void()> on_change;
    std::function<bool()> has_unsent;
  };
  struct Connection {
    World& world;
    std::array<Side, 2> sides;
    bool is_reset = false;
  };

  TcpEnd(std::shared_ptr<Connection> connection, size_t side)
      : connection_(std::move(connection)), side_(side) {}

  Side& own() const { return connection_->sides[side_]; }
  Side& other() const { return connection_->sides[1 - side_]; }
  void notify_other_end() const;
  void reset_connection();

  std::shared_ptr<Connection> connection_;
  size_t side_ = 0;
};

}  // namespace proxyd::sim
