#include "simulation/sizing/application.h"

#include <utility>

namespace proxyd::sim::sizing {

void Application::take(const Work& work, std::function<void()> answer) {
  if (work.kind != Work::Kind::threaded) return world_.after(work.time, std::move(answer));
  const bool barges = barging_odds_ > 0 && world_.rng.one_in(barging_odds_);
  backlog_.insert(barges ? backlog_.begin() : backlog_.end(), {work.time, world_.now(), std::move(answer)});
  start_work();
}

void Application::set_threads(size_t threads) {
  account();
  threads_ = threads;
  start_work();
}

void Application::restart_totals() {
  account();
  totals_ = {};
}

const Application::Totals& Application::totals() {
  account();
  return totals_;
}

void Application::account() {
  const Duration time = world_.now() - std::exchange(accounted_until_, world_.now());
  totals_.busy += time * std::min(busy_, threads_);
  totals_.capacity += time * threads_;
}

void Application::start_work() {
  account();
  for (; busy_ < threads_ && !backlog_.empty(); backlog_.pop_front()) {
    Pending& next = backlog_.front();
    ++busy_;
    next.time = std::chrono::duration_cast<Duration>(next.time * slowness_);
    totals_.work += next.time;
    totals_.waits += world_.now() - next.arrived;
    world_.after(next.time, [this, answer = std::move(next.answer)] {
      account();
      --busy_;
      answer();
      start_work();
    });
  }
}

}  // namespace proxyd::sim::sizing
