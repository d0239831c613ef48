#include "request/routing/guards.h"

#include <algorithm>

#include "core/base/text.h"
#include "protocol/http/path_variants.h"

namespace proxyd::routing {
namespace {

using request::Request;

bool refuses_all(const RouteEntry& route) { return route.traits.fixed_status / 100 == 4; }
bool can_refuse(const RouteEntry& route) {
  return route.traits.address_rules != nullptr || route.traits.auth != nullptr || refuses_all(route);
}

// The matched route will make the check itself if it has the same `auth`.
bool stops(const RouteEntry& guard, const Request& request, const RouteEntry* matched) {
  return Guards::refuses(guard, request) ||
         (!request.auth.has_passed(guard.traits.auth) &&
          (matched == nullptr || matched->traits.auth != guard.traits.auth));
}

bool have_same_destination(const RouteTraits& a, const RouteTraits& b) {
  return a.destination == b.destination && !a.rewrites_target && !b.rewrites_target;
}

// True if a server could read the path as one that this route would not match. Prefixes and exact paths are
// safe, but a regex may not be: \.css$ matches /admin;.css. A regex that contains a semicolon is assumed to
// allow for path parameters.
bool is_spelling_sensitive(const RouteEntry* matched) {
  return matched != nullptr && matched->path.is_regex() &&
         (matched->traits.reaches_application || matched->traits.reroutes) &&
         matched->path.text.find(';') == std::string_view::npos;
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

}  // namespace

Guards::Guards(std::span<const RouteEntry> routes, const Router& router) : routes_(routes), router_(router) {
  for (const RouteEntry& route : routes) {
    if (!can_refuse(route)) continue;
    if (first_ == nullptr) first_ = &route;
    index_.add(route);
    scopes_.resize(routes.size());
    scopes_[&route - routes.data()] = scope_of(route.path);
    if (route.path.is_exact() || route.path.is_regex() || !is_folded(route.path.text))
      has_only_plain_prefixes_ = false;
  }
}

bool Guards::refuses(const RouteEntry& guard, const Request& request) {
  return refuses_all(guard) || !guard.traits.admits(request.client.address);
}

const request::Route& Guards::answer_of(const RouteEntry& guard, Request& request) {
  request.groups.numbered = {};
  return refuses(guard, request) ? guard.route : *guard.auth_route;
}

Guards::Verdict Guards::judge_path(Request& request, const RouteEntry& matched, std::string_view path) const {
  // The path is decoded already, so a percent sign or a question mark in it must stay what it is.
  std::string encoded;
  for (const char c : path) encoded += c == '%' ? "%25" : c == '?' ? "%3F" : std::string_view(&c, 1);
  const std::string_view own = request.target.forwarded;
  const std::string_view query = own.substr(std::min(own.find('?'), own.size()));
  const http::Target routed = std::exchange(request.target, {request.arena().join({encoded, query}), path});
  Verdict verdict{.reached = router_.find(request, path)};
  verdict.guard = find_refusal(request, verdict.reached);
  if (verdict.guard != nullptr && !stops(*verdict.guard, request, &matched)) verdict.guard = nullptr;
  if (verdict.guard == nullptr && verdict.reached != nullptr && stops(*verdict.reached, request, &matched))
    verdict.guard = verdict.reached;
  verdict.is_internal = internal_paths_.would_expose(request, matched);
  request.target = routed;
  return verdict;
}

Guards::Scope Guards::scope_of(const PathRule& guard) {
  const std::string_view text = guard.is_exact() ? without_final_slash(guard.text) : guard.text;
  std::string buffer(text.size(), 0);
  // A regex keeps its capitals, because \S and \s differ.
  if (guard.is_regex())
    return {.pattern = config::CaselessPattern(http::fold_into_ascii(text, buffer.data()))};
  const std::string_view path = http::fold_case(text, buffer.data());
  if (http::is_ascii(path)) return {.path = std::string(path)};
  const char* const end = guard.is_exact() ? "$" : "(/|$)";
  return {.pattern =
              config::CaselessPattern::starting_with(path, guard.kind == PathRule::Kind::bytes ? "" : end)};
}

const RouteEntry* Guards::check_spellings(const Request& request, const RouteEntry* matched) const {
  if (matched != nullptr && matched <= first_ && !is_spelling_sensitive(matched)) return nullptr;
  if (matched != nullptr && !matched->path.matches_all() && refuses(*matched, request)) return nullptr;
  const std::string_view path = request.target.path;
  char* const buffer =
      is_folded(path) ? nullptr : request.arena().allocate(http::PathVariants::longest(request.target));
  const auto check_path = [&](std::string_view spelling) {
    return check(request, matched,
                 {spelling, buffer != nullptr ? http::fold_case(spelling, buffer) : spelling});
  };
  const bool is_checked =
      buffer == nullptr && has_only_plain_prefixes_ && !has_lowercase(request.routed_head->method);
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
    const RouteEntry* reached = router_.find(request, spelling.path);
    end = reached != nullptr ? std::max(end, reached + 1) : nullptr;
  }
  const auto find_among = [&](const auto& is_match) -> const RouteEntry* {
    const RouteEntry* first = index_.find_first(request.host, end, [&](const RouteEntry& guard) {
      return is_match(guard) &&
             (stops(guard, request, matched) ||
              (matched != nullptr && have_same_destination(guard.traits, matched->traits)));
    });
    return first != nullptr && stops(*first, request, matched) ? first : nullptr;
  };
  const RouteEntry* found =
      find_among([&](const RouteEntry& guard) { return matches_folded(guard, request, spelling.folded); });
  if (found == nullptr && !is_as_sent)
    found =
        find_among([&](const RouteEntry& guard) { return guard.matchers.matches(request, spelling.path); });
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
  const RouteEntry* reached = router_.find(request, normalized);
  if (reached == nullptr || reached <= matched || !stops(*reached, request, matched)) return nullptr;
  return reached->matchers.matches(request, path) ? nullptr : reached;
}

const RouteEntry* Guards::find_refusal_under(const RouteEntry& reserved, const Request& request) const {
  if (first_ == nullptr) return nullptr;
  const std::string_view path = request.target.path;
  const std::string_view folded = http::fold_case(path, request.arena().allocate(path.size()));
  const RouteEntry* first = index_.find_first(request.host, nullptr, [&](const RouteEntry& guard) {
    return !guard.traits.has_reserved_routes &&
           guard.path.text.find(reserved.path.text) != std::string_view::npos &&
           matches_folded(guard, request, folded);
  });
  return first != nullptr && stops(*first, request, &reserved) ? first : nullptr;
}

std::vector<std::string_view> Guards::refused_indexes(const Request& request, const RouteEntry& matched,
                                                      const std::vector<std::string>& index_files) const {
  std::vector<std::string_view> refused;
  const std::string_view folder = request.target.path;
  const bool has_slash = folder.ends_with('/');
  // A folder without its slash gets a redirect rather than an index, unless the route has an exact path.
  if (first_ == nullptr || &matched <= first_ || (!has_slash && !matched.path.is_exact())) return refused;
  for (const std::string& index : index_files) {
    if (is_refused(request, matched, concat(folder, has_slash ? "" : "/", index))) refused.push_back(index);
  }
  return refused;
}

bool Guards::is_refused(const Request& request, const RouteEntry& matched, std::string_view path) const {
  if (first_ == nullptr || &matched <= first_) return false;
  const RouteEntry* reached = router_.find(request, path);
  if (reached == nullptr || reached >= &matched) return false;
  return reached->traits.fixed_status == 404 ? !reached->traits.admits(request.client.address)
                                             : stops(*reached, request, &matched);
}

bool Guards::is_hidden(const Request& request, const RouteEntry& matched, std::string_view path) const {
  if (const RouteEntry* internal = internal_paths_.find(request, matched, path))
    return !internal->path.is_regex();
  const RouteEntry* reached = first_ != nullptr ? router_.find(request, path) : nullptr;
  return reached != nullptr && reached < &matched && refuses_all(*reached) && !reached->path.is_regex();
}

// Applies the guard's matchers as a server that ignores letter case and a trailing slash would.
bool Guards::matches_folded(const RouteEntry& guard, const Request& request, std::string_view folded) const {
  const Match& match = guard.match;
  const auto is_asked = [&](const std::string& method) {
    return equals_ignoring_case(method, request.routed_head->method);
  };
  if (!match.methods.empty() && std::ranges::none_of(match.methods, is_asked)) return false;
  const Scope& scope = scopes_[&guard - routes_.data()];
  const std::string_view trimmed = without_final_slash(folded);
  const auto is_in_scope = [&] {
    if (scope.pattern) {
      return scope.pattern->is_found_in(folded) ||
             (!trimmed.empty() && trimmed.size() < folded.size() && scope.pattern->is_found_in(trimmed));
    }
    if (guard.path.is_exact()) return trimmed == scope.path;
    return guard.path.kind == PathRule::Kind::bytes ? folded.starts_with(scope.path)
                                                    : is_under(folded, scope.path);
  };
  return is_in_scope() && guard.matchers.matches_apart_from_path_and_method(request, folded);
}

}  // namespace proxyd::routing
