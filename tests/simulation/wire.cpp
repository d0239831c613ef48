#include "simulation/wire.h"

#include <algorithm>

namespace proxyd::sim {

std::pair<WireEnd, WireEnd> WireEnd::make_pair(World& world, std::string_view peer_name) {
  auto wire = std::make_shared<Wire>(Wire{world});
  wire->sides[0].name = concat("proxyd, with ", peer_name, ',');
  wire->sides[1].name = peer_name;
  for (Side& side : wire->sides) side.window = world.scale() / 16 + 8 + world.piece_size();
  return {WireEnd(wire, 0), WireEnd(wire, 1)};
}

size_t WireEnd::room() const { return other().window - std::min(other().window, other().input.size()); }

size_t WireEnd::write(std::string_view bytes) {
  bytes = bytes.substr(0, is_reset() ? 0 : room());
  if (!bytes.empty()) cram(bytes);
  return bytes.size();
}

void WireEnd::cram(std::string_view bytes) {
  wire_->world.trace(own().name, " writes ", bytes.size());
  if (other().closed) return break_wire();
  other().input += bytes;
  tell_other();
}

void WireEnd::end_output() {
  if (is_reset() || std::exchange(other().input_ends, true)) return;
  wire_->world.trace(own().name, " sends FIN");
  tell_other();
}

std::string WireEnd::read(size_t most) {
  std::string bytes = own().input.substr(0, most);
  if (bytes.empty()) return bytes;
  wire_->world.trace(own().name, " reads ", bytes.size());
  own().input.erase(0, bytes.size());
  own().bytes_read += bytes.size();
  tell_other();
  return bytes;
}

void WireEnd::close() {
  if (unread() > 0) return reset();
  wire_->world.trace(own().name, " closes");
  own().closed = true;
  end_output();
  tell_other();
}

void WireEnd::reset() {
  own().closed = true;
  break_wire();
}

void WireEnd::tell_other() const {
  if (other().on_change) other().on_change();
}

void WireEnd::break_wire() {
  if (std::exchange(wire_->is_reset, true)) return;
  wire_->world.trace(own().name, " causes a reset");
  Dice& dice = wire_->world.dice;
  for (Side& side : wire_->sides) {
    if (!side.input.empty() && dice.one_in(2)) {
      side.input.resize(dice.between(0, side.input.size() - 1));
      side.input_ends = false;
    }
    if (side.on_change) side.on_change();
  }
}

}  // namespace proxyd::sim
