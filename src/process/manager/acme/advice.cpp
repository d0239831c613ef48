#include "process/manager/acme/advice.h"

#include "core/base/text.h"

namespace proxyd::manager {
namespace {

constexpr auto kAdvice = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"caa", "check that the name's CAA records in DNS allow this authority"},
    {"externalAccountRequired", "set `acme.eab` to the credentials that the authority gave you"},
    {"invalidContact", "check `acme.email`"},
    {"invalidEmail", "check `acme.email`"},
    {"unsupportedContact", "check `acme.email`"},
    {"invalidProfile", "check `acme.profile`"},
    {"rateLimited",
     "check the authority's rate limits, and that `state_dir` is kept from one start to the next"},
    {"rejectedIdentifier",
     "check the name: it must be in a public domain, or end in .internal for a local certificate, and an IP "
     "address may need `acme.profile`"},
    {"serverInternal", "check the authority's status page"},
    {"unauthorized", "check `acme.eab`; if the account was closed, remove its account.key from `state_dir`"},
    {"unsupportedIdentifier", "check that the authority certifies this kind of name"},
    {"userActionRequired", "do what the authority asks, and then run `proxyctl certificates renew`"},
});

}  // namespace

std::string_view advice_on_problem(std::string_view type) {
  const auto* found = std::ranges::find_if(kAdvice, [type](const auto& row) { return row.first == type; });
  return found != kAdvice.end() ? found->second
                                : "check the `acme` settings, and the authority's status page";
}

std::string advice_on_validation(std::string_view type, ChallengeType challenge, std::string_view name) {
  if (type == "caa" || type == "rateLimited" || type == "serverInternal")
    return std::string(advice_on_problem(type));
  if (challenge == ChallengeType::dns)
    return "check that `acme.dns_hook` returns only once every name server gives the TXT record";
  return concat("check that the A and AAAA records of ", name, " in DNS lead to this machine, and that port ",
                challenge == ChallengeType::http ? "80 is open to the internet and reaches a plain listener"
                                                 : "443 is open to the internet and reaches a listener with "
                                                   "`tls: auto`, with nothing in front that ends TLS");
}

}  // namespace proxyd::manager
