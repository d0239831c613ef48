#include "handlers/forwarding/forwarding_fields.h"

#include <array>

namespace proxyd::forwarding {
namespace {

using http::Field;
using http::FieldId;

constexpr std::array<std::string_view, 3> kViaByVersion{"1.0 proxyd", "1.1 proxyd", "2 proxyd"};
constexpr int kMostHops = 10;
constexpr size_t kOwnFields = 6;

// proxyd does not interpret or generate these fields. It only forwards or drops them.
bool is_pass_through(FieldId id) {
  return id == FieldId::forwarded || id == FieldId::x_forwarded_other || id == FieldId::client_ip ||
         id == FieldId::remote_user;
}

bool should_forward(const Field& field, const request::Client& client, const config::Clients& clients) {
  if (!http::is_forwarding_field(field.id) || field.id == FieldId::via) return true;
  return is_pass_through(field.id) && client.peer_is_trusted &&
         request::is_trusted_field(field.name, clients);
}

// An application may read `real_ip_header` itself, so it gets only the address that proxyd believed.
void replace_real_ip_header(std::string_view name, const request::Client& client, http::Fields& fields) {
  const FieldId id = http::identify(name);
  if (id == FieldId::x_forwarded_for || id == FieldId::x_real_ip) return;
  fields.remove_if([name](const Field& field) { return http::names_look_alike(field.name, name); });
  if (client.peer_is_trusted && !client.is_proxy_itself)
    fields.add({fields.arena().copy(name), client.address_text, id});
}

}  // namespace

http::RequestHead& make_forwarded_head(const http::RequestHead& sent, const request::Client& client,
                                       const config::Clients& clients) {
  Arena& arena = sent.fields.arena();
  auto& head = arena.make<http::RequestHead>(arena);
  head.method = sent.method;
  head.target = sent.target;
  head.authority = sent.authority;
  head.framing = sent.framing;
  head.version = sent.version;
  head.accepts_trailers = sent.accepts_trailers;
  http::Fields& fields = head.fields;
  fields.reserve(sent.fields.size() + kOwnFields);
  for (const Field& field : sent.fields) {
    if (should_forward(field, client, clients)) fields.add(field);
  }
  if (clients.real_ip_header) replace_real_ip_header(*clients.real_ip_header, client, fields);
  fields.add({"X-Forwarded-For", client.forwarded_for, FieldId::x_forwarded_for});
  fields.add({"X-Forwarded-Proto", client.scheme, FieldId::x_forwarded_proto});
  if (!client.authority.empty())
    fields.add({"X-Forwarded-Host", client.authority, FieldId::x_forwarded_host});
  fields.add({"X-Real-IP", client.address_text, FieldId::x_real_ip});
  fields.add({"X-Request-Id", client.request_id, FieldId::x_request_id});
  fields.add({"Via", kViaByVersion[static_cast<size_t>(head.version)], FieldId::via});
  return head;
}

bool is_looping(const http::RequestHead& head) {
  if (head.fields.find(FieldId::via) == nullptr) return false;
  int hops = 0;
  for (const Field& field : head.fields) {
    if (field.id != FieldId::via) continue;
    for (std::string_view list = field.value; !list.empty();)
      hops += http::take_member(list).ends_with(" proxyd") ? 1 : 0;
  }
  return hops >= kMostHops;
}

bool decrement_max_forwards(http::RequestHead& head) {
  Field* field = head.fields.find(FieldId::max_forwards);
  if (field == nullptr || (head.method != "OPTIONS" && head.method != "TRACE")) return true;
  const std::optional<uint64_t> left = parse_decimal(field->value);
  if (left > 0U) field->value = head.fields.arena().copy(Digits(*left - 1).view());
  return left != 0U;
}

}  // namespace proxyd::forwarding
