#include "simulation/tcp_end.h"

#include <algorithm>

namespace proxyd::sim {

std::pair<TcpEnd, TcpEnd> TcpEnd::make_pair(World& world, std::string_view peer_name) {
  auto connection = std::make_shared<Connection>(Connection{world});
  connection->sides[0].name = concat("proxyd, with ", peer_name, ',');
  connection->sides[1].name = peer_name;
  for (Side& side : connection->sides) side.window = world.scale() / 16 + 8 + world.piece_size();
  return {TcpEnd(connection, 0), TcpEnd(connection, 1)};
}

size_t TcpEnd::room() const { return other().window - std::min(other().window, other().input.size()); }

size_t TcpEnd::write(std::string_view bytes) {
  bytes = bytes.substr(0, is_reset() ? 0 : room());
  if (!bytes.empty()) force_write(bytes);
  return bytes.size();
}

void TcpEnd::force_write(std::string_view bytes) {
  connection_->world.trace(own().name, " writes ", bytes.size());
  if (other().closed) return reset_connection();
  other().input += bytes;
  notify_other_end();
}

void TcpEnd::end_output() {
  if (is_reset() || std::exchange(other().input_ends, true)) return;
  connection_->world.trace(own().name, " sends FIN");
  notify_other_end();
}

std::string TcpEnd::read(size_t most) {
  std::string bytes = own().input.substr(0, most);
  if (bytes.empty()) return bytes;
  connection_->world.trace(own().name, " reads ", bytes.size());
  own().input.erase(0, bytes.size());
  own().bytes_read += bytes.size();
  notify_other_end();
  return bytes;
}

void TcpEnd::close() {
  if (unread() > 0) return reset();
  connection_->world.trace(own().name, " closes");
  own().closed = true;
  end_output();
  notify_other_end();
}

void TcpEnd::reset() {
  own().closed = true;
  reset_connection();
}

void TcpEnd::notify_other_end() const {
  if (other().on_change) other().on_change();
}

void TcpEnd::reset_connection() {
  if (std::exchange(connection_->is_reset, true)) return;
  connection_->world.trace(own().name, " causes a reset");
  Rng& rng = connection_->world.rng;
  for (Side& side : connection_->sides) {
    if (!side.input.empty() && rng.one_in(2)) {
      side.input.resize(rng.between(0, side.input.size() - 1));
      side.input_ends = false;
    }
    if (side.on_change) side.on_change();
  }
}

}  // namespace proxyd::sim
