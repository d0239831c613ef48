#include "simulation/sizing/daemon.h"

namespace proxyd::sim::sizing {

using State = balance::SlotHandle::State;

Daemon::Daemon(World& world, Application& application, const config::Backend& settings)
    : world_(world),
      application_(application),
      settings_(settings),
      shared_(std::move(*balance::SharedBackend::open(local_worker_, settings.name,
                                                      Callback::to<&Daemon::poll_soon>(this)))) {
  shared_->configure(1, settings_, world_.now());
  poll_regularly();
}

void Daemon::ask(const Work& work, std::function<void(bool)> done) {
  Call& call = *calls_.emplace_front(std::make_shared<Call>());
  call.daemon = this;
  call.work = work;
  call.done = std::move(done);
  call.place = calls_.begin();
  shared_->request(call.handle, {.target = work.target}, world_.now());
  if (call.handle.state() != State::waiting) return proceed(call);
  world_.after(settings_.queue.timeout, [this, weak = std::weak_ptr(*call.place)] {
    if (const std::shared_ptr<Call> waiter = weak.lock()) time_out(*waiter);
  });
}

void Daemon::proceed(Call& call) {
  if (call.handle.state() != State::granted) return finish(call, /*is_answered=*/false);
  application_.take(call.work, [this, &call] {
    world_.after(world_.rng.up_to(jitter_), [this, &call] { finish(call, /*is_answered=*/true); });
    return !call.handle.should_close_connection(world_.now());
  });
}

void Daemon::time_out(Call& call) {
  if (call.handle.state() != State::waiting || call.handle.ask_for_late_grant(world_.now())) return;
  call.handle.note_timeout(world_.now());
  finish(call, /*is_answered=*/false);
}

void Daemon::finish(Call& call, bool is_answered) {
  using Result = balance::SlotUse::Result;
  const bool is_error = call.work.kind == Work::Kind::fast_error;
  if (is_answered) call.handle.note_result(is_error ? Result::answered_with_error : Result::answered);
  call.handle.release(world_.now());
  refusals_ += is_answered ? 0 : 1;
  const std::function<void(bool)> done = std::move(call.done);
  calls_.erase(call.place);
  done(is_answered);
}

void Daemon::poll_soon() {
  world_.after(50us, [this] { shared_->poll(world_.now()); });
}

void Daemon::poll_regularly() {
  if (shared_->has_waiters()) shared_->poll(world_.now());
  world_.after(balance::SharedBackend::poll_interval(settings_.slots), [this] { poll_regularly(); });
}

}  // namespace proxyd::sim::sizing
