#include "services/telemetry/access_log.h"

#include <algorithm>

#include "services/telemetry/output.h"

namespace proxyd::telemetry {
namespace {

constexpr Duration kBatchTime = std::chrono::milliseconds(20);
// There is room for the logs of the newest config, and as many again for requests that began before it.
constexpr size_t kMostOpenLogs = 2 * config::kMostRouteLogs;

}  // namespace

AccessLog::Sink::Sink(LogThread& thread, os::Fd output, bool is_file)
    : thread_(thread), stream_(LogThread::open(std::move(output))), is_file_(is_file) {}

AccessLog::Sink::~Sink() { thread_.close(std::move(stream_)); }

std::unique_ptr<AccessLog::Sink> AccessLog::open(os::Fd output) {
  if (!output) return nullptr;
  const bool is_file = is_regular_file(output.get());
  std::unique_ptr<LogThread>& thread = is_file ? file_thread_ : pipe_thread_;
  if (!thread) thread = std::make_unique<LogThread>(kBatchTime);
  return std::make_unique<Sink>(*thread, std::move(output), is_file);
}

void AccessLog::set_output(os::Fd output) { main_ = open(std::move(output)); }

void AccessLog::keep_open(const config::SharedLogTarget& target) {
  RouteSink& route = routes_[std::string(target->name())];
  route.users.push_back(target);
  route.last_kept = ++times_kept_;
  if (routes_.size() > kMostOpenLogs) close_unused();
  if (routes_.size() > kMostOpenLogs)
    routes_.erase(
        std::ranges::min_element(routes_, {}, [](const auto& each) { return each.second.last_kept; }));
}

void AccessLog::set_route_output(std::string_view name, os::Fd output) {
  if (const auto found = routes_.find(name); found != routes_.end())
    found->second.sink = open(std::move(output));
}

void AccessLog::close_unused() {
  for (auto& [name, route] : routes_)
    std::erase_if(route.users, [](const auto& user) { return user.expired(); });
  std::erase_if(routes_, [](const auto& each) { return each.second.users.empty(); });
}

AccessLog::Sink* AccessLog::find(const config::LogTarget* target) {
  if (target == nullptr) return main_.get();
  const auto found = routes_.find(target->name());
  if (found != routes_.end() && found->second.sink) return found->second.sink.get();
  ++lines_without_log_;
  return nullptr;
}

uint64_t AccessLog::take_dropped() {
  return std::exchange(lines_without_log_, 0) + (file_thread_ ? file_thread_->take_dropped() : 0) +
         (pipe_thread_ ? pipe_thread_->take_dropped() : 0);
}

}  // namespace proxyd::telemetry
