#include "services/dns/name_search.h"

#include <algorithm>

#include "services/dns/parsing.h"

namespace proxyd::dns {
namespace {

using namespace std::chrono_literals;
using Status = DnsReply::Status;

// Some networks drop every query for one family. So once one reply settles the matter, the other has only so
// long to come.
constexpr Duration kWaitAfterAddresses = 3s;
constexpr Duration kWaitAfterNoName = 250ms;

bool is_denial(Status status) { return status == Status::no_name || status == Status::no_address; }

// Of a name for which neither query gave an address. Some name servers say "no such name" of a name that only
// lacks AAAA records, so that is believed of A alone.
Status combine(Status ipv4, Status ipv6) {
  if (ipv4 == Status::no_name) return ipv4;
  if (is_denial(ipv4) && is_denial(ipv6)) return Status::no_address;
  return ipv4 == Status::silence && ipv6 != Status::failed ? Status::silence : Status::failed;
}

std::string_view describe(Status status) {
  switch (status) {
    case Status::no_name: return "there is no such name";
    case Status::no_address: return "the name has no address";
    case Status::silence: return "no name server answered in time";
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
    : loop_(loop), client_(std::move(client)), bare_name_(without_root(name)), done_(std::move(done)) {
  std::ranges::move(client_->conf().candidates_for(name), std::back_inserter(candidates_));
  ask_next();
}

void NameSearch::ask_next() {
  replies_ = std::make_shared<Replies>();
  ask(DnsClient::Family::ipv4, &Replies::ipv4);
  if (client_->conf().no_aaaa) {
    replies_->ipv6 = DnsReply{Status::no_address};
  } else {
    ask(DnsClient::Family::ipv6, &Replies::ipv6);
  }
}

void NameSearch::ask(DnsClient::Family family, std::optional<DnsReply> Replies::*place) {
  client_->ask(candidates_.front(), family, [this, place, wanted = std::weak_ptr(replies_)](DnsReply reply) {
    const std::shared_ptr<Replies> replies = wanted.lock();
    if (!replies) return;
    (*replies).*place = std::move(reply);
    loop_.defer(review_);
  });
}

void NameSearch::review() {
  const auto& [ipv4, ipv6] = *replies_;
  if (ipv4 && ipv6) return conclude();
  if (ipv4 && ipv4->status == Status::no_name) return loop_.arm(straggler_, kWaitAfterNoName);
  if ((ipv4 && ipv4->status == Status::found) || (ipv6 && ipv6->status == Status::found))
    loop_.arm(straggler_, kWaitAfterAddresses);
}

void NameSearch::conclude() {
  review_.cancel();
  straggler_.cancel();
  const DnsReply ipv4 = replies_->ipv4.value_or(DnsReply());
  const DnsReply ipv6 = replies_->ipv6.value_or(DnsReply());
  replies_.reset();
  const std::string candidate = std::move(candidates_.front());
  candidates_.pop_front();
  if (ipv4.status == Status::found || ipv6.status == Status::found)
    return done_(answer_from(candidate, ipv4, ipv6));
  note_failure(candidate, combine(ipv4.status, ipv6.status));
  if (!candidates_.empty()) return ask_next();
  failure_.cause = describe(worst_);
  done_(failure_);
}

void NameSearch::note_failure(const std::string& candidate, Status status) {
  worst_ = std::max(worst_, status);
  if (is_denial(status)) return failure_.not_found_in.push_back(candidate);
  failure_.not_found_in_all = false;
  // A later domain may have another host of that name, so silence leaves only the name as it is written.
  if (status == Status::silence && candidate != bare_name_)
    std::erase_if(candidates_, [this](const std::string& later) { return later != bare_name_; });
}

}  // namespace proxyd::dns
