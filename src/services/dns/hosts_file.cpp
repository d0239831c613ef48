#include "services/dns/hosts_file.h"

#include "core/base/text.h"
#include "services/dns/parsing.h"

namespace proxyd::dns {
namespace {

constexpr std::array<uint8_t, 4> kLoopback{127, 0, 0, 1};
constexpr os::IpAddress::Bytes kIpv6Loopback{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1};

}  // namespace

HostsFile::HostsFile(std::string_view text) {
  while (!text.empty()) add_line(take_until(text, '\n'));
}

void HostsFile::add_line(std::string_view line) {
  line = line.substr(0, line.find('#'));
  const auto address = os::IpAddress::parse(take_word(line));
  if (!address) return;
  for (std::string_view name = take_word(line); !name.empty(); name = take_word(line))
    addresses_[lowercase(without_trailing_dot(name))].push_back(*address);
}

std::vector<os::IpAddress> HostsFile::find(std::string_view name) const {
  name = without_trailing_dot(name);
  if (const auto entry = addresses_.find(std::string(name)); entry != addresses_.end()) return entry->second;
  if (name == "localhost" || name.ends_with(".localhost"))
    return {os::IpAddress::from_v4(kLoopback), os::IpAddress(kIpv6Loopback)};
  return {};
}

}  // namespace proxyd::dns
