#include "core/os/address_set.h"

#include <endian.h>

#include <algorithm>
#include <bit>

#include "core/base/text.h"

namespace proxyd::os {
namespace {

constexpr unsigned kIpv4Bits = 32;
constexpr unsigned kIpv6Bits = 128;
constexpr __uint128_t kUnixPeer = 0;
constexpr __uint128_t kFirstIpv4 = 0xffff'0000'0000;
constexpr __uint128_t kLastIpv4 = 0xffff'ffff'ffff;
constexpr __uint128_t kLastIpv6 = ~__uint128_t{0};

}  // namespace

bool AddressSet::Builder::add(std::string_view text) {
  if (equals_ignoring_case(text, "loopback")) {
    ranges_.push_back({kUnixPeer, kUnixPeer});
    return add("127.0.0.0/8") && add("::1");
  }
  if (equals_ignoring_case(text, "private")) {
    return add("10.0.0.0/8") && add("172.16.0.0/12") && add("192.168.0.0/16") && add("100.64.0.0/10") &&
           add("fc00::/7");
  }
  const size_t slash = text.find('/');
  const std::optional<IpAddress> address = IpAddress::parse(text.substr(0, slash));
  const unsigned bits = text.find(':') == std::string_view::npos ? kIpv4Bits : kIpv6Bits;
  const std::optional<uint64_t> length =
      slash == std::string_view::npos ? bits : parse_decimal(text.substr(slash + 1));
  if (!address || !length || *length > bits) return false;
  has_entries_ = true;
  const Number host_mask = *length == bits ? 0 : kLastIpv6 >> (kIpv6Bits - bits + *length);
  const Range range{std::max(number_of(*address) & ~host_mask, kUnixPeer + 1),
                    number_of(*address) | host_mask};
  // A range that is wider than all of IPv4 is meant for IPv6, so the mapped addresses are cut out of it.
  if (range.first < kFirstIpv4 && range.last >= kLastIpv4) {
    ranges_.push_back({range.first, kFirstIpv4 - 1});
    if (range.last > kLastIpv4) ranges_.push_back({kLastIpv4 + 1, range.last});
  } else if (range.first <= range.last) {
    ranges_.push_back(range);
  }
  return true;
}

void AddressSet::Builder::add(const AddressSet& set) {
  for (const auto& part : set.parts_) ranges_.insert(ranges_.end(), part->begin(), part->end());
  has_entries_ = has_entries_ || !set.empty();
}

AddressSet AddressSet::Builder::build() && {
  std::sort(ranges_.begin(), ranges_.end(),
            [](const Range& one, const Range& other) { return one.first < other.first; });
  Ranges merged;
  for (const Range& range : ranges_) {
    if (merged.empty() || range.first > merged.back().last) merged.push_back(range);
    merged.back().last = std::max(merged.back().last, range.last);
  }
  merged.shrink_to_fit();
  AddressSet set;
  if (has_entries_) set.parts_.push_back(std::make_shared<const Ranges>(std::move(merged)));
  return set;
}

AddressSet AddressSet::join(AddressSet one, const AddressSet& other) {
  one.parts_.insert(one.parts_.end(), other.parts_.begin(), other.parts_.end());
  return one;
}

bool AddressSet::covers(const AddressSet& other) const {
  return covers_within(other, {kUnixPeer + 1, kLastIpv6});
}

bool AddressSet::covers_ipv4_of(const AddressSet& other) const {
  return covers_within(other, {kFirstIpv4, kLastIpv4});
}

AddressSet::Number AddressSet::number_of(const IpAddress& address) {
  const auto halves = std::bit_cast<std::array<uint64_t, 2>>(address.bytes());
  return (Number{be64toh(halves[0])} << 64U) | be64toh(halves[1]);
}

const AddressSet::Range* AddressSet::find(Number address) const {
  for (const auto& part : parts_) {
    const auto found = std::partition_point(part->begin(), part->end(),
                                            [address](const Range& range) { return range.last < address; });
    if (found != part->end() && found->first <= address) return &*found;
  }
  return nullptr;
}

bool AddressSet::covers_range(Range range) const {
  for (const Range* found = find(range.first); found != nullptr; found = find(found->last + 1)) {
    if (found->last >= range.last) return true;
  }
  return false;
}

bool AddressSet::covers_within(const AddressSet& other, Range bounds) const {
  const auto is_covered = [&](const Range& range) {
    const Range inside{std::max(range.first, bounds.first), std::min(range.last, bounds.last)};
    return inside.first > inside.last || covers_range(inside);
  };
  return std::ranges::all_of(other.parts_, [&](const auto& part) {
    return std::ranges::count(parts_, part) > 0 || std::ranges::all_of(*part, is_covered);
  });
}

}  // namespace proxyd::os
