#include "proxy/client_census.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "base/holdings.h"
#include "os/client_key.h"

namespace proxyd::proxy {
namespace {

// These two keep counting to a small part of a full worker's time.
constexpr size_t kSampleSize = 2048;
constexpr Duration kCensusLife = std::chrono::milliseconds(50);

constexpr uint64_t kMostForABrowser = 32;

}  // namespace

void ClientCensus::set_exempt(const config::Clients& clients) {
  exempt_ = clients.per_ip.exempt;
  trusted_proxies_ = clients.trusted_proxies;
  stale_at_ = {};
}

bool ClientCensus::is_heavy(ClientKey client) {
  refresh();
  return held_by(client) > most_for_light_;
}

std::optional<ClientKey> ClientCensus::heaviest() {
  refresh();
  return is_heavy(largest_) ? std::optional(largest_) : std::nullopt;
}

Connection* ClientCensus::choose_victim(ClientKey claimant) {
  if (!heaviest() || !outweighs(held_by(largest_), held_by(claimant) + 1)) return nullptr;
  Connection* victim = nullptr;
  connections_.sample(kSampleSize, [&](Connection& connection) {
    if (key_of(connection) == largest_) victim = &connection;
  });
  if (victim == nullptr) return nullptr;
  held_[largest_] = subtract_or_zero(held_[largest_], weight_of(*victim));
  ++held_[claimant];
  largest_ = std::ranges::max_element(held_, {}, &decltype(held_)::value_type::second)->first;
  return victim;
}

void ClientCensus::refresh() {
  if (loop_.now() < stale_at_) return;
  stale_at_ = loop_.now() + kCensusLife;
  held_.clear();
  uint64_t total = 0;
  uint64_t most = 0;
  connections_.sample(kSampleSize, [&](const Connection& connection) {
    const uint64_t weight = weight_of(connection);
    total += weight;
    const std::optional<ClientKey> client = key_of(connection);
    if (!client || (held_[*client] += weight) <= most) return;
    most = held_[*client];
    largest_ = *client;
  });
  most_for_light_ = std::clamp<uint64_t>(total / 4, 1, kMostForABrowser);
}

std::optional<ClientKey> ClientCensus::key_of(const Connection& connection) const {
  const os::IpAddress& client = connection.client();
  if (exempt_.contains(client) || trusted_proxies_.contains(client)) return std::nullopt;
  return os::key_of(client);
}

uint64_t ClientCensus::weight_of(const Connection& connection) const {
  return unit_ == Unit::requests ? std::max<size_t>(connection.request_count(), 1) : 1;
}

uint64_t ClientCensus::held_by(ClientKey client) const {
  const auto entry = held_.find(client);
  return entry == held_.end() ? 0 : entry->second;
}

}  // namespace proxyd::proxy
