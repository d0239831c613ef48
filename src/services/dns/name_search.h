#pragma once

#include <deque>
#include <optional>

#include "services/dns/dns_client.h"
#include "services/dns/name_service.h"

namespace proxyd::dns {

// Looks up one name in DNS, trying each search domain in turn by glibc's rules. A and AAAA are queried
// together, so both come from the same domain. c-ares's own functions do not fit: ares_search() stops at a
// SERVFAIL, and ares_getaddrinfo() does not report that only one family failed.
class NameSearch : Pinned {
 public:
  // `done` is never called from the constructor, and must not destroy the search.
  NameSearch(io::Loop& loop, std::shared_ptr<DnsClient> client, std::string_view name,
             NameService::Done done);

 private:
  struct Replies {
    std::optional<DnsReply> ipv4;
    std::optional<DnsReply> ipv6;
  };

  void query_next();
  void query(DnsClient::Family family, std::optional<DnsReply> Replies::*place);
  void check_replies();
  void finish_candidate();
  void note_failure(const std::string& candidate, DnsReply::Status status);

  io::Loop& loop_;
  std::shared_ptr<DnsClient> client_;
  std::string bare_name_;
  NameService::Done done_;
  std::deque<std::string> candidates_;  // the first is being queried
  std::shared_ptr<Replies> replies_;    // for the first candidate; replacing it discards late replies
  NameAnswer failure_{.not_found_in_all = true};
  DnsReply::Status worst_ = DnsReply::Status::no_name;
  io::Deferred check_replies_{Callback::to<&NameSearch::check_replies>(this)};
  Timer second_reply_timer_{Callback::to<&NameSearch::finish_candidate>(this)};
};

}  // namespace proxyd::dns
