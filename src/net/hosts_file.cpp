#include "net/hosts_file.h"

#include <algorithm>
#include <fstream>

#include "base/text.h"

namespace proxyd::net {
namespace {

constexpr std::array<uint8_t, 4> kLoopback{127, 0, 0, 1};

std::string_view take_word(std::string_view& rest) {
  constexpr std::string_view kSpaces = " \t\r";
  rest.remove_prefix(std::min(rest.find_first_not_of(kSpaces), rest.size()));
  const std::string_view word = rest.substr(0, rest.find_first_of(kSpaces));
  rest.remove_prefix(word.size());
  return word;
}

std::string_view without_root(std::string_view name) {
  return name.ends_with('.') ? name.substr(0, name.size() - 1) : name;
}

}  // namespace

HostsFile::HostsFile(std::string_view text) {
  while (!text.empty()) add_line(take_until(text, '\n'));
}

HostsFile HostsFile::read(const std::string& path) {
  HostsFile hosts;
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) hosts.add_line(line);
  return hosts;
}

void HostsFile::add_line(std::string_view line) {
  line = line.substr(0, line.find('#'));
  const auto address = os::IpAddress::parse(take_word(line));
  if (!address) return;
  for (std::string_view name = take_word(line); !name.empty(); name = take_word(line))
    addresses_[lowercase(without_root(name))].push_back(*address);
}

std::vector<os::IpAddress> HostsFile::find(std::string_view name) const {
  name = without_root(name);
  if (const auto entry = addresses_.find(std::string(name)); entry != addresses_.end()) return entry->second;
  if (name == "localhost" || name.ends_with(".localhost")) return {os::IpAddress::from_v4(kLoopback)};
  return {};
}

}  // namespace proxyd::net
