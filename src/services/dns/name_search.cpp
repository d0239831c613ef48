#include "services/dns/name_search.h"

#include <algorithm>

#include "services/dns/parsing.h"

namespace proxyd::dns {
namespace {

using namespace std::chrono_literals;
using Status = DnsReply::Status;

// Some networks drop every query for one address family. Once one reply is conclusive, the other gets only
// this long to arrive.
constexpr Duration kWaitAfterAddresses = 3s;
constexpr Duration kWaitAfterNoName = 250ms;

bool is_not_found(Status status) { return status == Status::no_name || status == Status::no_address; }

// Combines the statuses when neither query returned an address. Some name servers return NXDOMAIN for a name
// that only lacks AAAA records, so NXDOMAIN is trusted only from the A query.
Status combine(Status ipv4, Status ipv6) {
  if (ipv4 == Status::no_name) return ipv4;
  if (is_not_found(ipv4) && is_not_found(ipv6)) return Status::no_address;
  return ipv4 == Status::timed_out && ipv6 != Status::failed ? Status::timed_out : Status::failed;
}

std::string_view describe(Status status) {
  switch (status) {
    case Status::no_name: return "there is no such name";
    case Status::no_address: return "the name has no address";
    case Status::timed_out: return "no name server answered in time";
    default: return "each name server failed, refused or could not be reached";
  }
}

NameAnswer answer_from(std::string source, const DnsReply& ipv4, const DnsReply& ipv6) {
  NameAnswer answer{.addresses = ipv4.addresses,
                    .source = std::move(source),
                    .ttl = std::min(ipv4.ttl, ipv6.ttl),
                    .ipv4_unknown = ipv4.status >= Status::failed,
                    .ipv6_unknown = ipv6.status >= Status::failed};
  answer.addresses.insert(answer.addresses.end(), ipv6.addresses.begin(), ipv6.addresses.end());
  return answer;
}

}  // namespace

NameSearch::NameSearch(io::Loop& loop, std::shared_ptr<DnsClient> client, std::string_view name,
                       NameService::Done done)
    : loop_(loop),
      client_(std::move(client)),
      bare_name_(without_trailing_dot(name)),
      done_(std::move(done)) {
  std::ranges::move(client_->conf().candidates_for(name), std::back_inserter(candidates_));
  query_next();
}

void NameSearch::query_next() {
  replies_ = std::make_shared<Replies>();
  query(DnsClient::Family::ipv4, &Replies::ipv4);
  if (client_->conf().no_aaaa) {
    replies_->ipv6 = DnsReply{Status::no_address};
  } else {
    query(DnsClient::Family::ipv6, &Replies::ipv6);
  }
}

void NameSearch::query(DnsClient::Family family, std::optional<DnsReply> Replies::*place) {
  client_->query(candidates_.front(), family,
                 [this, place, wanted = std::weak_ptr(replies_)](DnsReply reply) {
                   const std::shared_ptr<Replies> replies = wanted.lock();
                   if (!replies) return;
                   (*replies).*place = std::move(reply);
                   loop_.defer(check_replies_);
                 });
}

void NameSearch::check_replies() {
  const auto& [ipv4, ipv6] = *replies_;
  if (ipv4 && ipv6) return finish_candidate();
  if (ipv4 && ipv4->status == Status::no_name) return loop_.arm(second_reply_timer_, kWaitAfterNoName);
  if ((ipv4 && ipv4->status == Status::found) || (ipv6 && ipv6->status == Status::found))
    loop_.arm(second_reply_timer_, kWaitAfterAddresses);
}

void NameSearch::finish_candidate() {
  check_replies_.cancel();
  second_reply_timer_.cancel();
  const DnsReply ipv4 = replies_->ipv4.value_or(DnsReply());
  const DnsReply ipv6 = replies_->ipv6.value_or(DnsReply());
  replies_.reset();
  const std::string candidate = std::move(candidates_.front());
  candidates_.pop_front();
  if (ipv4.status == Status::found || ipv6.status == Status::found)
    return done_(answer_from(candidate, ipv4, ipv6));
  note_failure(candidate, combine(ipv4.status, ipv6.status));
  if (!candidates_.empty()) return query_next();
  failure_.cause = describe(worst_);
  done_(failure_);
}

void NameSearch::note_failure(const std::string& candidate, Status status) {
  worst_ = std::max(worst_, status);
  if (is_not_found(status)) return failure_.not_found_in.push_back(candidate);
  failure_.not_found_in_all = false;
  // After a timeout, a later search domain could match a different host with the same name, so only the name
  // as written is still tried.
  if (status == Status::timed_out && candidate != bare_name_)
    std::erase_if(candidates_, [this](const std::string& later) { return later != bare_name_; });
}

}  // namespace proxyd::dns
