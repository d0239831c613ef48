#include "proxy/download.h"

#include <algorithm>

namespace proxyd::proxy {

void Download::stop_spooling() {
  spooling_ = false;
  spool_.keep_in_memory();
}

size_t Download::credit(size_t wanted) {
  if (!spool_.has_room()) return 0;
  wanted = std::min(wanted, memory_.piece_size());
  return spooling_ ? wanted : client_.credit(wanted);
}

void Download::add(Slice bytes) {
  // A large piece leaves at once, so a fast client has room again straight away.
  while (spool_.unread() == 0 && !bytes.empty()) {
    const size_t room = client_.credit(bytes.size());
    if (room == 0) break;
    send(bytes.take_front(room));
  }
  if (!bytes.empty()) spool_.append(std::move(bytes));
}

void Download::end(const http::Fields& trailers) {
  if (spool_.unread() == 0) return client_.send_end(trailers);
  trailers_.add_copies(trailers);
  end_is_waiting_ = true;
}

// At most one bulk: the client asks for more when that has drained.
void Download::advance() {
  size_t room = spool_.unread() > 0 ? client_.credit(std::min<uint64_t>(spool_.unread(), kBulkSize)) : 0;
  while (room > 0) {
    Slice bytes = spool_.read(room);
    if (bytes.empty()) break;
    room -= bytes.size();
    send(std::move(bytes));
  }
  if (spool_.unread() == 0 && std::exchange(end_is_waiting_, false)) client_.send_end(trailers_);
}

void Download::send(Slice bytes) {
  sent_ += bytes.size();
  client_.send_data(std::move(bytes));
}

}  // namespace proxyd::proxy
