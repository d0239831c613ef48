#pragma once

#include <deque>
#include <optional>

#include "services/dns/dns_client.h"
#include "services/dns/name_service.h"

namespace proxyd::dns {

// Looks for one name in DNS, in each search domain in turn, by glibc's rules. Both families are asked for
// together, so they come from one domain. ares_search() stops at a SERVFAIL, and ares_getaddrinfo() does not
// say when only one family has failed.
class NameSearch : Pinned {
 public:
  // `done` is never called at once, and must not destroy the search.
  NameSearch(io::Loop& loop, std::shared_ptr<DnsClient> client, std::string_view name,
             NameService::Done done);

 private:
  struct Replies {
    std::optional<DnsReply> ipv4;
    std::optional<DnsReply> ipv6;
  };

  void ask_next();
  void ask(DnsClient::Family family, std::optional<DnsReply> Replies::*place);
  void review();
  void conclude();
  void note_failure(const std::string& candidate, DnsReply::Status status);

  io::Loop& loop_;
  std::shared_ptr<DnsClient> client_;
  std::string bare_name_;
  NameService::Done done_;
  std::deque<std::string> candidates_;  // the first is being asked for
  std::shared_ptr<Replies> replies_;    // for that one; queries that outlast it are not heard
  NameAnswer failure_{.not_found_in_all = true};
  DnsReply::Status worst_ = DnsReply::Status::no_name;
  io::Deferred review_{Callback::to<&NameSearch::review>(this)};
  Timer straggler_{Callback::to<&NameSearch::conclude>(this)};
};

}  // namespace proxyd::dns
