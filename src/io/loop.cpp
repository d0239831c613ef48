#include "io/loop.h"

#include <algorithm>

namespace proxyd::io {
namespace {

constexpr Duration kWallOffsetLife = std::chrono::seconds(1);
// Keeps a wait within what every system call can express.
constexpr Duration kLongestWait = std::chrono::hours(1);

}  // namespace

Loop::Loop(Instant now) : now_(now), timers_(now) { measure_wall_offset(); }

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
}

void Loop::stop() { stopping_ = true; }

void Loop::turn(Duration patience) {
  step(patience);
  submit();
}

void Loop::run_posted() {
  for (std::function<void()>& work : take_posted()) {
    call([&] { std::exchange(work, nullptr)(); });
  }
}

void Loop::drop_unfinished_work() {
  do {
    delete_disposed();
  } while (!take_posted().empty());
}

void Loop::step(Duration patience) {
  delete_disposed();
  wait(time_to_wait(patience));
  update_clock();
  run_completions();
  run_timers();
  serve_ready_sockets();
  run_deferred();
  send_flushed();
}

Duration Loop::time_to_wait(Duration patience) {
  if (!deferred_.empty() || has_socket_work()) return Duration::zero();
  // Not from now_, or timers would be late by as long as the last turn took.
  if (const std::optional<Instant> due = timers_.next_wake())
    patience = std::min(patience, *due - read_clock());
  return std::clamp(patience, Duration::zero(), kLongestWait);
}

void Loop::update_clock() {
  now_ = read_clock();
  if (now_ >= wall_offset_expiry_) measure_wall_offset();
}

void Loop::measure_wall_offset() {
  wall_offset_ = std::chrono::system_clock::now().time_since_epoch() - now_.time_since_epoch();
  wall_offset_expiry_ = now_ + kWallOffsetLife;
}

void Loop::run_timers() {
  while (const Timer* timer = timers_.pop_due(now_)) call(Callback(timer->callback()));
}

void Loop::run_deferred() {
  List<Deferred> due;
  due.take_all(deferred_);
  while (const Deferred* work = due.pop_front()) call(Callback(work->callback()));
}

void Loop::delete_disposed() {
  while (const Disposable* object = disposed_.pop_front()) delete object;
}

std::vector<std::function<void()>> Loop::take_posted() {
  const std::lock_guard lock(posted_mutex_);
  return std::exchange(posted_, {});
}

}  // namespace proxyd::io
