#include "process/manager/challenge_answer.h"

#include "core/base/encoding.h"
#include "core/os/ip_address.h"
#include "process/manager/crypto/signing.h"

namespace proxyd::manager {
namespace {

constexpr std::chrono::days kChallengeLife{1};

// SNI cannot carry an address, so an authority asks for its name in reverse DNS (RFC 8738).
std::string server_name_for(const std::string& name) {
  const std::optional<os::IpAddress> ip = os::IpAddress::parse(name);
  if (!ip) return name;
  std::string reversed = ip->is_v4() ? "in-addr.arpa" : "ip6.arpa";
  for (const uint8_t byte : std::span(ip->bytes()).last(ip->is_v4() ? 4 : 16)) {
    reversed.insert(0, ip->is_v4()
                           ? concat(int{byte}, '.')
                           : concat(kLowerHexDigits[byte % 16], '.', kLowerHexDigits[byte / 16], '.'));
  }
  return reversed;
}

}  // namespace

certificates::Challenge answer_to_challenge(const std::string& name, ChallengeType type,
                                            const std::string& key_authorization, certificates::Time now) {
  if (type == ChallengeType::http)
    return {.token = key_authorization.substr(0, key_authorization.find('.')),
            .key_authorization = key_authorization};
  const Validity validity{now - kChallengeLife, now + kChallengeLife};
  return {.server_name = server_name_for(name),
          .pem = make_challenge_certificate(name, key_authorization, validity)};
}

}  // namespace proxyd::manager
