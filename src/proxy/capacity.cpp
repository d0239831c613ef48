#include "proxy/capacity.h"

#include "os/process.h"

namespace proxyd::proxy {
namespace {

constexpr std::string_view kAtLimit = "max_connections has been reached";
constexpr std::string_view kFewDescriptors = "the worker is running out of file descriptors";
constexpr int kFreedAtOnce = 4;

}  // namespace

Capacity::Capacity(ipc::Member& member, ConnectionSet& connections)
    : member_(member), connections_(connections) {
  member_.listen(bell_);
}

void Capacity::set_limit(std::optional<uint32_t> max_connections) {
  own_limit_ = os::descriptors_for_clients();
  limit_ = max_connections != kUnlimited ? max_connections : std::nullopt;
  connections_.publish_idleness(limit_.has_value());
}

bool Capacity::take_place() {
  if (connections_.size() >= own_limit_) return false;
  if (!limit_) return true;
  // Claiming before counting, two workers can both miss the last place, but never both get it.
  member_.seat().connections = connections_.size() + 1;
  if (member_.roster().sum(&ipc::Seat::connections) <= *limit_) return true;
  member_.seat().connections = connections_.size();
  return false;
}

Capacity::Room Capacity::make_room(Instant now) {
  if (connections_.size() >= own_limit_) return connections_.evict(kFewDescriptors) ? Room::made : Room::none;
  ipc::Seat* chosen = &member_.seat();
  int64_t earliest = INT64_MAX;
  for (ipc::Seat& seat : member_.roster().used_seats()) {
    const int64_t since = seat.longest_waiting_since_ns;
    if (since == 0 || since >= earliest) continue;
    earliest = since;
    chosen = &seat;
  }
  if (chosen != &member_.seat()) {
    ++chosen->evictions_asked;
    ipc::Member::ring(*chosen);
    return Room::asked_for;
  }
  if (connections_.evict(kAtLimit)) return Room::made;
  if (earliest == INT64_MAX) ask_for_a_laggard(now);
  return Room::none;
}

// Workers do not show whether they have one, so each is asked in turn. Were several asked at once, each would
// close a connection for the same newcomer.
void Capacity::ask_for_a_laggard(Instant now) {
  const auto seats = member_.roster().used_seats();
  if (now < answer_due_ && seats[last_asked_ % seats.size()].evictions_asked != 0) return;
  for (size_t tried = 0; tried < seats.size(); ++tried) {
    ipc::Seat& seat = seats[++last_asked_ % seats.size()];
    if (&seat == &member_.seat() || seat.connections == 0) continue;
    if (uint32_t none = 0; !seat.evictions_asked.compare_exchange_strong(none, 1)) continue;
    answer_due_ = now + kTimeForOtherWorker;
    return ipc::Member::ring(seat);
  }
}

bool Capacity::free_descriptors() {
  int freed = 0;
  while (freed < kFreedAtOnce && connections_.evict(kFewDescriptors)) ++freed;
  return freed > 0;
}

void Capacity::evict_for_others() {
  if (member_.seat().evictions_asked == 0) return;
  for (uint32_t asked = member_.seat().evictions_asked.exchange(0);
       asked > 0 && connections_.evict(kAtLimit);)
    --asked;
}

}  // namespace proxyd::proxy
