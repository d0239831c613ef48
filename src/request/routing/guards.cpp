#include "request/routing/guards.h"

#include <algorithm>

#include "core/base/text.h"
#include "protocol/http/path_variants.h"

namespace proxyd::routing {
namespace {

using request::Request;

bool refuses_all(const RouteEntry& route) { return route.traits.fixed_status / 100 == 4; }
bool can_refuse(const RouteEntry& route) {
  return route.traits.address_rules != nullptr || refuses_all(route);
}

bool refuses(const RouteEntry& route, const Request& request) {
  return refuses_all(route) || !route.traits.admits(request.client.address);
}

bool names_a_path(const Match& match) { return !match.path.empty() || match.path_exact || match.path_regex; }

bool have_same_destination(const RouteTraits& a, const RouteTraits& b) {
  return a.destination == b.destination && !a.rewrites_target && !b.rewrites_target;
}

std::string_view path_text_of(const Match& match) {
  if (match.path_regex) return match.path_regex->text();
  return match.path_exact ? *match.path_exact : match.path;
}

// True if a server could read the path as one that this route would not match. Prefixes and exact paths are
// safe, but a regex may not be: \.css$ matches /admin;.css. A regex that contains a semicolon is assumed to
// allow for path parameters.
bool is_spelling_sensitive(const RouteEntry* matched) {
  return matched != nullptr && matched->match.path_regex && matched->traits.reaches_application &&
         matched->match.path_regex->text().find(';') == std::string_view::npos;
}

bool is_folded(std::string_view path) {
  return std::ranges::none_of(path, [](unsigned char c) { return (c >= 'A' && c <= 'Z') || c >= 0x80; });
}

bool has_lowercase(std::string_view method) {
  return std::ranges::any_of(method, [](char c) { return c >= 'a' && c <= 'z'; });
}

std::string_view without_final_slash(std::string_view path) {
  return path.substr(0, path.size() - (path.ends_with('/') ? 1 : 0));
}

bool matches_path(const RouteEntry& route, const Request& request, std::string_view path) {
  config::Captures unused;
  return route.matchers.matches_apart_from_host(request, path, unused);
}

const RouteEntry* route_for(const Router& router, const Request& request, std::string_view path) {
  config::Captures unused;
  return router.find(request, path, unused);
}

}  // namespace

Guards::Guards(std::span<const RouteEntry> routes, const Router& router) : routes_(routes), router_(router) {
  for (const RouteEntry& route : routes) {
    if (!can_refuse(route)) continue;
    const Match& match = route.match;
    if (first_ == nullptr) first_ = &route;
    index_.add(route);
    scopes_.resize(routes.size());
    scopes_[&route - routes.data()] = scope_of(match);
    if (match.path_exact || match.path_regex || !is_folded(match.path)) has_only_plain_prefixes_ = false;
  }
}

Guards::Scope Guards::scope_of(const Match& guard) {
  const std::string_view text =
      guard.path_regex ? path_text_of(guard) : without_final_slash(path_text_of(guard));
  std::string buffer(text.size(), 0);
  // A regex keeps its capitals, because \S and \s differ.
  if (guard.path_regex)
    return {.pattern = config::CaselessPattern(http::fold_into_ascii(text, buffer.data()))};
  const std::string_view path = http::fold_case(text, buffer.data());
  if (http::is_ascii(path)) return {.path = std::string(path)};
  return {.pattern = config::CaselessPattern::starting_with(path, guard.path_exact ? "$" : "(/|$)")};
}

const RouteEntry* Guards::check_spellings(const Request& request, const RouteEntry* matched) const {
  if (matched != nullptr && matched <= first_ && !is_spelling_sensitive(matched)) return nullptr;
  if (matched != nullptr && names_a_path(matched->match) && refuses(*matched, request)) return nullptr;
  const std::string_view path = request.target.path;
  char* const buffer =
      is_folded(path) ? nullptr : request.arena().allocate(http::PathVariants::longest(request.target));
  const auto check_path = [&](std::string_view spelling) {
    return check(request, matched,
                 {spelling, buffer != nullptr ? http::fold_case(spelling, buffer) : spelling});
  };
  const bool is_checked =
      buffer == nullptr && has_only_plain_prefixes_ && !has_lowercase(request.head.method);
  if (const RouteEntry* guard = is_checked ? nullptr : check_path(path)) return guard;
  http::PathVariants spellings(request.target, request.arena());
  while (const std::optional<std::string_view> spelling = spellings.next()) {
    if (const RouteEntry* guard = *spelling == path ? nullptr : check_path(*spelling)) return guard;
  }
  return nullptr;
}

// A spelling is checked by the guards before the matched route, or up to the route that the spelling itself
// would reach, if that is later. The first guard that matches decides: once as a server that ignores case
// would read the path, and once as any other would. A guard that admits the client ends the search only if it
// leads to the same place as the matched route.
const RouteEntry* Guards::check(const Request& request, const RouteEntry* matched,
                                const Spelling& spelling) const {
  const bool is_as_sent = spelling.path == request.target.path;
  const RouteEntry* end = matched;
  if (!is_as_sent && is_spelling_sensitive(matched)) {
    const RouteEntry* reached = route_for(router_, request, spelling.path);
    end = reached != nullptr ? std::max(end, reached + 1) : nullptr;
  }
  const auto find_among = [&](const auto& is_match) -> const RouteEntry* {
    const RouteEntry* first = index_.find_first(request.host, end, [&](const RouteEntry& guard) {
      return is_match(guard) &&
             (refuses(guard, request) ||
              (matched != nullptr && have_same_destination(guard.traits, matched->traits)));
    });
    return first != nullptr && refuses(*first, request) ? first : nullptr;
  };
  const RouteEntry* found =
      find_among([&](const RouteEntry& guard) { return matches_folded(guard, request, spelling.folded); });
  if (found == nullptr && !is_as_sent)
    found = find_among([&](const RouteEntry& guard) { return matches_path(guard, request, spelling.path); });
  if (found == nullptr) found = check_normalized(request, matched, spelling.path, spelling.folded);
  if (found == nullptr && spelling.path.ends_with('/'))
    found = check_normalized(request, matched, spelling.path, without_final_slash(spelling.folded));
  return found;
}

// A regex route may match /ADMIN or /admin/ while a later guard matches /admin, so check the normalized path
// too. If that guard also matches the original spelling, as a final catch-all does, the regex route is a
// deliberate exception to it.
const RouteEntry* Guards::check_normalized(const Request& request, const RouteEntry* matched,
                                           std::string_view path, std::string_view normalized) const {
  if (!is_spelling_sensitive(matched) || normalized == path || normalized.empty()) return nullptr;
  const RouteEntry* reached = route_for(router_, request, normalized);
  if (reached == nullptr || reached <= matched || !refuses(*reached, request)) return nullptr;
  return matches_path(*reached, request, path) ? nullptr : reached;
}

const RouteEntry* Guards::find_refusal_under(std::string_view prefix, const Request& request) const {
  if (first_ == nullptr) return nullptr;
  const std::string_view path = request.target.path;
  const std::string_view folded = http::fold_case(path, request.arena().allocate(path.size()));
  const RouteEntry* first = index_.find_first(request.host, nullptr, [&](const RouteEntry& guard) {
    return !guard.traits.has_reserved_routes &&
           path_text_of(guard.match).find(prefix) != std::string_view::npos &&
           matches_folded(guard, request, folded);
  });
  return first != nullptr && refuses(*first, request) ? first : nullptr;
}

std::vector<std::string_view> Guards::refused_indexes(const Request& request, const RouteEntry& matched,
                                                      const std::vector<std::string>& index_files) const {
  std::vector<std::string_view> refused;
  const std::string_view folder = request.target.path;
  const bool has_slash = folder.ends_with('/');
  // A folder without its slash gets a redirect rather than an index, unless the route has an exact path.
  if (first_ == nullptr || &matched <= first_ || (!has_slash && !matched.match.path_exact)) return refused;
  for (const std::string& index : index_files) {
    const RouteEntry* reached = route_for(router_, request, concat(folder, has_slash ? "" : "/", index));
    if (reached == nullptr || reached >= &matched) continue;
    const RouteTraits& traits = reached->traits;
    if (!traits.admits(request.client.address) || (refuses_all(*reached) && traits.fixed_status != 404))
      refused.push_back(index);
  }
  return refused;
}

// Applies the guard's matchers as a server that ignores letter case and a trailing slash would.
bool Guards::matches_folded(const RouteEntry& guard, const Request& request, std::string_view folded) const {
  const Match& match = guard.match;
  const auto is_asked = [&](const std::string& method) {
    return equals_ignoring_case(method, request.head.method);
  };
  if (!match.listener.empty() && match.listener != request.connection.listener->name) return false;
  if (match.scheme && name_of(*match.scheme) != request.client.scheme) return false;
  if (!match.methods.empty() && std::ranges::none_of(match.methods, is_asked)) return false;
  const Scope& scope = scopes_[&guard - routes_.data()];
  const std::string_view trimmed = without_final_slash(folded);
  if (!scope.pattern) return match.path_exact ? trimmed == scope.path : is_under(folded, scope.path);
  return scope.pattern->is_found_in(folded) ||
         (!trimmed.empty() && trimmed.size() < folded.size() && scope.pattern->is_found_in(trimmed));
}

}  // namespace proxyd::routing
