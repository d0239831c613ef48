#pragma once

#include "config/types.h"

// What the schema rows of routes have in common, whichever module they belong to.
namespace proxyd::config {

// A key of a route, which fills a member of that route's `Settings`.
template <class Settings, class T>
Key route_key(std::string_view name, T Settings::*member, Type<T> type, Default fallback,
              std::string_view help) {
  return {name, type.shape, std::move(fallback), help,
          [member, read = type.read](Binder& binder, const Node& node, void* route) {
            read(binder, node, static_cast<Route*>(route)->edit<Settings>().*member);
          }};
}

// A route that gives `key` does not inherit `member` from `route_defaults`. The key of `member` must come
// later.
template <class Settings, class T>
Key overriding(T Settings::*member, Key key) {
  key.read = [member, read = key.read](Binder& binder, const Node& node, void* route) {
    static_cast<Route*>(route)->edit<Settings>().*member = {};
    read(binder, node, route);
  };
  return key;
}

// A path in the form that requests are routed by: decoded, with repeated slashes merged.
Result<std::string> parse_route_path(std::string_view text, std::string_view folder);
// Such a path, without a slash at its end.
Result<std::string> parse_path_prefix(std::string_view text, std::string_view folder);
Type<std::string> path_prefix();

// Parameters such as a charset are kept only for a type that is to be sent.
enum class MediaParameters : bool { drop, keep };
Type<std::string> media_type(MediaParameters parameters);

}  // namespace proxyd::config
