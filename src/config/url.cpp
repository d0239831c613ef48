#include "config/url.h"

#include "config/address.h"
#include "core/base/text.h"
#include "protocol/http/target.h"

namespace proxyd::config {
namespace {

constexpr size_t kLongestUrl = 2048;

}  // namespace

Result<Url> Url::parse(std::string_view text) {
  const bool is_tls = starts_with_ignoring_case(text, "https://");
  if (!is_tls && !starts_with_ignoring_case(text, "http://")) return Error{"is not an https:// URL"};
  if (text.size() > kLongestUrl) return Error{concat("is longer than ", kLongestUrl, " characters")};
  const std::string_view scheme = text.substr(0, text.find("//") + 2);
  text = text.substr(0, text.find('#')).substr(scheme.size());
  const std::string_view authority = text.substr(0, text.find_first_of("/?"));
  text.remove_prefix(authority.size());
  if (authority.empty() || authority.starts_with(':') || !http::is_valid_authority(authority))
    return Error{"has no valid host"};
  Result<Address> address = parse_server_address(concat(lowercase(scheme), authority), "/");
  if (!address) return address.error();
  if (address->is_unix()) return Error{"has no valid host"};
  std::string target = concat(text.starts_with('/') ? "" : "/", text);
  if (!http::is_valid_target(target, "GET")) return Error{"has a space or a control character in its path"};
  return Url{std::move(*address), std::string(authority), std::move(target)};
}

bool Url::is_secure() const {
  const std::optional<os::IpAddress> ip = os::IpAddress::parse(address.host);
  return address.tls || address.host == "localhost" || (ip && ip->is_loopback());
}

}  // namespace proxyd::config
