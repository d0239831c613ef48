#include "frontend/connection_limiter.h"

#include "core/os/process.h"

namespace proxyd::frontend {
namespace {

constexpr std::string_view kAtLimit = "max_connections has been reached";
constexpr std::string_view kFewDescriptors = "the worker is running out of file descriptors";
constexpr http::Fault kHeldMostConnections{http::FaultKind::max_connections,
                                           "this address held the most connections, and another needed one",
                                           "max_connections"};
constexpr http::Fault kHeldMostDescriptors{
    http::FaultKind::max_connections, "this address held the most file descriptors, and another needed one",
    "max_connections"};
constexpr int kEvictionBatch = 4;
constexpr Duration kReservationTime = std::chrono::milliseconds(10);

}  // namespace

ConnectionLimiter::ConnectionLimiter(io::Loop& loop, ipc::LocalWorker& local_worker,
                                     ConnectionSet& connections)
    : loop_(loop), local_worker_(local_worker), connections_(connections) {
  local_worker_.listen(wake_listener_);
}

void ConnectionLimiter::configure(std::optional<uint32_t> max_connections, const config::Clients& clients) {
  descriptor_limit_ = os::descriptors_for_clients();
  limit_ = max_connections != kUnlimited ? max_connections : std::nullopt;
  connections_.publish_idleness(limit_.has_value());
  connection_usage_.set_exempt(clients);
  descriptor_usage_.set_exempt(clients);
}

bool ConnectionLimiter::try_reserve() {
  if (connections_.size() >= descriptor_limit_) return false;
  if (!limit_) return true;
  if (loop_.now() < reserved_until_) return false;
  // Each worker publishes its new count before it reads the total. Two workers that race for the last
  // connection may both fail, but cannot both succeed.
  local_worker_.entry().connections = connections_.size() + 1;
  if (local_worker_.worker_table().sum(&ipc::WorkerEntry::connections) <= *limit_) return true;
  local_worker_.entry().connections = connections_.size();
  return false;
}

ConnectionLimiter::Room ConnectionLimiter::make_room(ClientKey client, bool has_asked, Instant now) {
  if (connections_.size() >= descriptor_limit_)
    return make_room_here(client, kFewDescriptors) ? Room::made : Room::none;
  if (now < reserved_until_) return Room::none;
  const bool is_light = !is_heavy(client);
  ipc::WorkerEntry* idlest = worker_idle_longest();
  if (idlest != nullptr && idlest != &local_worker_.entry()) {
    // Any queued client can take the capacity that another worker frees, so a client that has asked once
    // already may preempt a connection here instead.
    if (has_asked && connection_usage_.preempt_for(client, kHeldMostConnections)) return Room::made;
    const Instant since{Duration(idlest->longest_waiting_since_ns)};
    if (!connection_usage_.protected_from(client) || since + ConnectionSet::kTimeToSendRequest <= now) {
      if (is_light) idlest->asked_for_light_client = true;
      ++idlest->evictions_asked;
      ipc::LocalWorker::wake(*idlest);
      return Room::asked_for;
    }
  }
  if (make_room_here(client, kAtLimit)) return Room::made;
  if (idlest == nullptr && is_light) ask_next_worker(now);
  return Room::none;
}

bool ConnectionLimiter::make_room_here(ClientKey client, std::string_view reason) {
  return connections_.evict(reason, connection_usage_.protected_from(client)) ||
         connection_usage_.preempt_for(client, kHeldMostConnections);
}

ipc::WorkerEntry* ConnectionLimiter::worker_idle_longest() {
  ipc::WorkerEntry* chosen = nullptr;
  int64_t earliest = INT64_MAX;
  for (ipc::WorkerEntry& entry : local_worker_.worker_table().used_entries()) {
    const int64_t since = entry.longest_waiting_since_ns;
    if (since == 0 || since >= earliest) continue;
    earliest = since;
    chosen = &entry;
  }
  return chosen;
}

// Workers do not publish whether they have a lagging or heavy client, so they are asked one at a time. If
// several were asked at once, each would evict a connection for the same new client.
void ConnectionLimiter::ask_next_worker(Instant now) {
  const auto entries = local_worker_.worker_table().used_entries();
  if (now < answer_due_ && entries[last_asked_ % entries.size()].evictions_asked != 0) return;
  for (size_t tried = 0; tried < entries.size(); ++tried) {
    ipc::WorkerEntry& entry = entries[++last_asked_ % entries.size()];
    if (&entry == &local_worker_.entry() || entry.connections == 0) continue;
    if (uint32_t none = 0; !entry.evictions_asked.compare_exchange_strong(none, 1)) continue;
    entry.asked_for_light_client = true;
    answer_due_ = now + kTimeForOtherWorker;
    return ipc::LocalWorker::wake(entry);
  }
}

bool ConnectionLimiter::free_descriptors(std::optional<ClientKey> client) {
  // Many calls can run out of descriptors in one loop turn, and io_uring closes nothing until the turn ends,
  // so evict only once per turn.
  if (last_freed_ == loop_.now()) return true;
  const ConnectionSet::Filter is_protected =
      descriptor_usage_.protected_from(client.value_or(kUnknownClient));
  int freed = 0;
  while (freed < kEvictionBatch && connections_.evict(kFewDescriptors, is_protected)) ++freed;
  if (freed == 0 && !(client && descriptor_usage_.preempt_for(*client, kHeldMostDescriptors))) return false;
  last_freed_ = loop_.now();
  return true;
}

void ConnectionLimiter::evict_for_others() {
  if (local_worker_.entry().evictions_asked == 0) return;
  uint32_t asked = local_worker_.entry().evictions_asked.exchange(0);
  const bool is_for_light_client = local_worker_.entry().asked_for_light_client.exchange(false);
  while (asked > 0 && connections_.evict(kAtLimit, connection_usage_.protected_from(kUnknownClient))) --asked;
  // The queued client may have been admitted since its worker asked.
  const bool is_full = limit_ && local_worker_.worker_table().sum(&ipc::WorkerEntry::connections) >= *limit_;
  if (asked > 0 && is_for_light_client && is_full &&
      connection_usage_.preempt_for(kUnknownClient, kHeldMostConnections))
    reserved_until_ = loop_.now() + kReservationTime;
}

}  // namespace proxyd::frontend
