#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "core/os/ip_address.h"

namespace proxyd::os {

// An immutable set of addresses. A lookup is a binary search, and copies share their memory.
class AddressSet {
  using Number = __uint128_t;  // an IpAddress, with its first byte as the most significant
  struct Range {
    Number first;
    Number last;
  };
  using Ranges = std::vector<Range>;

 public:
  class Builder {
   public:
    // Returns false if `text` is not an address, a CIDR range, `loopback` or `private`. An IPv6 range holds
    // no IPv4 address, and only `loopback` holds a peer on a Unix socket.
    bool add(std::string_view text);
    void add(const AddressSet& set);
    AddressSet build() &&;

   private:
    Ranges ranges_;
    bool has_entries_ = false;
  };

  // The union of two sets. It shares their memory, and a lookup searches each.
  static AddressSet join(AddressSet one, const AddressSet& other);

  bool contains(const IpAddress& address) const { return !empty() && find(number_of(address)) != nullptr; }
  // Whether it was made from no entries.
  bool empty() const { return parts_.empty(); }
  // Whether this has every IP address that `other` has. Peers on Unix sockets are left out.
  bool covers(const AddressSet& other) const;
  bool covers_ipv4_of(const AddressSet& other) const;
  bool has_ipv4() const { return !AddressSet().covers_ipv4_of(*this); }

 private:
  static Number number_of(const IpAddress& address);
  const Range* find(Number address) const;
  bool covers_range(Range range) const;
  bool covers_within(const AddressSet& other, Range bounds) const;

  std::vector<std::shared_ptr<const Ranges>> parts_;  // the ranges of each are sorted, and do not overlap
};

}  // namespace proxyd::os
