#include "handlers/jobs/operation_queue.h"

#include <algorithm>

namespace proxyd::jobs {
namespace {

constexpr uint64_t kMostWaitingBytes = 512 * kMiB;
// Each operation counts as at least this, so one bound holds their number to 32,768 too.
constexpr uint64_t kLeastWeight = 16 * kKiB;

bool is_of_delivery(const Operation& operation) {
  return std::holds_alternative<op::Lease>(operation) || std::holds_alternative<op::Renew>(operation) ||
         std::holds_alternative<op::EndLease>(operation);
}

}  // namespace

uint64_t size_of(const Operation& operation) {
  if (const auto* submit = std::get_if<op::Submit>(&operation)) return submit->request.size();
  if (const auto* settle = std::get_if<op::EndLease>(&operation)) return settle->answer.size();
  return 0;
}

std::vector<OperationQueue::Waiting> OperationQueue::push(Waiting waiting) {
  Entry& entry = entries_.emplace_back();
  entry.waiting = std::move(waiting);
  entry.place = std::prev(entries_.end());
  const Operation& operation = entry.waiting.operation;
  if (is_of_delivery(operation)) {
    of_consumers_.push_back(&entry);
  } else {
    of_clients_.set(entry, client_of(operation), std::max(size_of(operation), kLeastWeight));
  }
  std::vector<Waiting> refused;
  while (of_clients_.total() > kMostWaitingBytes) refused.push_back(take(of_clients_.largest()->newest()));
  return refused;
}

OperationQueue::Waiting OperationQueue::take_next() {
  const Share* client = of_clients_.next_in_turn();
  is_consumers_turn_ = !of_consumers_.empty() && (!is_consumers_turn_ || client == nullptr);
  if (is_consumers_turn_) return take(*of_consumers_.front());
  of_clients_.pass_turn();
  return take(client->oldest());
}

OperationQueue::Waiting OperationQueue::take(Holding& holding) {
  auto& entry = static_cast<Entry&>(holding);
  if (is_of_delivery(entry.waiting.operation)) of_consumers_.pop_front();
  Waiting waiting = std::move(entry.waiting);
  entries_.erase(entry.place);
  return waiting;
}

}  // namespace proxyd::jobs
