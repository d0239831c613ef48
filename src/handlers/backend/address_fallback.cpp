#include "handlers/backend/address_fallback.h"

namespace proxyd::backend {
namespace {

// Ranks failures to connect by how near they came to the server.
int nearness(const Failure& failure) {
  if (dns::is_unreachable(failure.fault.system_code)) return 0;
  if (failure.fault.kind == http::FaultKind::connect_timeout) return 1;
  return failure.was_refused() ? 2 : 3;
}

}  // namespace

std::shared_ptr<Server> AddressFallback::fall_back(Pool& pool, const Server& server, const Failure& failure) {
  if (first_failure_ || failure.reached != Reached::no_connection || !failure.is_servers_fault())
    return nullptr;
  std::shared_ptr<Server> other = pool.switch_address(server);
  if (other) first_failure_ = failure;
  return other;
}

AddressFallback::Outcome AddressFallback::conclude(Pool& pool, const Server& server, const Failure& failure) {
  const std::optional<Failure> first = std::exchange(first_failure_, {});
  if (!first || failure.reached != Reached::no_connection || nearness(failure) > nearness(*first))
    return {failure};
  return {*first, pool.switch_address(server)};
}

}  // namespace proxyd::backend
