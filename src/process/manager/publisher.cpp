#include "process/manager/publisher.h"

namespace proxyd::manager {
namespace {

// A worker reads an update on its loop, so each is kept small.
constexpr size_t kUpdateBytes = 128 * kKiB;
constexpr size_t kBytesBesidePem = 512;
// A provisional update is not paced, and a socket queues only so many messages.
constexpr size_t kProvisionalBytes = 512 * kKiB;

}  // namespace

void Publisher::publish(certificates::Entry entry) {
  certificates::Entry*& queued = queued_[entry.name];
  if (queued == nullptr) queued = &queue_.emplace_back();
  if (!entry.issued) entry.issued = std::move(queued->issued);
  if (!entry.challenge) entry.challenge = std::move(queued->challenge);
  *queued = std::move(entry);
  loop_.defer(advance_soon_);
}

void Publisher::publish_provisionally(std::vector<certificates::Entry> entries) {
  Entries rest(std::make_move_iterator(entries.begin()), std::make_move_iterator(entries.end()));
  while (!rest.empty()) send_some(rest, /*is_provisional=*/true);
}

Publisher::Handle Publisher::when_delivered(std::function<void()> done) {
  auto handle = std::make_shared<std::function<void()>>(std::move(done));
  waiters_.emplace_back(sent_ + queue_.size(), handle);
  loop_.defer(advance_soon_);
  return handle;
}

void Publisher::on_relayed(uint64_t count) {
  unconfirmed_ -= std::min(count, unconfirmed_);
  loop_.defer(advance_soon_);
}

void Publisher::send_some(Entries& entries, bool is_provisional) {
  certificates::Update update{.is_provisional = is_provisional};
  for (size_t bytes = 0; !entries.empty() && bytes < (is_provisional ? kProvisionalBytes : kUpdateBytes);) {
    const certificates::Entry& entry = update.entries.emplace_back(std::move(entries.front()));
    entries.pop_front();
    bytes += kBytesBesidePem + (entry.challenge ? entry.challenge->pem.size() : 0) +
             (entry.issued ? entry.issued->pem.size() : 0);
    if (!is_provisional) sent_ += queued_.erase(entry.name);
  }
  ++unconfirmed_;
  send_(update.encode());
}

void Publisher::advance() {
  if (unconfirmed_ > 0) return;
  while (!waiters_.empty() && waiters_.front().first <= sent_) {
    const Handle waiter = waiters_.front().second.lock();
    waiters_.pop_front();
    if (waiter) (*waiter)();
  }
  if (!queue_.empty()) send_some(queue_, /*is_provisional=*/false);
}

}  // namespace proxyd::manager
