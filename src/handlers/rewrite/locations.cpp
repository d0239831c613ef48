#include "handlers/rewrite/locations.h"

#include <algorithm>

#include "config/wording.h"
#include "core/base/encoding.h"
#include "request/template_schema.h"

namespace proxyd::rewrite {
namespace {

using request::Request;
using request::Template;
using Replacement = LocationRules::Replacement;

constexpr CharSet kPrefixCharacters = CharSet::alphanumerics_and("-._~/:@!$&'()*+,;=");

// An absolute URL, or one that starts with two slashes.
struct AbsoluteUrl {
  std::string_view host;  // with any brackets
  std::string_view port;  // the scheme's, if the URL has none
  std::string_view rest;
};

std::optional<AbsoluteUrl> split_url(std::string_view url) {
  const size_t slashes = url.find("//");
  const std::string_view scheme = url.substr(0, slashes);
  const bool is_https = equals_ignoring_case(scheme, "https:");
  if (slashes == kNowhere || (!scheme.empty() && !is_https && !equals_ignoring_case(scheme, "http:")))
    return std::nullopt;
  url.remove_prefix(slashes + 2);
  const std::string_view authority = url.substr(0, url.find_first_of("/?#"));
  const size_t colon = authority.find(':', authority.rfind(']') + 1);
  const std::string_view usual_port = is_https ? "443" : "80";
  return AbsoluteUrl{authority.substr(0, colon), colon != kNowhere ? authority.substr(colon + 1) : usual_port,
                     url.substr(authority.size())};
}

bool is_loopback_host(std::string_view host) {
  return host == "127.0.0.1" || host == "[::1]" || host == "0.0.0.0" ||
         equals_ignoring_case(host, "localhost");
}

// `address` is HOST:PORT. A server on loopback may call itself by any of the names for that.
bool is_at(const AbsoluteUrl& url, std::string_view address) {
  const size_t colon = address.rfind(':');
  if (colon == kNowhere || address.substr(colon + 1) != url.port) return false;
  const std::string_view host = address.substr(0, colon);
  return equals_ignoring_case(host, url.host) || (is_loopback_host(host) && is_loopback_host(url.host));
}

// A server may share its name with the public site. A redirect to that name on a usual port is then meant for
// the client as it stands, as when it leads from http to https.
bool names_the_server(const AbsoluteUrl& url, const Request& request) {
  if (equals_ignoring_case(url.host, request.host) && (url.port == "80" || url.port == "443")) return false;
  return is_at(url, request.backend.server_name()) || is_at(url, request.backend.server_source);
}

// Text from the backend must not turn a path into //another.host.
std::string_view join_url(std::string_view start, std::string_view rest, Arena& arena) {
  const std::string_view url = arena.join({start, rest});
  return start.starts_with("//") ? url : http::merge_leading_slashes(url, arena);
}

std::string_view at_public_address(const AbsoluteUrl& url, const Request& request, std::string_view prefix) {
  Arena& arena = request.arena();
  if (prefix.ends_with('/')) prefix.remove_suffix(1);
  const request::Client& client = request.client;
  const std::string_view origin =
      client.authority.empty() ? "" : arena.join({client.scheme, "://", client.authority});
  return join_url(arena.join({origin, percent_encode(prefix, kPrefixCharacters, arena),
                              url.rest.starts_with('/') ? "" : "/"}),
                  url.rest, arena);
}

std::optional<std::string_view> replaced(const Replacement& rule, std::string_view url,
                                         const Request& request) {
  Arena& arena = request.arena();
  if (!rule.regex) {
    // The prefix / is for paths, and a URL that starts with two slashes names a host.
    if (!url.starts_with(rule.from) || (url.starts_with("//") && !rule.from.starts_with("//")))
      return std::nullopt;
    return join_url(rule.to.expand(request, Template::Use::url), url.substr(rule.from.size()), arena);
  }
  const request::Groups outer = std::exchange(request.groups, {});
  std::optional<std::string_view> result;
  if (request.groups.capture(*rule.regex, url, request::Variable::Content::safe, arena)) {
    result = rule.to.expand(request, Template::Use::url);
    if (!rule.to.parts.empty() && !rule.to.parts.front().text.starts_with("//"))
      result = http::merge_leading_slashes(*result, arena);
  }
  request.groups = outer;
  return result;
}

std::string_view mended(const LocationRules& rules, std::string_view url, const Request& request,
                        std::string_view prefix) {
  for (const Replacement& rule : rules.replacements) {
    if (const std::optional<std::string_view> result = replaced(rule, url, request)) return *result;
  }
  const std::optional<AbsoluteUrl> parts = split_url(url);
  return parts && names_the_server(*parts, request) ? at_public_address(*parts, request, prefix) : url;
}

// Returns the URL in a value such as `5; url='/next'`, or nothing.
std::string_view url_in_refresh(std::string_view value) {
  const size_t separator = value.find_first_of(";,");
  if (separator == kNowhere) return {};
  std::string_view url = trim(value.substr(separator + 1));
  if (starts_with_ignoring_case(url, "url") && trim(url.substr(3)).starts_with('='))
    url = trim(trim(url.substr(3)).substr(1));
  if (!url.starts_with('\'') && !url.starts_with('"')) return url;
  return url.substr(1, url.find(url.front(), 1) - 1);
}

void read_replacement(config::Binder& binder, const config::Entry& entry, LocationRules& rules) {
  Replacement& rule = rules.replacements.emplace_back(Replacement{.from = entry.key});
  if (entry.key.empty()) binder.mistake(entry.at, "the text to replace is empty");
  if (entry.key.starts_with('~')) {
    rule.regex = request::read_pattern_and_value(binder, entry, rule.to);
  } else {
    request::template_type(config::Stage::response).read(binder, *entry.value, rule.to);
  }
}

}  // namespace

void LocationRules::apply(const Request& request, std::string_view prefix, http::Fields& fields) const {
  if (http::Field* location = fields.find(http::FieldId::location))
    location->value = mended(*this, location->value, request, prefix);
  http::Field* refresh = fields.find(http::FieldId::refresh);
  const std::string_view url = refresh != nullptr ? url_in_refresh(refresh->value) : "";
  if (url.empty()) return;
  const std::string_view value = refresh->value;
  const auto start = static_cast<size_t>(url.data() - value.data());
  refresh->value = request.arena().join(
      {value.substr(0, start), mended(*this, url, request, prefix), value.substr(start + url.size())});
}

config::Type<std::optional<LocationRules>> location_rules() {
  return {{"`auto`, `off`, or a map from the start of a URL to its replacement"},
          [](config::Binder& binder, const config::Node& node, std::optional<LocationRules>& rules) {
            if (is_off(node)) return rules.reset();
            rules.emplace();
            if (is_word(node, "auto")) return;
            if (node.kind == config::Node::Kind::scalar)
              return binder.refuse(node, "is not `auto`, `off` or a map such as {/: /app/}");
            if (!binder.expect_map(node)) return;
            for (const config::Entry& entry : node.entries) read_replacement(binder, entry, *rules);
          }};
}

}  // namespace proxyd::rewrite
