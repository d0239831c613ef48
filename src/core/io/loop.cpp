#include "core/io/loop.h"

#include <algorithm>

namespace proxyd::io {
namespace {

constexpr Duration kWallOffsetLife = std::chrono::seconds(1);
// Keeps a wait within what every system call can express.
constexpr Duration kLongestWait = std::chrono::hours(1);

}  // namespace

Loop::Loop(Instant now) : now_(now), load_(now), timers_(now) { measure_wall_offset(); }

Loop::~Loop() { drop_unfinished_work(); }

void Loop::post(std::function<void()> work) {
  // Waking under the lock keeps the loop from running the work, and being destroyed, before wake() returns.
  const std::lock_guard lock(posted_mutex_);
  posted_.push_back(std::move(work));
  if (posted_.size() == 1) wake();
}

void Loop::run() {
  while (!stopping_) step(kForever);
  stopping_ = false;
  submit();
  end_turn(read_clock());
}

void Loop::stop() { stopping_ = true; }

void Loop::turn(Duration timeout) {
  step(timeout);
  submit();
  end_turn(read_clock());
}

void Loop::turn_with(Callback work) {
  update_clock();
  callback_start_ = now_;
  run_callback(work);
  serve_ready_sockets();
  run_deferred();
  send_flushed();
  submit();
}

void Loop::report_slow_callbacks(Duration threshold, SlowCallbackListener* listener) {
  if (slow_listener_ == nullptr) callback_start_ = read_clock();
  slow_threshold_ = threshold;
  slow_listener_ = listener;
}

void Loop::restart_callback_clock() {
  if (slow_listener_ != nullptr) callback_start_ = read_clock();
}

void Loop::time_callback(const CallbackName& name) {
  const Instant end = read_clock();
  const Duration took = end - std::exchange(callback_start_, end);
  if (took < slow_threshold_) return;
  slow_listener_->on_slow_callback(name, took);
  restart_callback_clock();
}

size_t Loop::limit_receive(size_t wanted) const {
  return receive_limit_ ? std::clamp(receive_limit_(), kSmallSize, wanted) : wanted;
}

void Loop::run_posted() {
  for (std::function<void()>& work : take_posted()) {
    call(CallbackName(work.target_type()), [&] { std::exchange(work, nullptr)(); });
  }
}

void Loop::drop_unfinished_work() {
  do {
    delete_disposed();
  } while (!take_posted().empty());
}

void Loop::step(Duration timeout) {
  delete_disposed();
  await_events(timeout);
  run_completions();
  run_timers();
  serve_ready_sockets();
  run_deferred();
  send_flushed();
}

void Loop::await_events(Duration timeout) {
  if (!deferred_.empty() || has_socket_work() || has_kernel_work()) {
    // A wait that cannot sleep counts as the last part of the turn's work.
    wait(Duration::zero());
    update_clock();
    pauses_.note_turn(now_, {});
    end_turn(now_);
  } else {
    // Not now_, or timers would be late by as long as the last turn took.
    const Instant start = read_clock();
    end_turn(start);
    const Duration longest = time_to_wait(timeout, start);
    wait(longest);
    update_clock();
    pauses_.note_turn(now_, longest);
    load_.add_idle(now_ - start);
  }
  turn_start_ = callback_start_ = now_;
}

void Loop::end_turn(Instant end) {
  if (turn_start_) load_.add_turn(*turn_start_, end);
  turn_start_.reset();
}

Duration Loop::time_to_wait(Duration timeout, Instant from) {
  if (const std::optional<Instant> due = timers_.next_wake()) timeout = std::min(timeout, *due - from);
  return std::clamp(timeout, Duration::zero(), kLongestWait);
}

void Loop::update_clock() {
  now_ = read_clock();
  if (now_ >= wall_offset_expiry_) measure_wall_offset();
}

void Loop::measure_wall_offset() {
  wall_offset_ = std::chrono::system_clock::now().time_since_epoch() - now_.time_since_epoch();
  wall_offset_expiry_ = now_ + kWallOffsetLife;
}

// By value, since the callback may destroy its holder.
void Loop::run_callback(Callback callback) { call(CallbackName(callback.target_type()), callback); }

void Loop::run_timers() {
  while (Timer* timer = timers_.pop_due(now_)) {
    const std::optional<Instant> later = pauses_.postponement(timer->deadline(), now_);
    later ? timers_.arm(*timer, *later) : run_callback(timer->callback());
  }
}

void Loop::run_deferred() {
  List<Deferred> due;
  due.take_all(deferred_);
  while (const Deferred* work = due.pop_front()) run_callback(work->callback());
}

void Loop::delete_disposed() {
  while (const Disposable* object = disposed_.pop_front()) delete object;
}

std::vector<std::function<void()>> Loop::take_posted() {
  const std::lock_guard lock(posted_mutex_);
  return std::exchange(posted_, {});
}

}  // namespace proxyd::io
