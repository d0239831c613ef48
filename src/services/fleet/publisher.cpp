#include "services/fleet/publisher.h"

#include "services/fleet/session.h"

namespace proxyd::fleet {

Result<> Publisher::send(const redis::Command& command) {
  if (Result<> read = read_replies(); !read) return read;
  deadlines_.push_back(std::chrono::steady_clock::now() + Session::kTimeout);
  return connection_.send(command);
}

Result<> Publisher::read_replies() {
  for (; !deadlines_.empty(); deadlines_.pop_front()) {
    const bool is_late = std::chrono::steady_clock::now() >= deadlines_.front();
    const Result<std::optional<redis::Value>> reply = connection_.receive(Duration());
    if (!reply) return reply.error();
    if (!*reply) return is_late ? connection_.failure("no answer in 1 s", ETIMEDOUT) : Result<>();
    if ((*reply)->is_error()) return connection_.failure((*reply)->text);
  }
  return {};
}

}  // namespace proxyd::fleet
