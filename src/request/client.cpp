#include "request/client.h"

#include <algorithm>
#include <array>

#include "core/base/encoding.h"
#include "core/os/random.h"
#include "protocol/http/target.h"

namespace proxyd::request {
namespace {

using http::Field;
using http::FieldId;

constexpr size_t kMaxTrustedHops = 32;
constexpr size_t kLongestRequestId = 128;
constexpr CharSet kRequestIdChars = CharSet::alphanumerics_and("-_.:;=+/@");

std::string_view text_of(const os::IpAddress& address, Arena& arena) {
  os::IpAddress::Text text;
  return arena.copy(address.format(text));
}

std::string_view new_request_id(Arena& arena) {
  std::array<uint8_t, 16> bits;
  os::fill_random(bits);
  char* const text = arena.allocate(bits.size() * 2);
  write_hex(bits, text);
  return {text, bits.size() * 2};
}

// Some balancers add the port to an address in X-Forwarded-For.
std::optional<os::IpAddress> parse_hop(std::string_view hop) {
  if (hop.starts_with('[')) return os::IpAddress::parse(hop.substr(1, hop.find(']') - 1));
  if (std::ranges::count(hop, ':') == 1) hop = hop.substr(0, hop.find(':'));
  return os::IpAddress::parse(hop);
}

std::string_view take_last_member(std::string_view& list) {
  const size_t comma = list.rfind(',');
  const std::string_view member = trim(list.substr(comma + 1));
  list = list.substr(0, comma == std::string_view::npos ? 0 : comma);
  return member;
}

// Walks from the right, and stops at the first hop that is untrusted or unreadable.
void walk_hops(const http::Fields& fields, std::string_view name, const os::AddressSet& trusted,
               Client& client) {
  size_t hops = 0;
  for (const Field* field = fields.end(); field != fields.begin();) {
    if (!equals_ignoring_case((--field)->name, name)) continue;
    for (std::string_view list = field->value; !list.empty();) {
      const std::string_view member = take_last_member(list);
      if (member.empty()) continue;
      const std::optional<os::IpAddress> hop = parse_hop(member);
      if (!hop || hop->is_unix() || ++hops > kMaxTrustedHops) return;
      client.address = *hop;
      client.is_proxy_itself = false;
      client.address_text = text_of(*hop, fields.arena());
      client.forwarded_for = fields.arena().join({client.address_text, ", ", client.forwarded_for});
      if (!trusted.contains(*hop)) return;
    }
  }
}

// The value of the last such field, since a balancer may add its own after the client's. The result is empty
// unless `trusted_fields` lists the field.
std::string_view trusted_value(const http::Fields& fields, FieldId id, const config::Clients& clients) {
  const Field* first = fields.find(id);
  if (first == nullptr || !is_trusted_field(first->name, clients)) return {};
  const Field* last = fields.end() - 1;
  while (last->id != id) --last;
  return last->value;
}

void apply_trusted_fields(const http::Fields& fields, const config::Clients& clients, Client& client) {
  if (clients.real_ip_header) {
    walk_hops(fields, *clients.real_ip_header, clients.trusted_proxies, client);
  } else if (is_trusted_field("X-Forwarded-For", clients)) {
    walk_hops(fields, "X-Forwarded-For", clients.trusted_proxies, client);
  }
  // In a list, the first scheme is the client's and the others are those between proxies.
  std::string_view schemes = trusted_value(fields, FieldId::x_forwarded_proto, clients);
  const std::string_view scheme = http::take_member(schemes);
  if (equals_ignoring_case(scheme, "https") || equals_ignoring_case(scheme, "wss")) client.scheme = "https";
  if (equals_ignoring_case(scheme, "http") || equals_ignoring_case(scheme, "ws")) client.scheme = "http";
  std::string_view hosts = trusted_value(fields, FieldId::x_forwarded_host, clients);
  const std::string_view host = take_last_member(hosts);
  if (http::is_valid_authority(host)) client.authority = host;
  std::string_view ids = trusted_value(fields, FieldId::x_request_id, clients);
  const std::string_view id = take_last_member(ids);
  if (id.size() <= kLongestRequestId && kRequestIdChars.contains_all(id)) client.request_id = id;
}

}  // namespace

Client identify_client(const http::RequestHead& head, const os::IpAddress& peer, bool is_tls,
                       const config::Clients& clients) {
  Arena& arena = head.fields.arena();
  const std::string_view peer_text = text_of(peer, arena);
  Client client{.address = peer,
                .address_text = peer_text,
                .forwarded_for = peer_text,
                .scheme = is_tls ? "https" : "http",
                .authority = head.authority,
                .peer_is_trusted = clients.trusted_proxies.contains(peer)};
  if (client.peer_is_trusted) {
    client.is_proxy_itself = true;
    apply_trusted_fields(head.fields, clients, client);
  } else if (head.fields.find(FieldId::x_forwarded_for) != nullptr ||
             head.fields.find(FieldId::x_forwarded_proto) != nullptr) {
    client.peer_seems_a_proxy = peer.is_private() || peer.is_loopback();
  }
  if (client.request_id.empty()) client.request_id = new_request_id(arena);
  return client;
}

bool is_trusted_field(std::string_view name, const config::Clients& clients) {
  return std::ranges::any_of(clients.trusted_fields, [name](const std::string& listed) {
    return equals_ignoring_case(listed, name);
  });
}

}  // namespace proxyd::request
