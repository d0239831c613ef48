#include "handlers/cache/request_facts.h"

#include <array>

#include "protocol/http/cache_control.h"

namespace proxyd::cache {
namespace {

using telemetry::CacheReason;

// With these, frameworks answer a GET as another method, or for another URL.
constexpr auto kOverridingFields = std::to_array<std::string_view>(
    {"X-HTTP-Method-Override", "X-HTTP-Method", "X-Method-Override", "X-Original-URL", "X-Rewrite-URL"});

// NTLM and Negotiate log in the connection, and not the request.
bool logs_in_connection(std::string_view credentials) {
  return starts_with_ignoring_case(credentials, "NTLM") || starts_with_ignoring_case(credentials, "Nego") ||
         starts_with_ignoring_case(credentials, "Kerberos");
}

// Returns false if the field rules the cache out.
bool note_field(const http::Field& field, Arena& arena, RequestFacts& facts) {
  const auto is = [&field](std::string_view name) { return equals_ignoring_case(field.name, name); };
  if (field.id == http::FieldId::authorization) return !logs_in_connection(field.value);
  if (field.id != http::FieldId::other) return field.id != http::FieldId::upgrade;
  if (is("Accept")) return !starts_with_ignoring_case(field.value, "text/event-stream");
  if (is("Range")) facts.has_range = true;
  if (is("If-None-Match") || is("If-Modified-Since")) facts.has_conditions = true;
  if (is("Cache-Control")) {
    const http::CacheControl control = http::CacheControl::parse(field.value, arena);
    facts.no_store |= control.no_store;
    facts.only_if_cached |= control.only_if_cached;
  }
  const auto looks_like = [&field](std::string_view name) {
    return http::names_look_alike(field.name, name);
  };
  return !is("If-Match") && !is("If-Unmodified-Since") &&
         !(to_lower(field.name.front()) == 'x' && std::ranges::any_of(kOverridingFields, looks_like));
}

}  // namespace

RequestFacts RequestFacts::of(const request::Request& request, const Options& options) {
  const http::RequestHead& head = *request.upstream_head;
  if (head.method != "GET" && !head.is_head()) return {.bypass = CacheReason::method};
  if (!options.bypass.empty() && options.bypass.holds(request)) return {.bypass = CacheReason::rule};
  if (head.framing.has_body || request.grpc || request.connection.backend_state || request.is_subrequest())
    return {.bypass = CacheReason::request};
  RequestFacts facts;
  for (const http::Field& field : head.fields) {
    if (!note_field(field, request.arena(), facts)) return {.bypass = CacheReason::request};
  }
  return facts;
}

}  // namespace proxyd::cache
