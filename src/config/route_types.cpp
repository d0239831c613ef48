#include "config/route_types.h"

#include <algorithm>

#include "base/text.h"
#include "http/fields.h"
#include "http/target.h"

namespace proxyd::config {
namespace {

Result<std::string> parse_host(std::string_view text, std::string_view /*folder*/) {
  text = trim(text);
  const std::string_view star = text.starts_with("*.") ? "*." : "";
  text.remove_prefix(star.size());
  if (text.find('*') != std::string_view::npos)
    return Error{"may have * only at its start, as in *.example.com; leave `host` out to match all"};
  if (!http::is_valid_authority(text) || text.starts_with('.'))
    return Error{"is not a host name, such as example.com or \"[::1]\""};
  if (text.find(':', text.rfind(']') + 1) != std::string_view::npos)
    return Error{"has a port, which routes ignore: use `listener`"};
  Arena arena;
  return concat(star, http::host_name(text, arena));
}

// As requests' paths are made for routing, so that either spelling of a character matches both.
Result<std::string> parse_route_path(std::string_view text, std::string_view /*folder*/) {
  if (!text.starts_with('/')) return Error{"must start with /"};
  if (text.find('?') != std::string_view::npos) return Error{"has a query, which routes do not look at"};
  Arena arena;
  const std::optional<http::Target> target = http::normalize_target(text, arena);
  if (!target) return Error{"is a path that no request may have"};
  return std::string(target->path);
}

Result<std::string> parse_prefix(std::string_view text, std::string_view folder) {
  if (text.ends_with('*')) return Error{"needs no *: a path also matches all that is under it"};
  Result<std::string> path = parse_route_path(text, folder);
  if (path && path->ends_with('/')) path->pop_back();
  return path;
}

Result<std::string> parse_method(std::string_view text, std::string_view /*folder*/) {
  if (text.empty() || !http::kTokenChars.contains_all(text))
    return Error{"is not a method; write several as [GET, POST]"};
  std::string method(text);
  for (char& c : method) c = c >= 'a' && c <= 'z' ? static_cast<char>(c - ('a' - 'A')) : c;
  return method;
}

}  // namespace

Type<std::string> text() {
  return scalar<std::string>("text", [](std::string_view value, std::string_view) -> Result<std::string> {
    return std::string(value);
  });
}

Type<std::string> host_pattern() { return scalar<std::string>("a host name", parse_host); }
Type<std::string> path_prefix() { return scalar<std::string>("a path", parse_prefix); }
Type<std::string> exact_path() { return scalar<std::string>("a path", parse_route_path); }

Type<Pattern> pattern() {
  return scalar<Pattern>("a regular expression",
                         [](std::string_view value, std::string_view) { return Pattern::compile(value); });
}

Type<std::vector<std::string>> methods() {
  const Type<std::vector<std::string>> list = list_of(scalar<std::string>("a method", parse_method));
  return {list.shape, [list](Binder& binder, const Node& node, std::vector<std::string>& names) {
            list.read(binder, node, names);
            if (std::ranges::count(names, "GET") > 0) names.emplace_back("HEAD");
          }};
}

}  // namespace proxyd::config
