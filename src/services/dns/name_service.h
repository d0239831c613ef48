#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "core/base/units.h"
#include "core/os/ip_address.h"

namespace proxyd::dns {

// The result of a lookup. A "source" is the hosts file, or one fully qualified name in DNS.
struct NameAnswer {
  std::vector<os::IpAddress> addresses;  // empty if the lookup failed

  // Set on success.
  std::string source;
  Duration ttl = kForever;
  bool ipv4_unknown = false;  // the A query failed, so the name may have more addresses
  bool ipv6_unknown = false;

  // Set on failure.
  std::string cause;
  std::vector<std::string> not_found_in;  // the sources that definitely have no address for the name
  bool not_found_in_all = false;
};

// Resolves host names asynchronously. Resolver is the real implementation.
class NameService : Pinned {
 public:
  using Done = std::function<void(const NameAnswer&)>;
  struct Request {
    std::string name;
    Done done;
  };
  // Dropping the handle cancels the lookup.
  using Handle = std::shared_ptr<Request>;

  // `done` is never called from inside this call.
  [[nodiscard]] virtual Handle resolve(std::string name, Done done) = 0;
  // Returns the number of changes seen in the hosts file and resolv.conf. Each change makes earlier answers
  // stale. The call also starts a re-read of the files if one is due, which a later call reflects.
  virtual uint64_t poll_changes() = 0;

 protected:
  ~NameService() = default;
};

}  // namespace proxyd::dns
