#include "request/routing/internal_paths.h"

#include "protocol/http/path_variants.h"

namespace proxyd::routing {
namespace {

// Any two routes with files count as one place, since roots may overlap.
bool share_a_destination(const RouteTraits& one, const RouteTraits& other) {
  for (std::string_view own = one.destination; !own.empty();) {
    const std::string_view place = take_until(own, ';');
    for (std::string_view theirs = other.destination; !theirs.empty();) {
      if (take_until(theirs, ';') == place) return true;
    }
  }
  return false;
}

// A route that names the same path, or a narrower one, is meant for clients.
bool is_wider(const PathRule& matched, const PathRule& internal) {
  return internal.is_regex() ? matched.text != internal.text && !matched.is_exact()
                             : matched.literal().size() < internal.text.size();
}

}  // namespace

InternalPaths::InternalPaths(std::span<const RouteEntry> routes) {
  for (const RouteEntry& route : routes) {
    if (route.match.is_internal && !route.path.matches_all() && !route.traits.destination.empty())
      index_.add(route);
  }
}

const RouteEntry* InternalPaths::find(const request::Request& request, const RouteEntry& matched,
                                      std::string_view path) const {
  if (matched.match.is_internal) return nullptr;
  return index_.find_first(request.host, nullptr, [&](const RouteEntry& internal) {
    return internal.matchers.matches_url(request, path) && is_wider(matched.path, internal.path) &&
           share_a_destination(internal.traits, matched.traits);
  });
}

bool InternalPaths::check_spellings(const request::Request& request, const RouteEntry& matched) const {
  if (!matched.traits.reaches_application) return find(request, matched, request.target.path) != nullptr;
  const request::Request::ScratchScope scratch(request);
  char* const buffer = request.arena().allocate(http::PathVariants::longest(request.target));
  const auto is_internal = [&](std::string_view path) {
    const std::string_view folded = http::fold_case(path, buffer);
    return find(request, matched, path) != nullptr ||
           (folded != path && find(request, matched, folded) != nullptr);
  };
  if (is_internal(request.target.path)) return true;
  http::PathVariants spellings(request.target, request.arena());
  while (const std::optional<std::string_view> spelling = spellings.next()) {
    if (is_internal(*spelling)) return true;
  }
  return false;
}

}  // namespace proxyd::routing
