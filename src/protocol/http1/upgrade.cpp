#include "protocol/http1/upgrade.h"

#include <algorithm>
#include <array>

#include "protocol/http1/field_parser.h"

namespace proxyd::http1 {
namespace {

// Each protocol that a 101 names costs a pass over the offer.
constexpr size_t kMostOffered = 16;

// These protocols carry further requests, which would bypass the routes and limits.
constexpr auto kCarriersOfHttp = std::to_array<std::string_view>({"h2", "h2c", "h3", "http", "tls"});

bool is_token(std::string_view text) { return !text.empty() && http::kTokenChars.contains_all(text); }

bool carries_http(std::string_view name) {
  // Drafts have names such as h2c-14, h3-29 and HTTP-draft-04.
  name = name.substr(0, name.find('-'));
  return std::ranges::any_of(kCarriersOfHttp,
                             [name](std::string_view known) { return equals_ignoring_case(name, known); });
}

// A protocol is a name with an optional version. Servers could interpret any other syntax differently.
bool may_be_offered(std::string_view protocol) {
  const size_t slash = protocol.find('/');
  const std::string_view name = protocol.substr(0, slash);
  return is_token(name) && !carries_http(name) &&
         (slash == std::string_view::npos || is_token(protocol.substr(slash + 1)));
}

}  // namespace

void filter_upgrade_offer(http::Fields& request) {
  std::string_view list = request.joined("upgrade");
  request.remove(http::FieldId::upgrade);
  request.remove("http2-settings");
  std::string_view offer;
  for (size_t count = 0; !list.empty() && count < kMostOffered; ++count) {
    const std::string_view protocol = http::take_member(list);
    if (may_be_offered(protocol))
      offer = offer.empty() ? protocol : request.arena().join({offer, ", ", protocol});
  }
  if (!offer.empty()) request.add({"Upgrade", offer, http::FieldId::upgrade});
}

bool accepts_offer(const http::Fields& response, std::string_view offer) {
  std::string_view list = response.joined("upgrade");
  size_t count = 0;
  for (std::string_view protocol; !(protocol = http::take_member(list)).empty();) {
    if (++count > kMostOffered || !has_member(offer, protocol)) return false;
  }
  return count > 0;
}

}  // namespace proxyd::http1
