#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "simulation/world.h"

namespace proxyd::sim {

// One end of a TCP connection, as its kernel keeps it. Dropping it tells the other end nothing.
class WireEnd {
 public:
  WireEnd() = default;
  // proxyd's end, and the peer's.
  static std::pair<WireEnd, WireEnd> make_pair(World& world, std::string_view peer_name);
  explicit operator bool() const { return wire_ != nullptr; }

  // Called when the other end has done something.
  void on_change(std::function<void()> listener) { own().on_change = std::move(listener); }

  size_t room() const;
  // Returns how much there was room for.
  size_t write(std::string_view bytes);
  // Whatever the room, so that they arrive together with the last write.
  void cram(std::string_view bytes);
  uint64_t bytes_delivered() const { return other().bytes_read; }
  void end_output();

  // Those that arrived before a reset can still be read.
  size_t unread() const { return own().input.size(); }
  std::string read(size_t most);
  // FIN follows the unread bytes.
  bool input_ends() const { return own().input_ends; }
  bool is_reset() const { return wire_->is_reset; }
  bool is_deserted() const { return other().closed; }

  // With unread input this resets, and so does a later write by the other end.
  void close();
  // Bytes that were on their way may be lost.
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
  };
  struct Wire {
    World& world;
    std::array<Side, 2> sides;
    bool is_reset = false;
  };

  WireEnd(std::shared_ptr<Wire> wire, size_t side) : wire_(std::move(wire)), side_(side) {}

  Side& own() const { return wire_->sides[side_]; }
  Side& other() const { return wire_->sides[1 - side_]; }
  void tell_other() const;
  void break_wire();

  std::shared_ptr<Wire> wire_;
  size_t side_ = 0;
};

}  // namespace proxyd::sim
