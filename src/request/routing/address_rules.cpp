#include "request/routing/address_rules.h"

#include <algorithm>

namespace proxyd::routing {
namespace {

using Range = os::AddressSet::Range;

bool contains_range(const Range& outer, const Range& inner) {
  return outer.first.is_v4() == inner.first.is_v4() && outer.bits <= inner.bits &&
         inner.first.masked(outer.bits) == outer.first;
}

}  // namespace

bool is_covered(const Range& range, const std::vector<Range>& ranges) {
  std::vector<Range> inside;
  for (const Range& other : ranges) {
    if (contains_range(other, range)) return true;
    if (contains_range(range, other)) inside.push_back(other);
  }
  if (inside.empty()) return false;
  os::IpAddress::Bytes upper = range.first.bytes();
  upper[range.bits / 8] |= 0x80U >> (range.bits % 8);
  return is_covered({range.first, range.bits + 1}, inside) &&
         is_covered({os::IpAddress(upper), range.bits + 1}, inside);
}

// A peer on a Unix socket is in no range, only in `loopback`.
bool covers_all(const os::AddressSet& outer, const os::AddressSet& inner) {
  const std::vector<Range> ranges = outer.ranges();
  return (outer.contains({}) || !inner.contains({})) &&
         std::ranges::all_of(inner.ranges(),
                             [&ranges](const Range& range) { return is_covered(range, ranges); });
}

}  // namespace proxyd::routing
