#include "services/fleet/link.h"

#include "core/base/text.h"
#include "services/fleet/rate_limiter.h"
#include "services/limits/siphash.h"
#include "services/telemetry/log.h"

namespace proxyd::fleet {
namespace {

constexpr Duration kRetryPause = std::chrono::milliseconds(250);
constexpr Duration kTickInterval = std::chrono::seconds(1);
// The log hears of a rejoin only after this, so that a Redis that comes and goes makes one outage.
constexpr Duration kSettlingTime = std::chrono::seconds(2);

}  // namespace

Link::Link(const WorkerParts& worker, Session::Threads& threads, config::RedisServer server)
    : worker_(worker), threads_(threads), server_(std::move(server)) {
  const uint64_t hash = limits::siphash({}, server_.to_string()) | 1U;
  if (status_.server != hash) status_.start_over(hash);
  worker_.local_worker.listen(wake_);
  connect();
}

Link::~Link() {
  ipc::WorkerId self = worker_.local_worker.id();
  status_.holder.compare_exchange_strong(self, ipc::WorkerId::none);
}

void Link::on_reloaded() {
  if (joined_) joined_->purges.catch_up();
}

void Link::connect() {
  session_.emplace(worker_.loop, threads_, server_, outbox_.daemon_id(),
                   static_cast<Session::Handler&>(*this));
}

void Link::on_joined() {
  joined_.emplace(worker_, outbox_, *session_, [this](const Result<>& outcome) {
    note_purge_outcome(status_.refuses_to_give_purges, outcome);
  });
  become_holder();
  tick();
}

void Link::become_holder() {
  status_.holder = worker_.local_worker.id();
  status_.state = LinkState::up;
}

void Link::on_failed(const Error& error) {
  joined_.reset();
  session_.reset();
  tick_.cancel();
  worker_.loop.arm(retry_, kRetryPause);
  if (has_holder() && !is_holder()) return;
  stop_awaiting_purges(worker_.cache);
  status_.holder = ipc::WorkerId::none;
  status_.set_error(error.message);
  status_.state = LinkState::down;
  if (status_.has_logged_outage.exchange(true)) return;
  ++status_.outages;
  telemetry::log(telemetry::Level::warn,
                 concat("fleet: ", error.message, "; this daemon goes on by itself, and keeps trying"));
}

// Wake-ups may be lost, so this also does all that they would.
void Link::tick() {
  worker_.loop.arm(tick_, kTickInterval);
  if (!has_holder()) become_holder();
  if (worker_.loop.now() >= joined_->at + kSettlingTime && status_.has_logged_outage.exchange(false))
    telemetry::log(telemetry::Level::info, concat("fleet: rejoined at ", server_.to_string()));
  joined_->was_just_refused = false;
  send();
  joined_->purges.catch_up();
  if (!joined_->checking_publisher) joined_->checking_publisher = session_->publish({}, [] {});
  if (joined_->checking) return;
  // A primary that has been replaced still accepts PUBLISH, which then reaches nobody.
  const auto check = [](redis::Connection& connection) -> Result<> {
    const auto replies = execute_all(connection, std::array{redis::Command{"PING"}});
    return replies ? connection.check_primary() : replies.error();
  };
  joined_->checking = session_->run(check, [] {});
}

void Link::send() {
  if (!joined_ || !is_holder()) return;
  joined_->charges.advance();
  if (!joined_->sending_purges && !joined_->was_just_refused && outbox_.has_purges()) send_purges();
}

void Link::send_purges() {
  // A Redis that is nearly full could take the start of a batch at every try.
  Outbox::Purges purges = outbox_.peek_purges(status_.refuses_to_take_purges ? 1 : PurgeLog::kMostAtOnce);
  const auto append = [items = std::move(purges.items),
                       announce =
                           session_->announcing(Message::Kind::purge_added)](redis::Connection& connection) {
    if (Result<> appended = PurgeLog(connection).append(items); !appended) return appended;
    // The code is dropped, since a Redis that refuses to publish is of no use for rates either.
    const Result<> announced = announce(connection);
    return announced ? announced : Error{announced.error().message};
  };
  joined_->sending_purges =
      session_->attempt(append, [this, last = purges.last_number](const Result<>& outcome) {
        note_purge_outcome(status_.refuses_to_take_purges, outcome);
        joined_->was_just_refused = !outcome;
        if (outcome) outbox_.remove_purges_through(last);
        send();
      });
}

void Link::note_purge_outcome(std::atomic<bool>& is_refused, const Result<>& outcome) {
  if (!is_holder()) return;
  const bool were_refused = status_.are_purges_refused();
  if (!outcome) status_.set_error(outcome.error().message);
  is_refused = !outcome;
  if (status_.are_purges_refused() == were_refused) return;
  if (outcome) return telemetry::log(telemetry::Level::info, "fleet: Redis no longer refuses purges");
  telemetry::log(telemetry::Level::warn,
                 concat("fleet: purges wait, but rates are still shared: ", outcome.error().message));
}

void Link::on_message(const Message& message, Instant received_at) {
  if (message.kind == Message::Kind::purge_added && joined_) joined_->purges.catch_up();
  if (!is_holder() || worker_.loop.now() - received_at > Message::kOldest) return;
  pay_for(message.charges, received_at - message.age, worker_.addresses, worker_.local_worker);
}

}  // namespace proxyd::fleet
