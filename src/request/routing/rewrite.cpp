#include "request/routing/rewrite.h"

#include <algorithm>

#include "core/base/encoding.h"

namespace proxyd::routing {
namespace {

constexpr CharSet kTargetChars = CharSet::alphanumerics_and("!\"$%&'()*+,-./:;<=>?@[\\]^_`{|}~");

// The client may have spelt the prefix with escapes and repeated slashes. What follows it keeps its bytes.
std::string_view strip(std::string_view target, std::string_view prefix, Arena& arena) {
  for (char previous = 0; !prefix.empty();) {
    const char c = http::take_decoded(target);
    if (c != '/' || previous != '/') prefix.remove_prefix(1);
    previous = c;
  }
  if (starts_with_ignoring_case(target, "%2f")) target.remove_prefix(3);
  return target.starts_with('/') ? target : arena.join({"/", target});
}

std::string_view replace(const config::Template& text, const Facts& facts) {
  Arena& arena = facts.request.fields.arena();
  const std::string_view path = percent_encode(expand(text, facts, Use::url), kTargetChars, arena);
  std::string_view query =
      facts.request.target.substr(std::min(facts.request.target.find('?'), facts.request.target.size()));
  const auto has_query = [](const config::Template::Part& part) {
    return part.variable == config::Variable::args || part.variable == config::Variable::request_uri;
  };
  if (std::ranges::any_of(text.parts, has_query)) query = {};
  const std::string_view slash = path.starts_with('/') ? "" : "/";
  if (path.find('?') == std::string_view::npos) return arena.join({slash, path, query});
  return query.size() > 1 ? arena.join({slash, path, path.ends_with('?') ? "" : "&", query.substr(1)})
                          : arena.join({slash, path});
}

}  // namespace

std::optional<http::Target> rewrite_target(const config::Route& route, const Facts& facts) {
  Arena& arena = facts.request.fields.arena();
  std::string_view target = facts.request.target;
  const std::string_view prefix = route.path_exact ? *route.path_exact : route.path;
  if (route.rewrite) {
    target = replace(*route.rewrite, facts);
  } else if (route.strip_prefix && !prefix.empty()) {
    target = strip(target, prefix, arena);
  } else {
    return http::Target{target, facts.path};
  }
  target = http::merge_leading_slashes(target, arena);
  const std::optional<http::Target> result = http::normalize_target(target, arena);
  return result && result->forwarded == target ? result : std::nullopt;
}

std::string_view redirect_target(const config::Template& to, const Facts& facts) {
  const std::string_view target = expand(to, facts, Use::url);
  if (target.empty() || to.parts.front().text.starts_with("//")) return target;
  return http::merge_leading_slashes(target, facts.request.fields.arena());
}

bool needs_host(const config::Route& route) {
  const auto uses_host = [](const config::Template& text) {
    return std::ranges::count(text.parts, config::Variable::host, &config::Template::Part::variable) > 0;
  };
  return route.redirect
             ? uses_host(route.redirect->to)
             : (route.backend || route.files || route.job) && route.rewrite && uses_host(*route.rewrite);
}

}  // namespace proxyd::routing
