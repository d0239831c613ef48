#include "handlers/jobs/operation_queue.h"

#include <algorithm>

namespace proxyd::jobs {
namespace {

constexpr uint64_t kMaxWaitingBytes = 512 * kMiB;
// Each operation counts as at least this size, so the byte limit also caps their number at 32,768.
constexpr uint64_t kMinWeight = 16 * kKiB;

bool is_consumer_operation(const Operation& operation) {
  return std::holds_alternative<op::Lease>(operation) || std::holds_alternative<op::Renew>(operation) ||
         std::holds_alternative<op::EndLease>(operation);
}

}  // namespace

uint64_t size_of(const Operation& operation) {
  if (const auto* submit = std::get_if<op::Submit>(&operation)) return submit->request.size();
  if (const auto* end_lease = std::get_if<op::EndLease>(&operation)) return end_lease->answer.size();
  return 0;
}

std::vector<OperationQueue::Waiting> OperationQueue::push(Waiting waiting) {
  Entry& entry = entries_.emplace_back();
  entry.waiting = std::move(waiting);
  entry.place = std::prev(entries_.end());
  const Operation& operation = entry.waiting.operation;
  if (is_consumer_operation(operation)) {
    consumer_operations_.push_back(&entry);
  } else {
    client_operations_.set(entry, client_of(operation), std::max(size_of(operation), kMinWeight));
  }
  std::vector<Waiting> refused;
  while (client_operations_.total() > kMaxWaitingBytes)
    refused.push_back(take(client_operations_.largest()->newest()));
  return refused;
}

OperationQueue::Waiting OperationQueue::take_next() {
  const ClientUsage* client = client_operations_.next_in_turn();
  is_consumers_turn_ = !consumer_operations_.empty() && (!is_consumers_turn_ || client == nullptr);
  if (is_consumers_turn_) return take(*consumer_operations_.front());
  client_operations_.pass_turn();
  return take(client->oldest());
}

OperationQueue::Waiting OperationQueue::take(UsageEntry& usage) {
  auto& entry = static_cast<Entry&>(usage);
  if (is_consumer_operation(entry.waiting.operation)) consumer_operations_.pop_front();
  Waiting waiting = std::move(entry.waiting);
  entries_.erase(entry.place);
  return waiting;
}

}  // namespace proxyd::jobs
