#include "handlers/backend/backend_notes.h"

#include "config/quantity.h"
#include "core/base/text.h"
#include "handlers/backend/key_hash.h"
#include "request/key_text.h"

namespace proxyd::backend {
namespace {

std::string servers_text(const config::Backend& backend) {
  std::string text;
  for (const config::Server& server : backend.servers) {
    text += concat(text.empty() ? "" : ", ", server.address.to_string_with_scheme(),
                   server.weight != 1 ? concat(" (weight ", server.weight, ')') : "",
                   server.backup ? " (backup)" : "");
  }
  return text;
}

std::string balance_text(const config::Balancing& balancing, const request::Request& request) {
  switch (balancing.method) {
    case config::Balance::least_busy: return "least_busy";
    case config::Balance::round_robin: return "round_robin";
    case config::Balance::ip_hash: return "ip_hash";
    case config::Balance::hash: break;
  }
  const bool is_empty = hash_of_key(balancing.hash_key, request) == 0;
  return concat("hash of ", request::key_text(*balancing.hash_key),
                is_empty ? "; the key is empty, so the least busy server is used" : "");
}

std::string retry_on_text(const config::Backend& backend) {
  std::string text;
  for (const auto& [first, last] : backend.retry_on)
    text += concat(text.empty() ? "" : ", ", first == last ? concat(first) : concat(first / 100, "xx"));
  return text;
}

std::string slots_text(const config::Backend& backend) {
  const config::Slots& slots = backend.slots;
  if (!slots.is_on()) return "off";
  return concat(slots.is_auto ? concat("auto, from ", slots.min, " to ") : "", slots.max,
                " for each server, with a queue of ", backend.queue.size);
}

std::string fair_by_text(const config::FairBy& fair_by, const request::Request& request) {
  if (!fair_by.is_on) return "off";
  const bool is_empty = hash_of_key(fair_by.key, request) == 0;
  return concat(request::key_text(*fair_by.key),
                is_empty ? "; the key is empty, so the address is counted" : "");
}

}  // namespace

void note_backend(const config::Backend& backend, Duration response_timeout, const request::Request& request,
                  request::Explanation& explanation) {
  explanation.note("servers", servers_text(backend));
  if (backend.protocol != config::Protocol::http1)
    explanation.note("protocol", std::string(config::kProtocolNames[static_cast<size_t>(backend.protocol)]));
  explanation.note("balance", balance_text(backend.balance, request));
  explanation.note("slots", slots_text(backend));
  if (const config::FairBy& fair_by = backend.queue.fair_by; !fair_by.is_on || fair_by.key)
    explanation.note("fair_by", fair_by_text(fair_by, request));
  explanation.note("response_timeout",
                   response_timeout == kForever ? "off" : config::format_duration(response_timeout));
  if (!backend.retry_on.empty()) explanation.note("retry_on", retry_on_text(backend));
}

}  // namespace proxyd::backend
