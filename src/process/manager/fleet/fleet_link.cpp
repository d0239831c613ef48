#include "process/manager/fleet/fleet_link.h"

#include "core/base/text.h"
#include "services/telemetry/log.h"

namespace proxyd::manager {
namespace {

// This is also the wait before a new connection. script.lua counts a daemon as alive for six times as long.
constexpr Duration kIdlePoll = std::chrono::milliseconds(500);
// One change is usually followed by others, since an order has several steps.
constexpr Duration kBusyPoll = std::chrono::milliseconds(50);
constexpr Duration kBusySpell = std::chrono::seconds(2);
// A shorter outage, such as a restart of Redis, makes no daemon order by itself.
constexpr Duration kOutageGrace = std::chrono::seconds(3);
constexpr Duration kTimeToShowUp = 3 * kIdlePoll;
// Refusals that are closer together count as one, for the log.
constexpr Duration kRefusalGap = std::chrono::minutes(1);
constexpr size_t kUrgentPerBatch = 256;
constexpr size_t kRoutinePerBatch = 32;

}  // namespace

struct FleetLink::Batch {
  std::vector<std::string> abstentions;
  std::vector<Exchange> exchanges;
  Result<SharedStore::Reply> reply = Error{"the certificate manager ran out of memory"};
};

FleetLink::FleetLink(io::Loop& loop, io::ThreadPool& pool, config::RedisServer server, std::string directory)
    : loop_(loop), pool_(pool), server_(std::move(server)), directory_(std::move(directory)) {
  loop_.arm(timer_, {});
}

FleetLink::~FleetLink() {
  if (interrupt_) interrupt_->trigger();
}

void FleetLink::add(const std::string& name, Participant& participant) {
  slots_[name] = {&participant};
  request_exchange(name, Urgency::routine);
}

void FleetLink::request_exchange(const std::string& name, Urgency urgency) {
  Slot& slot = slots_.at(name);
  if (slot.queued && *slot.queued <= urgency) return;
  slot.queued = urgency;
  queue(urgency).push_back(name);
  if (!unanswered_since_) loop_.arm(timer_, {});
}

bool FleetLink::is_down() const {
  return unanswered_since_ && loop_.unpaused_now() - *unanswered_since_ >= kOutageGrace;
}

void FleetLink::sync() {
  if (!unanswered_since_) unanswered_since_ = loop_.unpaused_now();
  const auto batch = std::make_shared<Batch>();
  batch->abstentions = std::exchange(abstentions_, {});
  fill_from(Urgency::urgent, kUrgentPerBatch, *batch);
  fill_from(Urgency::routine, kRoutinePerBatch, *batch);
  if (const Result<> submitted = submit(batch); !submitted) on_failed(*batch, submitted.error());
}

void FleetLink::fill_from(Urgency urgency, size_t most, Batch& batch) {
  for (std::deque<std::string>& names = queue(urgency); !names.empty() && most > 0; names.pop_front()) {
    const auto found = slots_.find(names.front());
    if (found == slots_.end() || found->second.queued != urgency) continue;
    Slot& slot = found->second;
    slot.queued.reset();
    slot.awaits_reply = true;
    slot.participant->fill(batch.exchanges.emplace_back(Exchange{.name = names.front()}));
    --most;
  }
}

Result<> FleetLink::submit(const std::shared_ptr<Batch>& batch) {
  if (!store_) {
    const Result<std::shared_ptr<redis::Interrupt>> interrupt = redis::Interrupt::create();
    if (!interrupt) return Error{interrupt.error().message, EPERM};
    interrupt_ = *interrupt;
    store_ = std::make_shared<SharedStore>(server_, directory_, member_, interrupt_);
  }
  task_ = pool_.submit(
      [store = store_, batch] { batch->reply = store->sync(batch->abstentions, batch->exchanges); },
      [this, batch](const std::exception_ptr& /*thrown*/) {
        batch->reply ? on_synced(*batch) : on_failed(*batch, batch->reply.error());
      });
  return task_ ? Result<>() : Error{"the certificate manager cannot start a thread", EPERM};
}

void FleetLink::on_synced(const Batch& batch) {
  const SharedStore::Reply& reply = *batch.reply;
  unanswered_since_.reset();
  if (!reply.changed.empty()) busy_until_ = loop_.now() + kBusySpell;
  loop_.arm(timer_, loop_.now() < busy_until_ ? kBusyPoll : kIdlePoll);
  if (reply.may_have_missed_changes) {
    members_known_at_ = loop_.now() + kTimeToShowUp;
    for (const auto& [name, slot] : slots_) request_exchange(name, Urgency::routine);
  }
  for (size_t i = 0; i < reply.views.size(); ++i) {
    const std::string& name = batch.exchanges[i].name;
    const auto found = slots_.find(name);
    if (found == slots_.end() || !std::exchange(found->second.awaits_reply, false)) continue;
    found->second.participant->take(reply.views[i]);
  }
  for (const std::string& name : reply.changed)
    slots_.contains(name) ? request_exchange(name) : abstentions_.push_back(name);
  if (!queue(Urgency::urgent).empty() || !queue(Urgency::routine).empty()) loop_.arm(timer_, {});
}

// A worker logs the daemon's one line about an outage.
void FleetLink::on_failed(const Batch& batch, const Error& error) {
  for (const Exchange& exchange : batch.exchanges) {
    if (slots_.contains(exchange.name)) request_exchange(exchange.name, Urgency::routine);
  }
  const bool is_refusal = error.code == EPERM;
  const bool is_news = is_refusal && (!last_refusal_ || loop_.now() - *last_refusal_ > kRefusalGap);
  if (is_refusal) last_refusal_ = loop_.now();
  telemetry::log(is_news ? telemetry::Level::warn : telemetry::Level::debug,
                 concat("cannot share certificates, so this daemon gets its own: ", error.message));
  loop_.arm(timer_, kIdlePoll);
}

}  // namespace proxyd::manager
