#include "simulation/sizing/application.h"

#include <utility>

namespace proxyd::sim::sizing {

// One process tends to accept several new connections in a row, however busy it is.
size_t Application::take_connection(IdleConnections& idle) {
  if (!idle.empty() && idle.back().second < world_.now()) idle.clear();
  if (idle.empty()) {
    if (processes_.size() > 1 && world_.rng.one_in(3))
      accepting_process_ = world_.rng.between(0, processes_.size() - 1);
    return accepting_process_;
  }
  const size_t process = idle.back().first;
  idle.pop_back();
  return process;
}

void Application::take(const Work& work, std::function<bool()> answer) {
  const size_t workers = idle_connections_.size();
  IdleConnections& idle = idle_connections_[workers > 1 ? world_.rng.between(0, workers - 1) : 0];
  const size_t index = take_connection(idle);
  auto finish = [this, &idle, index, answer = std::move(answer)] {
    if (answer()) idle.emplace_back(index, world_.now() + 1s);
  };
  if (work.kind != Work::Kind::threaded) return world_.after(work.time, std::move(finish));
  std::deque<Pending>& backlog = processes_[index].backlog;
  const bool barges = barging_odds_ > 0 && world_.rng.one_in(barging_odds_);
  backlog.insert(barges ? backlog.begin() : backlog.end(), {work.time, world_.now(), std::move(finish)});
  start_work(processes_[index]);
}

void Application::set_threads(size_t threads) {
  account();
  threads_ = threads;
  for (Process& process : processes_) start_work(process);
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

void Application::start_work(Process& process) {
  account();
  for (; process.busy < threads_ / processes_.size() && !process.backlog.empty();
       process.backlog.pop_front()) {
    Pending& next = process.backlog.front();
    ++process.busy;
    ++busy_;
    next.time = std::chrono::duration_cast<Duration>(next.time * slowness_);
    totals_.work += next.time;
    totals_.waits += world_.now() - next.arrived;
    world_.after(next.time, [this, &process, answer = std::move(next.answer)] {
      account();
      --process.busy;
      --busy_;
      answer();
      start_work(process);
    });
  }
}

}  // namespace proxyd::sim::sizing
