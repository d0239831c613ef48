#include "handlers/jobs/front/key_scope.h"

#include <algorithm>
#include <array>
#include <map>

#include "handlers/jobs/content.h"
#include "handlers/jobs/field_names.h"
#include "handlers/jobs/record.h"

namespace proxyd::jobs {
namespace {

using http::FieldId;

constexpr CharSet kAlphanumerics = CharSet::alphanumerics_and("");
constexpr std::array<std::string_view, 7> kCredentialWords{"key",     "token", "auth",  "secret",
                                                           "session", "user",  "tenant"};

// Credentials by canonical field name. Values with the same name keep their order, since a server may read
// only the first or the last.
using Credentials = std::multimap<std::string, std::string_view>;

// Maps to one spelling all the names that a CGI-style server treats as the same.
std::string canonical(std::string_view name) {
  std::string text = lowercase(name);
  std::ranges::replace_if(
      text, [](char c) { return !kAlphanumerics.contains(c); }, '-');
  return text;
}

// These names contain a credential word, but describe the client's software or a single request. A retry that
// differs in them is still the same job.
bool is_known_non_credential(std::string_view name) {
  return name.ends_with("user-agent") || name == "sec-fetch-user" || name == "sec-websocket-key";
}

bool is_credential(std::string_view name) {
  const auto is_in_name = [name](std::string_view word) { return name.find(word) != std::string_view::npos; };
  return std::ranges::any_of(kCredentialWords, is_in_name) && !is_known_non_credential(name);
}

// A retry is assumed to repeat the client's credentials, but not its other fields.
bool may_differ_in_a_retry(const request::Template::Part& part) {
  return part.differs_on_resend() && !is_credential(canonical(part.text));
}

bool is_idempotency_field(const config::JobQueue& queue, std::string_view name) {
  return http::names_look_alike(name, kKeyField) ||
         (queue.idempotency_header && http::names_look_alike(name, *queue.idempotency_header));
}

Credentials other_credentials(const config::JobQueue& queue, const ClientIdentity& identity) {
  Credentials found;
  const auto consider = [&](std::string_view sent_name, std::string_view value) {
    std::string name = canonical(sent_name);
    if (is_credential(name) && !is_idempotency_field(queue, name)) found.emplace(std::move(name), value);
  };
  for (const http::Field& field : identity.sent) {
    if (field.id != FieldId::authorization) consider(field.name, field.value);
  }
  // A field that the route sets may identify the client, as when each tenant's host has its own route.
  for (const headers::HeaderValue& rule : identity.set_by_route) {
    if (std::ranges::any_of(rule.value.parts, may_differ_in_a_retry)) continue;
    const std::string_view value = identity.delivered.fields.joined(rule.name);
    if (!value.empty()) consider(rule.name, value);
  }
  return found;
}

Credentials listed_credentials(const std::vector<std::string>& names, const http::Fields& fields,
                               std::string_view host) {
  const auto is_listed = [&names](std::string_view name) {
    return std::ranges::any_of(
        names, [name](const std::string& each) { return http::names_look_alike(each, name); });
  };
  Credentials found;
  if (is_listed("host")) found.emplace("host", host);
  for (const http::Field& field : fields) {
    if (field.id != FieldId::host && is_listed(field.name)) found.emplace(canonical(field.name), field.value);
  }
  return found;
}

void write(RecordWriter& record, const Credentials& credentials) {
  record.number(credentials.size());
  for (const auto& [name, value] : credentials) record.text(name).text(value);
}

// Scripts send these values before they have a token. The cookie then identifies the user.
bool is_blank_authorization(std::string_view value) {
  const std::string login = lowercase(value);
  return login.empty() || login == "bearer" || login == "bearer null" || login == "bearer undefined";
}

std::string key_by_login(std::string_view key, const http::Fields& fields) {
  const bool is_authorized = std::ranges::any_of(fields, [](const http::Field& field) {
    return field.id == FieldId::authorization && !is_blank_authorization(field.value);
  });
  RecordWriter record;
  record.text(key).text(is_authorized ? "authorization" : "cookie");
  for (const http::Field& field : fields) {
    if (field.id == (is_authorized ? FieldId::authorization : FieldId::cookie)) record.text(field.value);
  }
  return digest(record.finish());
}

}  // namespace

// The second item of each record names its kind, so that records of different kinds never collide.
std::string scoped_key(std::string_view key, const config::JobQueue& queue, const ClientIdentity& identity) {
  RecordWriter record;
  if (const auto& names = queue.idempotency_scope) {
    // Both the sent and the delivered fields are hashed, since the route may remove or set a listed field.
    record.text(key).text("listed");
    write(record, listed_credentials(*names, identity.sent, identity.host));
    write(record, listed_credentials(*names, identity.delivered.fields, identity.delivered.authority));
    return digest(record.finish());
  }
  std::string by_login = key_by_login(key, identity.sent);
  const Credentials others = other_credentials(queue, identity);
  if (others.empty() && identity.certificate.empty()) return by_login;
  write(record.text(by_login).text("credentials").text(identity.certificate), others);
  return digest(record.finish());
}

}  // namespace proxyd::jobs
