#include "proxy/connection.h"

namespace proxyd::proxy {

void ConnectionSet::add(Connection& connection) {
  members_.push_back(connection);
  memory_.set_connections(++size_);
}

void ConnectionSet::remove(Connection& connection) {
  connection.ListNode<Connection>::unlink();
  memory_.set_connections(--size_);
  if (size_ == 0) on_empty_();
}

void ConnectionSet::announce_drain() {
  for (Connection& connection : members_) connection.on_drain();
}

void ConnectionSet::close_all() {
  while (!members_.empty()) members_.front()->close();
}

}  // namespace proxyd::proxy
