#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "core/base/units.h"
#include "core/os/ip_address.h"

namespace proxyd::dns {

// How a lookup ended. A source is the hosts file, or one full name in DNS.
struct NameAnswer {
  std::vector<os::IpAddress> addresses;  // none if it failed

  // With addresses.
  std::string source;
  Duration ttl = kForever;
  bool ipv4_unknown = false;  // that query failed, so the name may have more addresses
  bool ipv6_unknown = false;

  // Without.
  std::string cause;
  std::vector<std::string> not_found_in;  // the sources that say that they have no address for it
  bool not_found_in_all = false;
};

class NameService : Pinned {
 public:
  using Done = std::function<void(const NameAnswer&)>;
  struct Request {
    std::string name;
    Done done;
  };
  // Dropping it cancels.
  using Handle = std::shared_ptr<Request>;

  // `done` is never called at once.
  [[nodiscard]] virtual Handle resolve(std::string name, Done done) = 0;
  // A count of the changes seen in the system's files, each of which outdates earlier answers. Asking has the
  // files looked at again, for a later call to tell of.
  virtual uint64_t poll_changes() = 0;

 protected:
  ~NameService() = default;
};

}  // namespace proxyd::dns
