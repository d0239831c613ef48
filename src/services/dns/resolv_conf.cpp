#include "services/dns/resolv_conf.h"

#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstdlib>

#include "core/base/text.h"
#include "services/dns/parsing.h"

namespace proxyd::dns {
namespace {

constexpr uint16_t kDnsPort = 53;
constexpr uint64_t kMaxDots = 15;
constexpr uint64_t kMaxTimeoutSeconds = 30;

void add_server(ResolvConf& conf, std::string_view word) {
  const std::optional<os::IpAddress> ip = os::IpAddress::parse(word);
  if (ip && conf.servers.size() < ResolvConf::kMaxServers) conf.servers.emplace_back(*ip, kDnsPort);
}

// A line with no domain changes nothing.
void set_search(ResolvConf& conf, std::string_view words) {
  std::vector<std::string> domains;
  while (domains.size() < ResolvConf::kMaxDomains) {
    std::string_view domain = take_word(words);
    if (domain.empty()) break;
    if (domain.starts_with('.')) domain.remove_prefix(1);
    domains.push_back(lowercase(without_trailing_dot(domain)));
  }
  if (!domains.empty()) conf.search = std::move(domains);
}

void set_options(ResolvConf& conf, std::string_view words) {
  for (std::string_view word = take_word(words); !word.empty(); word = take_word(words)) {
    const std::string_view name = take_until(word, ':');
    const std::optional<uint64_t> number = parse_decimal(word);
    if (name == "ndots" && number) conf.ndots = std::min(*number, kMaxDots);
    if (name == "timeout" && number)
      conf.timeout = std::chrono::seconds(std::min(*number, kMaxTimeoutSeconds));
    if (name == "use-vc") conf.use_tcp = true;
    if (name == "no-aaaa") conf.no_aaaa = true;
    if (name == "no-tld-query" || name == "no_tld_query") conf.no_tld_query = true;
  }
}

}  // namespace

ResolvConf::Environment ResolvConf::Environment::of_process() {
  Environment environment;
  if (const char* domains = std::getenv("LOCALDOMAIN")) environment.local_domain = domains;
  if (const char* options = std::getenv("RES_OPTIONS")) environment.options = options;
  std::array<char, HOST_NAME_MAX + 1> name{};
  if (gethostname(name.data(), name.size()) == 0) environment.host_name = name.data();
  return environment;
}

ResolvConf ResolvConf::parse(std::string_view text, const Environment& environment) {
  ResolvConf conf;
  std::string_view own_domain = environment.host_name;
  take_until(own_domain, '.');
  set_search(conf, own_domain);
  while (!text.empty()) {
    std::string_view line = take_until(text, '\n');
    line = line.substr(0, line.find_first_of("#;"));
    const std::string_view keyword = take_word(line);
    if (keyword == "nameserver") add_server(conf, take_word(line));
    if (keyword == "domain") set_search(conf, take_word(line));
    if (keyword == "search") set_search(conf, line);
    if (keyword == "options") set_options(conf, line);
  }
  if (environment.local_domain) {
    conf.search.clear();
    set_search(conf, *environment.local_domain);
  }
  set_options(conf, environment.options);
  if (conf.servers.empty()) add_server(conf, "127.0.0.1");
  return conf;
}

std::vector<std::string> ResolvConf::candidates_for(std::string_view name) const {
  if (name.ends_with('.')) return {std::string(without_trailing_dot(name))};
  std::vector<std::string> candidates;
  const auto add = [&](std::string_view domain) {
    std::string full = concat(name, domain.empty() ? "" : ".", domain);
    if (std::ranges::find(candidates, full) == candidates.end()) candidates.push_back(std::move(full));
  };
  const auto dots = static_cast<uint64_t>(std::ranges::count(name, '.'));
  if (dots >= ndots) add("");
  for (const std::string& domain : search) add(domain);
  if (dots > 0 || search.empty() || !no_tld_query) add("");
  return candidates;
}

}  // namespace proxyd::dns
