#include "frontend/capacity.h"

#include "core/os/process.h"

namespace proxyd::frontend {
namespace {

constexpr std::string_view kAtLimit = "max_connections has been reached";
constexpr std::string_view kFewDescriptors = "the worker is running out of file descriptors";
constexpr http::Fault kHeldMostPlaces{http::FaultKind::max_connections,
                                      "this address held the most connections, and another needed one",
                                      "max_connections"};
constexpr http::Fault kHeldMostDescriptors{
    http::FaultKind::max_connections, "this address held the most file descriptors, and another needed one",
    "max_connections"};
constexpr int kFreedAtOnce = 4;
constexpr Duration kTimeToTakePlace = std::chrono::milliseconds(10);

}  // namespace

Capacity::Capacity(io::Loop& loop, ipc::Member& member, ConnectionSet& connections)
    : loop_(loop), member_(member), connections_(connections) {
  member_.listen(bell_);
}

void Capacity::configure(std::optional<uint32_t> max_connections, const config::Clients& clients) {
  own_limit_ = os::descriptors_for_clients();
  limit_ = max_connections != kUnlimited ? max_connections : std::nullopt;
  connections_.publish_idleness(limit_.has_value());
  places_.set_exempt(clients);
  descriptors_.set_exempt(clients);
}

bool Capacity::take_place() {
  if (connections_.size() >= own_limit_) return false;
  if (!limit_) return true;
  if (loop_.now() < promised_until_) return false;
  // Claiming before counting, two workers can both miss the last place, but never both get it.
  member_.seat().connections = connections_.size() + 1;
  if (member_.roster().sum(&ipc::Seat::connections) <= *limit_) return true;
  member_.seat().connections = connections_.size();
  return false;
}

Capacity::Room Capacity::make_room(ClientKey client, bool has_asked, Instant now) {
  if (connections_.size() >= own_limit_)
    return make_room_here(client, kFewDescriptors) ? Room::made : Room::none;
  if (now < promised_until_) return Room::none;
  const bool is_light = !is_heavy(client);
  ipc::Seat* idlest = seat_idle_longest();
  if (idlest != nullptr && idlest != &member_.seat()) {
    // A place that another worker makes goes to whichever newcomer looks first.
    if (has_asked && places_.displace_for(client, kHeldMostPlaces)) return Room::made;
    const Instant since{Duration(idlest->longest_waiting_since_ns)};
    if (!places_.spared_from(client) || since + ConnectionSet::kTimeToSendRequest <= now) {
      if (is_light) idlest->asked_for_light_client = true;
      ++idlest->evictions_asked;
      ipc::Member::ring(*idlest);
      return Room::asked_for;
    }
  }
  if (make_room_here(client, kAtLimit)) return Room::made;
  if (idlest == nullptr && is_light) ask_in_turn(now);
  return Room::none;
}

bool Capacity::make_room_here(ClientKey client, std::string_view reason) {
  return connections_.evict(reason, places_.spared_from(client)) ||
         places_.displace_for(client, kHeldMostPlaces);
}

ipc::Seat* Capacity::seat_idle_longest() {
  ipc::Seat* chosen = nullptr;
  int64_t earliest = INT64_MAX;
  for (ipc::Seat& seat : member_.roster().used_seats()) {
    const int64_t since = seat.longest_waiting_since_ns;
    if (since == 0 || since >= earliest) continue;
    earliest = since;
    chosen = &seat;
  }
  return chosen;
}

// Workers do not show whether they have a laggard or a heavy address, so each is asked in turn. Were several
// asked at once, each would close a connection for the same newcomer.
void Capacity::ask_in_turn(Instant now) {
  const auto seats = member_.roster().used_seats();
  if (now < answer_due_ && seats[last_asked_ % seats.size()].evictions_asked != 0) return;
  for (size_t tried = 0; tried < seats.size(); ++tried) {
    ipc::Seat& seat = seats[++last_asked_ % seats.size()];
    if (&seat == &member_.seat() || seat.connections == 0) continue;
    if (uint32_t none = 0; !seat.evictions_asked.compare_exchange_strong(none, 1)) continue;
    seat.asked_for_light_client = true;
    answer_due_ = now + kTimeForOtherWorker;
    return ipc::Member::ring(seat);
  }
}

bool Capacity::free_descriptors(std::optional<ClientKey> client) {
  // Many may have failed in one turn, and io_uring closes nothing until that ends.
  if (last_freed_ == loop_.now()) return true;
  const ConnectionSet::Filter is_spared = descriptors_.spared_from(client.value_or(kUnknownClient));
  int freed = 0;
  while (freed < kFreedAtOnce && connections_.evict(kFewDescriptors, is_spared)) ++freed;
  if (freed == 0 && !(client && descriptors_.displace_for(*client, kHeldMostDescriptors))) return false;
  last_freed_ = loop_.now();
  return true;
}

void Capacity::evict_for_others() {
  if (member_.seat().evictions_asked == 0) return;
  uint32_t asked = member_.seat().evictions_asked.exchange(0);
  const bool is_for_light_client = member_.seat().asked_for_light_client.exchange(false);
  while (asked > 0 && connections_.evict(kAtLimit, places_.spared_from(kUnknownClient))) --asked;
  // The newcomer may have found a place since it asked.
  const bool is_full = limit_ && member_.roster().sum(&ipc::Seat::connections) >= *limit_;
  if (asked > 0 && is_for_light_client && is_full && places_.displace_for(kUnknownClient, kHeldMostPlaces))
    promised_until_ = loop_.now() + kTimeToTakePlace;
}

}  // namespace proxyd::frontend
