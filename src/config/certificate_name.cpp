#include "config/certificate_name.h"

#include <algorithm>

#include "core/base/text.h"
#include "core/os/ip_address.h"

namespace proxyd::config {
namespace {

constexpr size_t kLongestDnsName = 253;
constexpr size_t kLongestDnsLabel = 63;
constexpr CharSet kDnsLabelCharacters = CharSet::alphanumerics_and("-");

bool is_dns_label(std::string_view label) {
  return !label.empty() && label.size() <= kLongestDnsLabel && kDnsLabelCharacters.contains_all(label) &&
         label.front() != '-' && label.back() != '-';
}

Result<> check_labels(std::string_view name) {
  if (std::ranges::any_of(name, [](unsigned char c) { return c >= 0x80; }))
    return Error{"is not ASCII: write an international name in its xn-- form"};
  if (name.find_first_of(", ") != kNowhere) return Error{"is more than one name: give each by itself"};
  if (name.find_first_of(":/") != kNowhere)
    return Error{"is more than a name: leave out any scheme, port and path"};
  if (name.find('*') != kNowhere) return Error{"may have * only as its first label, as in *.example.com"};
  for (std::string_view rest = name;;) {
    const bool is_last = rest.find('.') == kNowhere;
    const std::string_view label = take_until(rest, '.');
    if (!is_dns_label(label) || (is_last && std::ranges::all_of(label, is_digit)))
      return Error{"cannot have a certificate: a name has only letters, digits and hyphens between its dots"};
    if (is_last) return {};
  }
}

bool is_link_local(const os::IpAddress& ip) {
  const os::IpAddress::Bytes& bytes = ip.bytes();
  return ip.is_v4() ? bytes[12] == 169 && bytes[13] == 254 : bytes[0] == 0xfe && (bytes[1] & 0xc0) == 0x80;
}

}  // namespace

Result<std::string> parse_certificate_name(std::string_view text) {
  std::string name = name_of_host(lowercase(trim(text)));
  if (const std::optional<os::IpAddress> ip = os::IpAddress::parse(name)) {
    if (ip->is_unix() || name == "0.0.0.0") return Error{"is not the address of one machine"};
    return ip->to_string();
  }
  if (name.ends_with('.')) name.pop_back();
  if (name.size() > kLongestDnsName) return Error{concat("is longer than ", kLongestDnsName, " characters")};
  const Result<> checked = check_labels(std::string_view(name).substr(name.starts_with("*.") ? 2 : 0));
  if (!checked) return checked.error();
  return name;
}

bool is_local_name(std::string_view name) {
  if (const std::optional<os::IpAddress> ip = os::IpAddress::parse(name))
    return ip->is_loopback() || ip->is_private() || is_link_local(*ip);
  return std::ranges::any_of(kLocalDomains, [name](std::string_view domain) {
    return name == domain || (name.ends_with(domain) && name[name.size() - domain.size() - 1] == '.');
  });
}

std::string wildcard_over(std::string_view name) {
  const size_t dot = name.find('.');
  return dot == kNowhere ? std::string() : concat('*', name.substr(dot));
}

std::string name_of_host(std::string_view host) {
  if (!host.starts_with('[') || !host.ends_with(']')) return std::string(host);
  const std::optional<os::IpAddress> ip = os::IpAddress::parse(host.substr(1, host.size() - 2));
  return ip ? ip->to_string() : std::string(host);
}

}  // namespace proxyd::config
