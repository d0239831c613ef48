#include "frontend/purge_order.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "config/wording.h"
#include "core/base/encoding.h"

namespace proxyd::frontend {
namespace {

std::optional<cache::Purge::Kind> purge_kind_named(std::string_view name) {
  using Kind = cache::Purge::Kind;
  if (name == "url") return Kind::url;
  if (name == "prefix") return Kind::prefix;
  if (name == "tag") return Kind::tag;
  if (name == "all") return Kind::all;
  return std::nullopt;
}

// A message replaces bytes that are not UTF-8, so the daemon would purge something else.
bool survives_as_json(const std::string& text) { return json::parse(json::dump(text)) == Json(text); }

Result<cache::Purge> parse_purge(cache::Purge::Kind kind, const std::string& value) {
  constexpr size_t kLongest = control::PurgeCommand::kLongestValue;
  const bool is_tag = kind == cache::Purge::Kind::tag;
  if (value.size() > kLongest)
    return Error{concat("is longer than ", kLongest, " bytes", is_tag ? "" : ": give its start to --prefix")};
  if (std::ranges::any_of(value, [](unsigned char c) { return c < ' ' || c == 0x7f; }))
    return Error{"has a control character"};
  if (!survives_as_json(value))
    return Error{concat("is not UTF-8", is_tag ? "" : ": write such bytes as %XX")};
  return cache::Purge::parse(kind, value);
}

}  // namespace

Result<cache::Purge> read_purge(const control::PurgeCommand& command) {
  const auto kind = purge_kind_named(command.kind);
  if (!kind) return Error{concat("this daemon cannot purge by ", config::quote(command.kind))};
  Result<cache::Purge> purge = parse_purge(*kind, command.value);
  if (purge) return purge;
  return Error{concat(printable_ascii(config::quote(command.value)), ' ', purge.error().message)};
}

}  // namespace proxyd::frontend
