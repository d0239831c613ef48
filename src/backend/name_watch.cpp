#include "backend/name_watch.h"

#include <algorithm>

#include "base/text.h"
#include "telemetry/log.h"

namespace proxyd::backend {
namespace {

using telemetry::Level;

constexpr Duration kShortestTtl = std::chrono::seconds(1);
constexpr Duration kLongestTtl = std::chrono::hours(1);
constexpr Duration kFirstBackOff = std::chrono::milliseconds(500);
constexpr Duration kLongestBackOff = std::chrono::seconds(5);

// Name servers shuffle their answers, which is no change.
void put_in_order(std::vector<os::SocketAddress>& addresses) {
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

}  // namespace

NameWatch::NameWatch(io::Loop& loop, net::Resolver& resolver, Pool& pool, config::Address name,
                     Callback published)
    : loop_(loop), resolver_(resolver), pool_(pool), name_(std::move(name)), published_(published) {
  const std::string source = name_.to_string();
  for (const balance::ServerInfo& server : pool_.board().servers(loop_.now())) {
    if (server.source == source) addresses_.push_back(server.address);
  }
  put_in_order(addresses_);
  look_up();
}

void NameWatch::look_up() {
  next_lookup_.cancel();
  lookup_ = resolver_.resolve(name_.host, [this](const Result<net::NameAnswer>& answer) {
    answer ? on_answer(*answer) : on_failure(answer.error());
  });
}

void NameWatch::republish() {
  if (has_outcome_) publish();
}

void NameWatch::on_answer(const net::NameAnswer& answer) {
  std::vector<os::SocketAddress> addresses;
  addresses.reserve(answer.addresses.size());
  for (const os::IpAddress& ip : answer.addresses) addresses.emplace_back(ip, name_.port);
  for (const os::SocketAddress& known : addresses_) {
    if (answer.ipv6_unknown && !known.ip().is_v4()) addresses.push_back(known);
  }
  put_in_order(addresses);
  const bool was_failing = std::exchange(back_off_, {}) != Duration();
  if (was_failing || addresses != addresses_) {
    telemetry::log(Level::info,
                   concat("backend ", pool_.name(), ": ", name_.host, " resolves to ", list_of(addresses)));
  }
  addresses_ = std::move(addresses);
  publish();
  loop_.arm(next_lookup_, std::clamp(answer.ttl, kShortestTtl, kLongestTtl));
}

void NameWatch::on_failure(const Error& error) {
  if (back_off_ == Duration()) {
    telemetry::log(addresses_.empty() ? Level::error : Level::warn,
                   concat("backend ", pool_.name(), ": cannot resolve ", name_.host, ": ", error.message,
                          addresses_.empty() ? "; trying again" : "; still using ", list_of(addresses_)));
  }
  back_off_ = std::clamp(back_off_ * 2, kFirstBackOff, kLongestBackOff);
  if (addresses_.empty()) publish();
  loop_.arm(next_lookup_, back_off_);
}

void NameWatch::publish() {
  has_outcome_ = true;
  pool_.board().set_addresses(name_, addresses_, loop_.now());
  published_();
}

}  // namespace proxyd::backend
