#include "handlers/cors/policy.h"

#include <algorithm>

#include "protocol/http/target.h"

namespace proxyd::cors {
namespace {

constexpr CharSet kSchemeCharacters = CharSet::alphanumerics_and("+-.");
constexpr CharSet kLabelCharacters = CharSet::alphanumerics_and("-._");
constexpr std::string_view kExposeHeaders = "Access-Control-Expose-Headers";

// The expression must match the whole origin, or app.example.com would let in app.example.com.evil.test.
Result<OriginRule> parse_origin_regex(std::string_view text) {
  const Result<config::Pattern> as_written = config::Pattern::compile_marked(text);
  if (!as_written) return as_written.error();
  const Result<config::Pattern> whole = config::Pattern::compile(concat("^(?:", as_written->text(), ")$"));
  if (!whole) return whole.error();
  return OriginRule{.regex = *whole};
}

void add_to_vary(http::Fields& fields, std::string_view name) {
  const std::string_view vary = fields.joined("Vary");
  if (!http::list_has(vary, "*") && !http::list_has(vary, name)) fields.add("Vary", name);
}

void add_unless_empty(http::Fields& fields, std::string_view name, std::string_view value) {
  if (!value.empty()) fields.add(name, value);
}

}  // namespace

Result<OriginRule> OriginRule::parse(std::string_view text) {
  text = trim(text);
  if (text.starts_with('~')) return parse_origin_regex(text);
  if (text == "*" || text == "null") return OriginRule{std::string(text)};
  const std::string origin = lowercase(text.substr(0, text.size() - (text.ends_with('/') ? 1 : 0)));
  const size_t separator = origin.find("://");
  const std::string_view scheme = std::string_view(origin).substr(0, separator);
  if (separator == kNowhere || scheme.empty() || !kSchemeCharacters.contains_all(scheme))
    return Error{"is not an origin, such as https://app.example.com: it needs its scheme"};
  std::string_view host = std::string_view(origin).substr(separator + 3);
  // Browsers leave out the scheme's usual port.
  if ((scheme == "https" && host.ends_with(":443")) || (scheme == "http" && host.ends_with(":80")))
    host = host.substr(0, host.rfind(':'));
  const bool has_wildcard = host.starts_with("*.");
  host.remove_prefix(has_wildcard ? 2 : 0);
  if (!http::is_valid_authority(host) || host.find('*') != kNowhere)
    return Error{
        "is not an origin: it may have a scheme, a host and a port, but no path, and * only as in "
        "https://*.example.com"};
  return has_wildcard ? OriginRule{concat(scheme, "://"), concat('.', host)}
                      : OriginRule{concat(scheme, "://", host)};
}

bool OriginRule::accepts(std::string_view origin) const {
  if (regex) return regex->is_found_in(origin);
  if (end.empty()) return origin == start || accepts_all();
  return origin.size() > start.size() + end.size() && origin.starts_with(start) && origin.ends_with(end) &&
         kLabelCharacters.contains_all(
             origin.substr(start.size(), origin.size() - start.size() - end.size()));
}

bool Policy::accepts(std::string_view origin) const {
  return !origin.empty() &&
         std::ranges::any_of(origins, [origin](const OriginRule& rule) { return rule.accepts(origin); });
}

void Policy::answer_preflight(const http::Fields& request, http::Fields& response) const {
  mark_response(request, response);
  response.remove(kExposeHeaders);
  add_unless_empty(response, "Access-Control-Allow-Methods",
                   methods ? *methods : request.joined("Access-Control-Request-Method"));
  add_unless_empty(response, "Access-Control-Allow-Headers",
                   headers ? *headers : request.joined("Access-Control-Request-Headers"));
  response.add("Access-Control-Max-Age",
               response.arena().copy(Digits(max_age / std::chrono::seconds(1)).view()));
  response.add("Vary", "Access-Control-Request-Method, Access-Control-Request-Headers");
}

// A browser rejects a response with two Access-Control-Allow-Origin fields, so the backend's own must go.
// Vary is sent even without an Origin, or a cache would give that response to a page that needs the fields.
void Policy::mark_response(const http::Fields& request, http::Fields& response) const {
  const bool is_public = std::ranges::any_of(origins, &OriginRule::accepts_all);
  const std::string_view origin = is_public ? "*" : request.joined("Origin");
  const bool is_accepted = accepts(origin);
  response.remove("Access-Control-Allow-Origin");
  response.remove("Access-Control-Allow-Credentials");
  if (!is_accepted || expose) response.remove(kExposeHeaders);
  if (!is_public) add_to_vary(response, "Origin");
  if (!is_accepted) return;
  response.add("Access-Control-Allow-Origin", origin);
  if (credentials) response.add("Access-Control-Allow-Credentials", "true");
  if (expose) add_unless_empty(response, kExposeHeaders, *expose);
}

}  // namespace proxyd::cors
