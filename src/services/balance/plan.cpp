#include "services/balance/plan.h"

#include <algorithm>

#include "services/balance/publish.h"

namespace proxyd::balance {
namespace {

using Line = Plan::Line;

auto comes_from(std::string_view source) {
  return [source](const Line& line) { return line.source.view() == source; };
}

Line first_line_of(const config::Address& entry, const ShortText& source) {
  Line line{.source = source, .kind = Line::Kind::address};
  if (entry.is_unix()) {
    const Result<os::SocketAddress> address = os::SocketAddress::from_path(entry.path);
    if (address) line.address = *address;
    if (!address) line.kind = Line::Kind::unresolved;
  } else if (const std::optional<os::IpAddress> ip = os::IpAddress::parse(entry.host)) {
    line.address = os::SocketAddress(*ip, entry.port);
  } else {
    line.kind = Line::Kind::unanswered;
  }
  return line;
}

// What the lines of one name differ in.
struct Place {
  Line::Kind kind;
  os::SocketAddress address;
  bool operator==(const Place&) const = default;
};

// Among more than two addresses, only those of loopback are known to belong together. IPv4 comes first,
// unless it is outranked: the server of the first address lives on, with its requests and its drain.
std::vector<Place> twins_among(std::span<const os::SocketAddress> addresses, const Plan::Ranking& outranks) {
  const auto find = [addresses](int family, std::string_view loopback) {
    return std::ranges::find_if(addresses, [&, ip = os::IpAddress::parse(loopback)](const auto& address) {
      return address.family() == family && (addresses.size() == 2 || address.ip() == ip);
    });
  };
  const auto ipv4 = find(AF_INET, "127.0.0.1");
  const auto ipv6 = find(AF_INET6, "::1");
  if (ipv4 == addresses.end() || ipv6 == addresses.end()) return {};
  if (outranks(*ipv6, *ipv4)) return {{Line::Kind::address, *ipv6}, {Line::Kind::twin, *ipv4}};
  return {{Line::Kind::address, *ipv4}, {Line::Kind::twin, *ipv6}};
}

std::vector<Place> places_of(std::span<const os::SocketAddress> addresses, size_t most_servers,
                             const Plan::Ranking& outranks) {
  const std::vector<Place> twins = twins_among(addresses, outranks);
  std::vector<Place> places = twins;
  size_t servers = twins.size() / 2;
  for (const os::SocketAddress& address : addresses) {
    const bool is_placed = std::ranges::find(twins, address, &Place::address) != twins.end();
    if (!is_placed && ++servers <= most_servers) places.push_back({Line::Kind::address, address});
  }
  return places;
}

Settings settings_of(uint64_t generation, const config::Backend& backend) {
  return {.generation = generation,
          .configured = true,
          .checks_health = backend.health.has_value(),
          .balance = backend.balance,
          .order = backend.queue.order,
          .slots = backend.slots,
          .queue_size = std::min(backend.queue.size, config::kLongestQueue),
          .queue_timeout = backend.queue.timeout,
          .eject = backend.eject};
}

}  // namespace

std::optional<os::SocketAddress> Plan::twin_of(const os::SocketAddress& address) const {
  for (uint32_t index = 1; index < size(); ++index) {
    const Line& line = (*this)[index];
    if (line.kind == Line::Kind::twin && (*this)[index - 1].address == address) return line.address;
  }
  return std::nullopt;
}

bool Plan::awaits_primary() const {
  for (uint32_t index = 0; index < size(); ++index) {
    const Line& line = (*this)[index];
    if (line.kind == Line::Kind::unanswered && !line.backup) return true;
  }
  return false;
}

bool Plan::has_addresses(std::string_view source, std::span<const os::SocketAddress> addresses) const {
  std::vector<Place> known;
  for (uint32_t index = 0; index < size(); ++index) {
    const Line& line = (*this)[index];
    if (line.source.view() != source) continue;
    if (line.kind == Line::Kind::unanswered) return false;
    if (line.kind != Line::Kind::unresolved) known.push_back({line.kind, line.address});
  }
  // Twins keep the order that they have.
  const auto is_first = [&known](const os::SocketAddress& address, const os::SocketAddress& /*other*/) {
    return std::ranges::count(known, Place{Line::Kind::address, address}) > 0;
  };
  return std::ranges::is_permutation(known, places_of(addresses, addresses.size(), is_first));
}

void Plan::configure(uint64_t generation, const config::Backend& backend) {
  const std::vector<Line> before = lines();
  std::vector<Line> after;
  for (const config::Server& entry : backend.servers) {
    const ShortText source(entry.address.to_string());
    if (std::ranges::any_of(after, comes_from(source.view()))) continue;
    const size_t first = after.size();
    std::ranges::copy_if(before, std::back_inserter(after), comes_from(source.view()));
    if (after.size() == first) after.push_back(first_line_of(entry.address, source));
    for (Line& line : std::span(after).subspan(first)) {
      line.weight = std::max(entry.weight, 1U);
      line.backup = entry.backup;
      line.tls = entry.address.tls;
    }
  }
  adopt(settings_of(generation, backend), after);
}

void Plan::set_addresses(std::string_view source, std::span<const os::SocketAddress> addresses,
                         const Ranking& outranks) {
  std::vector<Line> all = lines();
  const auto first = std::ranges::find_if(all, comes_from(source));
  if (first == all.end()) return;
  Line line = *first;
  auto next = all.erase(first, std::find_if_not(first, all.end(), comes_from(source)));
  // A long answer must not crowd out the other entries.
  const size_t others = all.size() - std::ranges::count(all, Line::Kind::twin, &Line::kind);
  const size_t room = kMostServers - std::min(others, kMostServers - 1);
  line.kind = Line::Kind::unresolved;
  if (addresses.empty()) all.insert(next, line);
  for (const Place& place : places_of(addresses, room, outranks)) {
    line.kind = place.kind;
    line.address = place.address;
    next = all.insert(next, line) + 1;
  }
  adopt(settings(), all);
}

bool Plan::set_drained(std::string_view source, bool drained) {
  std::vector<Line> all = lines();
  if (std::ranges::none_of(all, comes_from(source))) return false;
  for (Line& line : all) {
    if (line.source.view() == source) line.drained = drained;
  }
  adopt(settings(), all);
  return true;
}

std::vector<Line> Plan::lines() const {
  std::vector<Line> all;
  all.reserve(size());
  for (uint32_t index = 0; index < size(); ++index) all.push_back((*this)[index]);
  return all;
}

void Plan::adopt(const Settings& settings, std::span<const Line> lines) {
  const uint32_t spare = 1 - current_;
  settings_[spare] = settings;
  sizes_[spare] = static_cast<uint32_t>(std::min(lines.size(), kMostLines));
  for (uint32_t index = 0; index < sizes_[spare]; ++index) lines_[index][spare] = lines[index];
  publish(current_, spare);
}

}  // namespace proxyd::balance
