#include "protocol/http/conditions.h"

#include <algorithm>

#include "protocol/http/date.h"

namespace proxyd::http {
namespace {

enum class Comparison : uint8_t { strong, weak };

bool is_weak(std::string_view etag) { return etag.starts_with("W/"); }

bool matches(std::string_view list, std::string_view etag, Comparison comparison) {
  if (list == "*") return true;
  if (is_weak(etag) && comparison == Comparison::strong) return false;
  if (is_weak(etag)) etag.remove_prefix(2);
  for (std::string_view tag = take_etag(list); !tag.empty(); tag = take_etag(list)) {
    if (comparison == Comparison::weak && is_weak(tag)) tag.remove_prefix(2);
    if (tag == etag) return true;
  }
  return false;
}

bool is_expected_version(const Fields& request, const Validators& current) {
  if (request.has("if-match")) return matches(request.joined("if-match"), current.etag, Comparison::strong);
  const auto since = parse_date(request.joined("if-unmodified-since"));
  return !since || !current.last_modified || *current.last_modified <= *since;
}

bool is_cached_version(const Fields& request, const Validators& current) {
  if (request.has("if-none-match"))
    return matches(request.joined("if-none-match"), current.etag, Comparison::weak);
  const auto since = parse_date(request.joined("if-modified-since"));
  return since && current.last_modified && *current.last_modified <= *since;
}

}  // namespace

Precondition check_preconditions(const Fields& request, const Validators& current) {
  if (!is_expected_version(request, current)) return Precondition::failed;
  return is_cached_version(request, current) ? Precondition::not_modified : Precondition::passed;
}

bool range_applies(const Fields& request, const Validators& current) {
  if (!request.has("if-range")) return true;
  const std::string_view version = request.joined("if-range");
  if (version == current.etag) return !version.empty() && !is_weak(version);
  return current.last_modified && parse_date(version) == current.last_modified;
}

std::string_view take_etag(std::string_view& list) {
  list.remove_prefix(std::min(list.find_first_not_of(", \t"), list.size()));
  size_t size = 0;
  for (bool quoted = false; size < list.size() && (quoted || list[size] != ','); ++size) {
    if (list[size] == '"') quoted = !quoted;
  }
  const std::string_view tag = list.substr(0, size);
  list.remove_prefix(size);
  return trim(tag);
}

}  // namespace proxyd::http
