// The input is a hosts file. Each name must have the addresses that a simple reference parser finds, and each
// address must survive being formatted and parsed again.
#include <map>
#include <sstream>

#include "core/base/text.h"
#include "services/dns/hosts_file.h"
#include "support/input.h"

namespace proxyd::fuzz {
namespace {

using Names = std::map<std::string, std::vector<os::IpAddress>>;

std::vector<std::string> words_of(std::string_view line) {
  std::vector<std::string> words(1);
  for (const char c : line.substr(0, line.find('#'))) {
    if (c != ' ' && c != '\t' && c != '\r') {
      words.back() += c;
    } else if (!words.back().empty()) {
      words.emplace_back();
    }
  }
  if (words.back().empty()) words.pop_back();
  return words;
}

// Every name is returned with a trailing dot.
Names read_plainly(std::string_view text) {
  Names names;
  std::istringstream lines{std::string(text)};
  for (std::string line; std::getline(lines, line);) {
    const std::vector<std::string> words = words_of(line);
    const auto address = words.empty() ? std::nullopt : os::IpAddress::parse(words[0]);
    for (size_t at = 1; address && at < words.size(); ++at)
      names[lowercase(words[at]) + (words[at].ends_with('.') ? "" : ".")].push_back(*address);
  }
  return names;
}

}  // namespace

void check_input(std::string_view bytes) {
  const dns::HostsFile hosts(bytes);
  const Names names = read_plainly(bytes);
  for (const auto& [name, addresses] : names) {
    PROXYD_CHECK(hosts.find(name) == addresses);
    for (const os::IpAddress& address : addresses)
      PROXYD_CHECK(address.is_unix() || os::IpAddress::parse(address.to_string()) == address);
  }
  PROXYD_CHECK(names.contains("absent.test.") || hosts.find("absent.test").empty());
}

}  // namespace proxyd::fuzz
