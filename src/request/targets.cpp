#include "request/targets.h"

#include <algorithm>

#include "core/base/encoding.h"
#include "request/map.h"
#include "request/request.h"

namespace proxyd::request {
namespace {

constexpr CharSet kTargetChars = CharSet::alphanumerics_and("!\"$%&'()*+,-./:;<=>?@[\\]^_`{|}~");

// The client may have spelt the prefix with escapes and repeated slashes. The rest of the target is
// unchanged.
std::string_view without_prefix(std::string_view target, std::string_view prefix, Arena& arena) {
  for (char previous = 0; !prefix.empty();) {
    const char c = http::take_decoded(target);
    if (c != '/' || previous != '/') prefix.remove_prefix(1);
    previous = c;
  }
  if (starts_with_ignoring_case(target, "%2f")) target.remove_prefix(3);
  return target.starts_with('/') ? target : arena.join({"/", target});
}

std::string_view expand_with_query(const Template& text, const Request& request) {
  Arena& arena = request.arena();
  const Template::Url url = text.expand_url(request);
  const std::string_view path = encode_for_target(url.text, arena);
  const std::string_view sent = request.target.forwarded;
  const std::string_view query =
      url.has_clients_query ? "" : sent.substr(std::min(sent.find('?'), sent.size()));
  const std::string_view slash = path.starts_with('/') ? "" : "/";
  if (path.find('?') == std::string_view::npos) return arena.join({slash, path, query});
  return query.size() > 1 ? arena.join({slash, path, path.ends_with('?') ? "" : "&", query.substr(1)})
                          : arena.join({slash, path});
}

std::optional<http::Target> parse_if_normalized(std::string_view target, Arena& arena) {
  target = http::merge_leading_slashes(target, arena);
  const std::optional<http::Target> result = http::normalize_target(target, arena);
  return result && result->forwarded == target ? result : std::nullopt;
}

// Empty if the template has only slashes. A variable of the response, such as $status, is not the client's.
std::optional<bool> starts_with_own_text(const Template& text, const Request& request) {
  for (const Template::Part& part : text.parts) {
    if (part.variable != nullptr)
      return part.variable->stage == config::Stage::response &&
             part.variable->content == Variable::Content::safe;
    if (part.is_text() && part.text.find_first_not_of('/') != kNowhere) return true;
    if (const auto in_map =
            part.map ? starts_with_own_text(part.map->choose(request), request) : std::nullopt)
      return in_map;
  }
  return std::nullopt;
}

}  // namespace

std::string_view encode_for_target(std::string_view text, Arena& arena) {
  return percent_encode(text, kTargetChars, arena);
}

Reach reach_of(const Request& request, const Template& text, const http::Target& target) {
  const Request::ScratchScope scratch(request);
  const std::string_view path = request.target.path;
  const bool is_extension = target.path == path || (path != "/" && target.path.starts_with(path));
  return is_extension || starts_with_own_text(text, request).value_or(true) ? Reach::any : Reach::external;
}

std::optional<http::Target> strip_prefix(const Request& request, std::string_view prefix) {
  return parse_if_normalized(without_prefix(request.target.forwarded, prefix, request.arena()),
                             request.arena());
}

std::optional<http::Target> parse_servers_target(std::string_view text, Arena& arena) {
  if (!text.starts_with('/')) return std::nullopt;
  return parse_if_normalized(encode_for_target(text, arena), arena);
}

std::optional<http::Target> replace_target(const Request& request, const Template& target) {
  return parse_if_normalized(expand_with_query(target, request), request.arena());
}

}  // namespace proxyd::request
