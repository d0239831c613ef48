#include "process/master/change_queue.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

namespace proxyd::master {
namespace {

// Indexed by Change.
constexpr std::array<std::string_view, 4> kNames = {"start", "reload", "upgrade", "reopen"};

}  // namespace

void ChangeQueue::run(Change change, std::unique_ptr<Procedure> procedure) {
  PROXYD_CHECK(!procedure_);
  running_ = {change};
  procedure_ = std::move(procedure);
  loop_.defer(changed_);
}

void ChangeQueue::request(Change change, Done done) {
  const auto found = std::find_if(waiting_.begin(), waiting_.end(),
                                  [change](const Item& item) { return item.change == change; });
  Item& item = found != waiting_.end() ? *found : waiting_.emplace_back(Item{change});
  if (done) item.waiters.push_back(std::move(done));
  loop_.defer(changed_);
}

void ChangeQueue::advance() {
  if (!procedure_ && !waiting_.empty()) {
    running_ = std::move(waiting_.front());
    waiting_.pop_front();
    procedure_ = handler_.begin(running_.change);
  }
  const auto outcome = procedure_ ? procedure_->advance() : std::nullopt;
  if (!outcome) return;
  procedure_.reset();
  const Item finished = std::exchange(running_, {});
  handler_.on_finished(finished.change, *outcome);
  for (const Done& done : finished.waiters) done(*outcome);
  loop_.defer(changed_);
}

void ChangeQueue::abandon(const Error& reason) {
  procedure_.reset();
  waiting_.push_front(std::exchange(running_, {}));
  for (const Item& item : std::exchange(waiting_, {})) {
    for (const Done& done : item.waiters) done(reason);
  }
}

Json ChangeQueue::save() const {
  Json names = Json::array();
  for (const Item& item : waiting_) names.push_back(kNames.at(static_cast<size_t>(item.change)));
  return names;
}

void ChangeQueue::resume(const Json& saved) {
  for (const Json& name : json::items(saved)) {
    const auto* known = std::find(kNames.begin(), kNames.end(), json::text(name));
    if (known != kNames.end()) request(static_cast<Change>(known - kNames.begin()));
  }
}

}  // namespace proxyd::master
