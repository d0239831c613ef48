#include "frontend/usage_sampler.h"

#include <algorithm>

#include "core/base/usage_tracker.h"
#include "core/os/client_key.h"

namespace proxyd::frontend {
namespace {

// The sample's size and lifetime bound the time that a full worker spends on counting.
constexpr size_t kSampleSize = 2048;
constexpr Duration kSampleLifetime = std::chrono::milliseconds(50);

constexpr uint64_t kMaxBrowserUsage = 32;

}  // namespace

void UsageSampler::set_exempt(const config::Clients& clients) {
  exempt_ = clients.per_ip.exempt;
  trusted_proxies_ = clients.trusted_proxies;
  stale_at_ = {};
}

bool UsageSampler::is_heavy(ClientKey client) {
  refresh();
  return held_by(client) > heavy_threshold_;
}

ConnectionSet::Filter UsageSampler::protected_from(ClientKey claimant) {
  if (!is_heavy(claimant == kUnknownClient ? largest() : claimant)) return {};
  return [this](const Connection& connection) { return !is_heavy(os::key_of(connection.client())); };
}

bool UsageSampler::preempt_for(ClientKey claimant, const http::Fault& fault) {
  const ClientKey heaviest = largest();
  if (!is_heavy(heaviest) || !may_preempt(held_by(heaviest), held_by(claimant) + 1)) return false;
  Connection* victim = newest_of(heaviest);
  if (victim == nullptr) return false;
  --held_[heaviest];
  if (claimant != kUnknownClient) ++held_[claimant];
  find_largest();
  unit_ == Unit::requests ? connections_.preempt_request(*victim, heaviest, fault)
                          : connections_.preempt(*victim, fault);
  return true;
}

Connection* UsageSampler::newest_of(ClientKey client) {
  Connection* newest = nullptr;
  connections_.sample(kSampleSize, [&](Connection& connection) {
    if (newest != nullptr && connection.since() < newest->since()) return;
    for_each_unit(connection, [&](const os::IpAddress& address) {
      if (os::key_of(address) == client) newest = &connection;
    });
  });
  return newest;
}

ClientKey UsageSampler::largest() {
  refresh();
  return largest_;
}

void UsageSampler::refresh() {
  if (loop_.now() < stale_at_) return;
  stale_at_ = loop_.now() + kSampleLifetime;
  held_.clear();
  uint64_t total = 0;
  connections_.sample(kSampleSize, [&](const Connection& connection) {
    for_each_unit(connection, [&](const os::IpAddress& address) {
      ++total;
      if (!exempt_.contains(address) && !trusted_proxies_.contains(address)) ++held_[os::key_of(address)];
    });
  });
  heavy_threshold_ = std::clamp<uint64_t>(total / 4, 1, kMaxBrowserUsage);
  find_largest();
}

void UsageSampler::find_largest() {
  const auto entry = std::ranges::max_element(held_, {}, &decltype(held_)::value_type::second);
  largest_ = entry != held_.end() ? entry->first : kUnknownClient;
}

void UsageSampler::for_each_unit(const Connection& connection,
                                 const std::function<void(const os::IpAddress&)>& count) const {
  unit_ == Unit::requests ? connection.for_each_client(count) : count(connection.client());
}

uint64_t UsageSampler::held_by(ClientKey client) const {
  const auto entry = held_.find(client);
  return entry == held_.end() ? 0 : entry->second;
}

}  // namespace proxyd::frontend
