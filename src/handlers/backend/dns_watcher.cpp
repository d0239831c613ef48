#include "handlers/backend/dns_watcher.h"

#include <algorithm>

#include "core/base/text.h"
#include "services/balance/hash.h"
#include "services/dns/reachability.h"
#include "services/telemetry/log.h"

namespace proxyd::backend {
namespace {

using telemetry::Level;

constexpr Duration kShortestTtl = std::chrono::seconds(1);
constexpr Duration kLongestTtl = std::chrono::hours(1);
constexpr Duration kFirstBackOff = std::chrono::milliseconds(500);
constexpr Duration kLongestBackOff = std::chrono::seconds(5);
constexpr Duration kReviewInterval = std::chrono::seconds(1);
constexpr std::chrono::seconds kLongestNonexistence(30);

// Name servers shuffle their answers, and that must not look like a change.
void sort_and_deduplicate(std::vector<os::SocketAddress>& addresses) {
  const auto key = [](const os::SocketAddress& address) {
    return std::pair(address.family(), address.ip().bytes());
  };
  std::sort(addresses.begin(), addresses.end(),
            [&](const auto& a, const auto& b) { return key(a) < key(b); });
  addresses.erase(std::unique(addresses.begin(), addresses.end()), addresses.end());
}

std::string list_of(const std::vector<os::SocketAddress>& addresses) {
  std::string text;
  for (const os::SocketAddress& address : addresses)
    text += concat(text.empty() ? "" : ", ", address.ip().to_string());
  return text;
}

// Returns nothing if no address has a route, so that requests fail with the kernel's reason.
std::vector<os::SocketAddress> unroutable_among(const std::vector<os::SocketAddress>& addresses) {
  std::vector<os::SocketAddress> unroutable;
  if (addresses.size() > 1)
    std::ranges::remove_copy_if(addresses, std::back_inserter(unroutable), dns::has_route);
  if (unroutable.size() == addresses.size()) unroutable.clear();
  return unroutable;
}

}  // namespace

DnsWatcher::DnsWatcher(io::Loop& loop, dns::NameService& names, Pool& pool, config::Address name,
                       Callback published)
    : loop_(loop),
      names_(names),
      pool_(pool),
      name_(std::move(name)),
      published_(published),
      dns_state_(pool.shared().dns_state(name_, loop.now())) {
  const std::string source = name_.to_string();
  for (const balance::ServerInfo& server : pool_.shared().servers(loop_.now())) {
    if (server.source != source) continue;
    addresses_.push_back(server.address);
    if (server.twin) addresses_.push_back(*server.twin);
  }
  sort_and_deduplicate(addresses_);
  look_up();
}

void DnsWatcher::look_up() {
  next_lookup_.cancel();
  loop_.arm(next_review_, kReviewInterval);
  changes_seen_ = names_.poll_changes();
  lookup_ = names_.resolve(name_.host, [this](const dns::NameAnswer& answer) {
    answer.addresses.empty() ? on_failure(answer) : on_answer(answer);
  });
}

// A change in the resolver's files or in the routing table takes effect without waiting for the TTL.
void DnsWatcher::review() {
  loop_.arm(next_review_, kReviewInterval);
  if (names_.poll_changes() != changes_seen_) return look_up();
  if (!left_out_.empty() && unroutable_among(addresses_) != left_out_) publish();
}

void DnsWatcher::republish() {
  if (has_outcome_) publish();
}

void DnsWatcher::on_answer(const dns::NameAnswer& answer) {
  std::vector<os::SocketAddress> addresses;
  addresses.reserve(answer.addresses.size());
  for (const os::IpAddress& ip : answer.addresses) addresses.emplace_back(ip, name_.port);
  for (const os::SocketAddress& known : addresses_) {
    if (known.ip().is_v4() ? answer.ipv4_unknown : answer.ipv6_unknown) addresses.push_back(known);
  }
  sort_and_deduplicate(addresses);
  const bool was_failing = std::exchange(back_off_, {}) != Duration();
  if (was_failing || addresses != addresses_) {
    telemetry::log(Level::info,
                   concat("backend ", pool_.name(), ": ", name_.host, " resolves to ", list_of(addresses)));
  }
  addresses_ = std::move(addresses);
  save_dns_state({.source_hash = balance::stable_hash(answer.source)});
  publish();
  // If one address family's query failed, it is repeated as soon as a failed lookup would be.
  const bool is_partial = answer.ipv4_unknown || answer.ipv6_unknown;
  loop_.arm(next_lookup_, std::clamp(answer.ttl, kShortestTtl, is_partial ? kLongestBackOff : kLongestTtl));
}

void DnsWatcher::on_failure(const dns::NameAnswer& failure) {
  if (back_off_ == Duration()) {
    telemetry::log(addresses_.empty() ? Level::error : Level::warn,
                   concat("backend ", pool_.name(), ": cannot resolve ", name_.host, ": ", failure.cause,
                          addresses_.empty() ? "; trying again" : "; still using ", list_of(addresses_)));
  }
  back_off_ = std::clamp(back_off_ * 2, kFirstBackOff, kLongestBackOff);
  const Instant drop_at = time_to_drop(failure);
  if (!addresses_.empty() && loop_.now() >= drop_at) {
    telemetry::log(Level::error,
                   concat("backend ", pool_.name(), ": ", name_.host, " has had no address for ",
                          kLongestNonexistence.count(), " s; dropping ", list_of(addresses_)));
    addresses_.clear();
  }
  if (addresses_.empty()) publish();
  loop_.arm_at(next_lookup_,
               std::min(loop_.now() + back_off_, addresses_.empty() ? Instant::max() : drop_at));
}

// It is enough that the source of the addresses reports the name as nonexistent, since another search domain
// may fail for ever. Any other kind of failure restarts the 30 s.
Instant DnsWatcher::time_to_drop(const dns::NameAnswer& failure) {
  const auto is_their_source = [this](const std::string& source) {
    return balance::stable_hash(source) == dns_state_.source_hash;
  };
  if (!failure.not_found_in_all && std::ranges::none_of(failure.not_found_in, is_their_source)) {
    save_dns_state({dns_state_.source_hash});
    return Instant::max();
  }
  if (dns_state_.not_found_since == Instant()) save_dns_state({dns_state_.source_hash, loop_.now()});
  return dns_state_.not_found_since + kLongestNonexistence;
}

void DnsWatcher::save_dns_state(const balance::DnsState& state) {
  if (std::exchange(dns_state_, state) != state) pool_.shared().set_dns_state(name_, state, loop_.now());
}

void DnsWatcher::publish() {
  has_outcome_ = true;
  const std::vector<os::SocketAddress> before = std::exchange(left_out_, unroutable_among(addresses_));
  if (!left_out_.empty() && left_out_ != before) {
    telemetry::log(Level::info, concat("backend ", pool_.name(), ": leaving out addresses of ", name_.host,
                                       " to which there is no route: ", list_of(left_out_)));
  }
  std::vector<os::SocketAddress> usable = addresses_;
  for (const os::SocketAddress& address : left_out_) std::erase(usable, address);
  pool_.shared().set_addresses(name_, usable, loop_.now());
  published_();
}

}  // namespace proxyd::backend
