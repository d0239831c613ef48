// The input is a resolv.conf. The parsed result must stay within its limits, be the same with CRLF line ends,
// and list each candidate name only once.
#include "services/dns/resolv_conf.h"

#include <set>

#include "core/base/check.h"
#include "support/input.h"

namespace proxyd::fuzz {

void check_input(std::string_view bytes) {
  using dns::ResolvConf;
  const ResolvConf conf = ResolvConf::parse(bytes, {});
  PROXYD_CHECK(!conf.servers.empty() && conf.servers.size() <= ResolvConf::kMaxServers);
  PROXYD_CHECK(conf.search.size() <= ResolvConf::kMaxDomains);

  std::string with_crlf;
  for (const char c : bytes) with_crlf += c == '\n' ? std::string("\r\n") : std::string(1, c);
  PROXYD_CHECK(ResolvConf::parse(with_crlf, {}) == conf);

  for (const std::string_view name : {"app", "app.test", "app.test."}) {
    const std::vector<std::string> candidates = conf.candidates_for(name);
    PROXYD_CHECK(!candidates.empty());
    PROXYD_CHECK(std::set(candidates.begin(), candidates.end()).size() == candidates.size());
  }
}

}  // namespace proxyd::fuzz
