#include "request/routing/variables.h"

#include <algorithm>

#include "core/base/encoding.h"

namespace proxyd::routing {
namespace {

using config::Variable;

constexpr CharSet kPathChars = CharSet::alphanumerics_and("-._~/:@!$&'()*+,;=");
// After a question mark, the others would change the query's structure.
constexpr CharSet kQueryValueChars = CharSet::alphanumerics_and("-._~/:@!$'()*,");
constexpr CharSet kPrintable = CharSet::alphanumerics_and(" !\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~");

std::string_view number(uint64_t value, Arena& arena) { return arena.copy(Digits(value).view()); }

// Seconds, to the millisecond.
std::string_view timestamp(WallTime now, Arena& arena) {
  const int64_t milliseconds = now.time_since_epoch() / std::chrono::milliseconds(1);
  return arena.join(
      {Digits(milliseconds / 1000).view(), ".", Digits(1000 + milliseconds % 1000).view().substr(1)});
}

// Some fields have been taken out of the list by parsing.
std::string_view field_value(std::string_view name, const http::RequestHead& request) {
  switch (http::identify(name)) {
    case http::FieldId::host: return request.authority;
    case http::FieldId::content_length:
      return request.framing.content_length ? number(*request.framing.content_length, request.fields.arena())
                                            : "";
    default: return request.fields.joined(name);
  }
}

std::string_view value_of(const config::Template::Part& part, const Facts& facts, const CharSet& kept) {
  Arena& arena = facts.request.fields.arena();
  std::string_view target = facts.request.target;
  switch (part.variable) {
    case Variable::host: return facts.host;
    case Variable::scheme: return facts.scheme;
    case Variable::remote_addr: return facts.client;
    case Variable::request_uri: return target;
    case Variable::uri: return percent_encode(facts.path, kept, arena);
    case Variable::args: take_until(target, '?'); return target;
    case Variable::request_method: return facts.request.method;
    case Variable::server_port: return facts.server_port != 0 ? number(facts.server_port, arena) : "";
    case Variable::msec: return timestamp(facts.now, arena);
    case Variable::request_id: return facts.request_id;
    case Variable::ssl_client_s_dn: return percent_encode(facts.client_subject, kPrintable, arena);
    case Variable::field: return field_value(part.text, facts.request);
    case Variable::capture: return percent_encode(facts.captures[part.capture - 1], kept, arena);
    default: return part.text;
  }
}

// It could hold what means something in a URL. Host is known to be a host.
bool is_free_text(const config::Template::Part& part) {
  return part.variable == Variable::request_id || part.variable == Variable::ssl_client_s_dn ||
         (part.variable == Variable::field && part.text != "host");
}

}  // namespace

std::string_view expand(const config::Template& text, const Facts& facts, Use use) {
  std::string_view whole;
  bool in_query = false;
  for (const config::Template::Part& part : text.parts) {
    const CharSet& kept = in_query ? kQueryValueChars : kPathChars;
    std::string_view value = value_of(part, facts, kept);
    if (use == Use::url && is_free_text(part))
      value = percent_encode(value, kept, facts.request.fields.arena());
    whole = whole.empty() ? value : facts.request.fields.arena().join({whole, value});
    in_query = in_query || value.find('?') != std::string_view::npos;
  }
  return trim(whole);
}

}  // namespace proxyd::routing
