#include "config/route_types.h"

#include <algorithm>

#include "core/base/text.h"
#include "protocol/http/fields.h"
#include "protocol/http/target.h"

namespace proxyd::config {
namespace {

Result<std::string> parse_media_type(std::string_view text, MediaParameters use) {
  std::string_view parameters = text;
  std::string_view subtype = trim(take_until(parameters, ';'));
  const std::string_view type = take_until(subtype, '/');
  const auto is_token = [](std::string_view part) {
    return !part.empty() && http::kTokenChars.contains_all(part);
  };
  if (!is_token(type) || !is_token(subtype) || std::ranges::any_of(text, is_control))
    return Error{"is not a media type, such as text/html"};
  return use == MediaParameters::keep ? std::string(text) : lowercase(concat(type, '/', subtype));
}

}  // namespace

Result<std::string> parse_route_path(std::string_view text, std::string_view /*folder*/) {
  if (!text.starts_with('/')) return Error{"must start with /"};
  if (text.find('?') != std::string_view::npos) return Error{"has a query, which routes do not look at"};
  Arena arena;
  const std::optional<http::Target> target = http::normalize_target(text, arena);
  if (!target) return Error{"is a path that no request may have"};
  return std::string(target->path);
}

Result<std::string> parse_path_prefix(std::string_view text, std::string_view folder) {
  if (text.ends_with('*')) return Error{"needs no *: a path also matches all that is under it"};
  Result<std::string> path = parse_route_path(text, folder);
  if (path && path->ends_with('/')) path->pop_back();
  return path;
}

Type<std::string> path_prefix() { return scalar<std::string>("a path", parse_path_prefix); }

Type<std::string> media_type(MediaParameters parameters) {
  return scalar<std::string>("a media type", [parameters](std::string_view value, std::string_view) {
    return parse_media_type(value, parameters);
  });
}

}  // namespace proxyd::config
