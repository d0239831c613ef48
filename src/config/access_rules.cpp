#include "config/access_rules.h"

#include <algorithm>

#include "core/base/text.h"

namespace proxyd::config {
namespace {

using Range = os::AddressSet::Range;

bool holds_range(const Range& outer, const Range& inner) {
  return outer.first.is_v4() == inner.first.is_v4() && outer.bits <= inner.bits &&
         inner.first.masked(outer.bits) == outer.first;
}

// By one of `ranges`, or by several together.
bool is_covered(const Range& range, const std::vector<Range>& ranges) {
  std::vector<Range> inside;
  for (const Range& other : ranges) {
    if (holds_range(other, range)) return true;
    if (holds_range(range, other)) inside.push_back(other);
  }
  if (inside.empty()) return false;
  os::IpAddress::Bytes upper = range.first.bytes();
  upper[range.bits / 8] |= 0x80U >> (range.bits % 8);
  return is_covered({range.first, range.bits + 1}, inside) &&
         is_covered({os::IpAddress(upper), range.bits + 1}, inside);
}

}  // namespace

void check_allow_and_deny(Binder& binder, const Node& node, const RouteOptions& options) {
  const Node* allow = node.find("allow");
  const Node* deny = node.find("deny");
  if (allow != nullptr && allow->kind == Node::Kind::null)
    binder.warn(node.at, "`allow` has no value, so everyone gets 403");
  if ((allow == nullptr && deny == nullptr) || !options.allow || options.allow->empty() || !options.deny)
    return;
  const std::vector<Range> denied = options.deny->ranges();
  std::vector<Range> allowed = options.allow->ranges();
  const auto is_denied = [&denied](const Range& range) { return is_covered(range, denied); };
  const bool covers_all = std::ranges::all_of(allowed, is_denied);
  // `deny: 0.0.0.0/0` is the same mistake, though `loopback` and `private` also have IPv6 addresses.
  std::erase_if(allowed, [](const Range& range) { return !range.first.is_v4(); });
  if (!covers_all && (allowed.empty() || !std::ranges::all_of(allowed, is_denied))) return;
  binder.warn((deny != nullptr ? deny : allow)->at,
              concat("`deny` covers all of `allow` and always wins, so every ", covers_all ? "" : "IPv4 ",
                     "client gets 403: ", deny != nullptr ? "leave `deny` out" : "give this route `deny: []`",
                     ", since `allow` alone refuses everyone else"));
}

}  // namespace proxyd::config
