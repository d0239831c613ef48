#include "process/master/children.h"

#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/os/program.h"
#include "core/os/socket_pair.h"
#include "process/master/layout_id.h"

namespace proxyd::master {
namespace {

// The lists in a handover, indexed by Role.
constexpr std::array kSavedLists{"workers", "runners", "managers"};

}  // namespace

// Picks the lowest free worker index, so that sums over the worker table stay short.
Result<ipc::WorkerId> Children::choose_worker_id() {
  std::vector<bool> taken(ipc::kMaxWorkers);
  for (const WorkerPtr& worker : all()) taken[ipc::worker_index_of(worker->id())] = true;
  const auto index = static_cast<uint32_t>(std::find(taken.begin(), taken.end(), false) - taken.begin());
  if (index == ipc::kMaxWorkers) return Error{"cannot start a worker: too many are running or draining"};
  const uint32_t start_count = started_++ % (UINT32_MAX / ipc::kMaxWorkers) + 1;
  return static_cast<ipc::WorkerId>(start_count * ipc::kMaxWorkers + index);
}

Result<WorkerPtr> Children::start_worker(control::WorkerLaunch launch) {
  const Result<ipc::WorkerId> id = choose_worker_id();
  if (!id) return id.error();
  launch.worker_id = *id;
  auto channel = os::SocketPair::make(SOCK_STREAM, "cannot make a channel for a worker");
  if (!channel) return channel.error();
  const auto pid = os::spawn_self(launch.to_arguments(), {channel->second.get(), shared_.fd()});
  if (!pid) return pid.error();
  ipc::register_worker(worker_table(), *id, *pid);
  auto child = std::make_shared<WorkerProcess>(loop_, launch.role, *pid, segment_, *id,
                                               std::move(channel->first), changed_);
  children_with_role(launch.role).push_back(child);
  if (quit_announced_) child->announce_quit();
  if (greet_worker_ && launch.role == control::Role::worker) greet_worker_(*child);
  return child;
}

void Children::announce_quit() {
  quit_announced_ = true;
  for (const WorkerPtr& worker : all()) worker->announce_quit();
}

void Children::reap() {
  int status = 0;
  for (pid_t pid = 0; (pid = ::waitpid(-1, &status, WNOHANG)) > 0;) on_reaped(pid, status);
}

// A wrapper script around the new binary may have reaped some children, in which case their statuses are
// lost.
void Children::reap_after_exec() {
  for (const WorkerPtr& worker : all()) {
    int status = 0;
    if (::waitpid(worker->pid(), &status, WNOHANG) != 0) on_reaped(worker->pid(), status);
  }
  reap();
}

void Children::on_reaped(pid_t pid, int status) {
  if (const WorkerPtr worker = find(pid)) {
    if (shares_segment(*worker)) {
      ipc::unregister_worker(worker_table(), worker->id());
    } else if (previous_) {
      previous_->reaped.push_back(worker);
    }
    worker->on_reaped(status);
    std::erase(children_with_role(worker->role()), worker);
  } else if (const auto other = others_.extract(pid)) {
    *other.mapped() = status;
  }
  loop_.defer(changed_);
}

bool Children::needs_migration() const {
  return previous_ || std::ranges::any_of(all(), [this](const WorkerPtr& child) {
           return !shares_segment(*child) && !child->is_retired() &&
                  child->phase() != WorkerProcess::Phase::gone;
         });
}

void Children::set_migrating(bool migrating) {
  migrating_ = migrating;
  loop_.defer(changed_);
}

void Children::leave_other_segments() {
  previous_.reset();
  for (const WorkerPtr& child : all()) {
    if (!shares_segment(*child)) child->detach();
  }
}

std::vector<WorkerPtr> Children::all() const {
  std::vector<WorkerPtr> all;
  for (const std::vector<WorkerPtr>& children : by_role_)
    all.insert(all.end(), children.begin(), children.end());
  return all;
}

WorkerPtr Children::find(pid_t pid) const {
  for (const WorkerPtr& child : all()) {
    if (child->pid() == pid) return child;
  }
  return nullptr;
}

// Other releases read and write the saved fields. See services/control/handover.h for what may change.
Json Children::save_children(const std::vector<WorkerPtr>& children, SegmentId segment,
                             control::HandoverWriter& handover) const {
  Json saved = Json::object({{"segment", static_cast<uint64_t>(segment)}, {"started", started_}});
  for (const char* list : kSavedLists) saved[list] = Json::array();
  for (const WorkerPtr& child : children)
    saved[kSavedLists.at(static_cast<size_t>(child->role()))].push_back(child->save(handover));
  return saved;
}

Json Children::save(control::HandoverWriter& handover) const {
  Json saved = save_children(all(), segment_, handover);
  saved["shared_memory"] = handover.keep_segment(shared_.fd(), layout_id());
  return saved;
}

Json Children::save_for_rollback(control::HandoverWriter& handover) const {
  if (!previous_) return save(handover);
  std::vector<WorkerPtr> children = previous_->reaped;
  std::ranges::copy_if(all(), std::back_inserter(children),
                       [this](const WorkerPtr& child) { return !shares_segment(*child); });
  Json saved = save_children(children, previous_->id, handover);
  saved["shared_memory"] = handover.keep_segment(previous_->file.get(), previous_->layout);
  return saved;
}

void Children::resume(const Json& saved, const control::HandoverReader& handover) {
  started_ = static_cast<uint32_t>(json::count(saved, "started"));
  segment_ = SegmentId{json::count(saved, "segment")};
  if (handover.layout() != layout_id()) {
    previous_ = {handover.take(json::field(saved, "shared_memory")), handover.layout(), segment_};
    segment_ = SegmentId{json::count(saved, "segment") + 1};
  }
  for (size_t role = 0; role < by_role_.size(); ++role) {
    for (const Json& child : json::items(saved, kSavedLists.at(role))) {
      by_role_.at(role).push_back(std::make_shared<WorkerProcess>(loop_, static_cast<control::Role>(role),
                                                                  child, handover, changed_));
    }
  }
}

}  // namespace proxyd::master
