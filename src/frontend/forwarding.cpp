#include "frontend/forwarding.h"

#include <algorithm>
#include <array>

#include "core/base/encoding.h"
#include "core/os/random.h"
#include "protocol/http/target.h"

namespace proxyd::frontend {
namespace {

using http::Field;
using http::FieldId;

constexpr size_t kMostTrustedHops = 32;
constexpr std::array<std::string_view, 3> kViaByVersion{"1.0 proxyd", "1.1 proxyd", "2 proxyd"};
constexpr int kMostPasses = 10;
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

// Some balancers add the port.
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
void follow_chain(const http::Fields& fields, const os::AddressSet& trusted, Origin& origin) {
  size_t hops = 0;
  for (const Field* field = fields.end(); field != fields.begin();) {
    if ((--field)->id != FieldId::x_forwarded_for) continue;
    for (std::string_view list = field->value; !list.empty();) {
      const std::string_view member = take_last_member(list);
      if (member.empty()) continue;
      const std::optional<os::IpAddress> hop = parse_hop(member);
      if (!hop || hop->is_unix() || ++hops > kMostTrustedHops) return;
      origin.client = *hop;
      origin.is_proxy_itself = false;
      origin.client_text = text_of(*hop, fields.arena());
      origin.chain = fields.arena().join({origin.client_text, ", ", origin.chain});
      if (!trusted.contains(*hop)) return;
    }
  }
}

bool is_listed(std::string_view name, const config::Clients& clients) {
  return std::ranges::any_of(clients.trusted_fields, [name](const std::string& listed) {
    return equals_ignoring_case(listed, name);
  });
}

// The last line, since a balancer may add its own after the client's. Empty unless it is to be believed.
std::string_view trusted_line(const http::Fields& fields, FieldId id, const config::Clients& clients) {
  const Field* first = fields.find(id);
  if (first == nullptr || !is_listed(first->name, clients)) return {};
  const Field* last = fields.end() - 1;
  while (last->id != id) --last;
  return last->value;
}

void believe_fields(const http::Fields& fields, const config::Clients& clients, Origin& origin) {
  if (is_listed("X-Forwarded-For", clients)) follow_chain(fields, clients.trusted_proxies, origin);
  // In a list, the first scheme is the client's and the others are those between proxies.
  std::string_view schemes = trusted_line(fields, FieldId::x_forwarded_proto, clients);
  const std::string_view scheme = http::take_member(schemes);
  if (equals_ignoring_case(scheme, "https") || equals_ignoring_case(scheme, "wss")) origin.scheme = "https";
  if (equals_ignoring_case(scheme, "http") || equals_ignoring_case(scheme, "ws")) origin.scheme = "http";
  std::string_view hosts = trusted_line(fields, FieldId::x_forwarded_host, clients);
  const std::string_view host = take_last_member(hosts);
  if (http::is_valid_authority(host)) origin.host = host;
  std::string_view ids = trusted_line(fields, FieldId::x_request_id, clients);
  const std::string_view id = take_last_member(ids);
  if (id.size() <= kLongestRequestId && kRequestIdChars.contains_all(id)) origin.request_id = id;
}

// proxyd neither reads nor writes these.
bool is_relayed(FieldId id) {
  return id == FieldId::forwarded || id == FieldId::x_forwarded_other || id == FieldId::client_ip ||
         id == FieldId::remote_user;
}

}  // namespace

Origin trace_origin(const http::RequestHead& request, const os::IpAddress& peer, bool is_tls,
                    const config::Clients& clients) {
  Arena& arena = request.fields.arena();
  const std::string_view peer_text = text_of(peer, arena);
  Origin origin{.client = peer,
                .client_text = peer_text,
                .chain = peer_text,
                .scheme = is_tls ? "https" : "http",
                .host = request.authority,
                .peer_is_trusted = clients.trusted_proxies.contains(peer)};
  if (origin.peer_is_trusted) {
    origin.is_proxy_itself = true;
    believe_fields(request.fields, clients, origin);
  } else if (request.fields.find(FieldId::x_forwarded_for) != nullptr ||
             request.fields.find(FieldId::x_forwarded_proto) != nullptr) {
    origin.peer_seems_a_proxy = peer.is_private() || peer.is_loopback();
  }
  if (origin.request_id.empty()) origin.request_id = new_request_id(arena);
  return origin;
}

void set_forwarding_fields(http::RequestHead& request, const Origin& origin, const config::Clients& clients) {
  http::Fields& fields = request.fields;
  fields.remove_if([&](const Field& field) {
    if (is_relayed(field.id)) return !origin.peer_is_trusted || !is_listed(field.name, clients);
    return http::is_forwarding_field(field.id) && field.id != FieldId::via;
  });
  fields.add({"X-Forwarded-For", origin.chain, FieldId::x_forwarded_for});
  fields.add({"X-Forwarded-Proto", origin.scheme, FieldId::x_forwarded_proto});
  if (!origin.host.empty()) fields.add({"X-Forwarded-Host", origin.host, FieldId::x_forwarded_host});
  fields.add({"X-Real-IP", origin.client_text, FieldId::x_real_ip});
  fields.add({"X-Request-Id", origin.request_id, FieldId::x_request_id});
  fields.add({"Via", kViaByVersion[static_cast<size_t>(request.version)], FieldId::via});
}

bool is_looping(const http::RequestHead& request) {
  if (request.fields.find(FieldId::via) == nullptr) return false;
  int passes = 0;
  for (const Field& field : request.fields) {
    if (field.id != FieldId::via) continue;
    for (std::string_view list = field.value; !list.empty();)
      passes += http::take_member(list).ends_with(" proxyd") ? 1 : 0;
  }
  return passes >= kMostPasses;
}

bool spend_forward(http::RequestHead& request) {
  Field* field = request.fields.find(FieldId::max_forwards);
  if (field == nullptr || (request.method != "OPTIONS" && request.method != "TRACE")) return true;
  const std::optional<uint64_t> left = parse_decimal(field->value);
  if (left > 0U) field->value = request.fields.arena().copy(Digits(*left - 1).view());
  return left != 0U;
}

}  // namespace proxyd::frontend
