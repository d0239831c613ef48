#include "services/balance/choice.h"

#include <algorithm>
#include <cmath>

#include "services/balance/hash.h"

namespace proxyd::balance {
namespace {

using State = SlotHandle::State;

// The candidate servers for one request, narrowed down step by step.
class Candidates {
 public:
  explicit Candidates(ServerTable& servers) : servers_(servers) {}

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  std::span<const uint8_t> members() const { return {indexes_.data(), size_}; }

  // Collects the usable servers of the first tier that has any. The tiers are primaries, backups, ejected
  // primaries and ejected backups.
  void gather(const SlotRequest& slot_request, Instant now) {
    for (const uint8_t index : servers_.listed()) {
      if (servers_[index].is_usable() && !slot_request.avoid[index]) indexes_[size_++] = index;
    }
    const auto tier = [now](const Server& server) {
      return std::pair(server.is_ejected(now), server.backup);
    };
    keep_least([&](const Server& one, const Server& other) { return tier(one) < tier(other); });
  }

  void drop_full() {
    keep([](const Server& server) { return !server.is_full(); });
  }

  void keep_least_busy() {
    keep_least([](const Server& one, const Server& other) {
      return uint64_t{one.in_use()} * other.weight < uint64_t{other.in_use()} * one.weight;
    });
  }

  // Smooth weighted round robin: each server's credit grows by its weight, and the server with the most
  // credit is chosen and loses the sum of the weights.
  uint32_t pick_round_robin() {
    uint32_t best = indexes_[0];
    int64_t total_weight = 0;
    for (const uint8_t index : members()) {
      Server& server = servers_[index];
      server.credit += server.weight;
      total_weight += server.weight;
      if (server.credit > servers_[best].credit) best = index;
    }
    servers_[best].credit -= total_weight;
    return best;
  }

  uint32_t pick_by_hash(uint64_t hash) {
    uint32_t winner = indexes_[0];
    double earliest = HUGE_VAL;
    for (const uint8_t index : members()) {
      const Server& server = servers_[index];
      const double time = rendezvous_time(hash, server.hash, server.weight);
      if (time >= earliest) continue;
      earliest = time;
      winner = index;
    }
    return winner;
  }

 private:
  template <class Test>
  void keep(Test test) {
    size_t kept = 0;
    for (const uint8_t index : members()) {
      if (test(servers_[index])) indexes_[kept++] = index;
    }
    size_ = kept;
  }

  template <class Less>
  void keep_least(Less less) {
    if (size_ < 2) return;
    const Server* least = &servers_[indexes_[0]];
    for (const uint8_t index : members()) {
      if (less(servers_[index], *least)) least = &servers_[index];
    }
    keep([&](const Server& server) { return !less(*least, server); });
  }

  ServerTable& servers_;
  std::array<uint8_t, kMostServers> indexes_{};
  size_t size_ = 0;
};

}  // namespace

Choice choose(ServerTable& servers, const Settings& settings, const SlotRequest& slot_request, Instant now) {
  Candidates list(servers);
  list.gather(slot_request, now);
  if (list.empty()) {
    if (servers.expects_more()) return {State::resolving};
    return {servers.listed().empty() ? State::unresolved : State::no_server};
  }
  if (const std::optional<uint64_t> hash = settings.hash_of(slot_request)) {
    const uint32_t own = list.pick_by_hash(*hash);
    return {servers[own].is_full() ? State::waiting : State::granted, own};
  }
  list.drop_full();
  if (list.empty()) return {State::waiting};
  if (settings.balance != config::Balance::round_robin) list.keep_least_busy();
  return {State::granted, list.pick_round_robin()};
}

bool has_primary_for(ServerTable& servers, const SlotRequest& slot_request, Instant now) {
  return std::ranges::any_of(servers.listed(), [&](uint8_t index) {
    const Server& server = servers[index];
    return server.is_usable() && !slot_request.avoid[index] && !server.backup && !server.is_ejected(now);
  });
}

std::bitset<kMostServers> candidates_for(ServerTable& servers, const SlotRequest& slot_request, Instant now) {
  Candidates list(servers);
  list.gather(slot_request, now);
  std::bitset<kMostServers> candidates;
  for (const uint8_t index : list.members()) candidates.set(index);
  return candidates;
}

}  // namespace proxyd::balance
