#pragma once

#include <array>
#include <functional>
#include <map>
#include <vector>

#include "process/master/worker_process.h"

namespace proxyd::master {

// Every process that the master has started and not yet reaped, whatever its role.
class Children : Pinned {
 public:
  // Defers `changed` whenever a child's state changes.
  Children(io::Loop& loop, io::Deferred& changed, const ipc::Segment& shared)
      : loop_(loop), changed_(changed), shared_(shared) {}

  // Starts a child with the role in `launch`.
  Result<WorkerPtr> start_worker(control::WorkerLaunch launch);
  // `greet` is called with each new worker, before that gets any order to prepare.
  void on_worker_started(std::function<void(WorkerProcess&)> greet) { greet_worker_ = std::move(greet); }
  // Holds the wait status of a child that has no Role, once that child has been reaped.
  using ExitStatus = std::shared_ptr<std::optional<int>>;
  ExitStatus await(pid_t pid) { return others_[pid] = std::make_shared<std::optional<int>>(); }
  // Sends order::Quitting to every child, including children that are started later.
  void announce_quit();
  bool quit_announced() const { return quit_announced_; }
  // Reaps exited children. When the master is pid 1, this includes adopted orphans.
  void reap();
  // Reaps the children that exited during the exec. Their SIGCHLD was discarded when the signals were set up.
  void reap_after_exec();

  // The lists are ordered oldest first.
  const std::vector<WorkerPtr>& workers() const { return children_with_role(control::Role::worker); }
  const std::vector<WorkerPtr>& runners() const { return children_with_role(control::Role::runner); }
  const std::vector<WorkerPtr>& managers() const { return children_with_role(control::Role::manager); }
  // Returns the workers, followed by the other children.
  std::vector<WorkerPtr> all() const;
  // Returns null if no child has that pid.
  WorkerPtr find(pid_t pid) const;

  Json save(control::HandoverWriter& handover) const;
  // Saves the children for the build that this one took over from. If that build has another layout, it gets
  // back its own segment and none of this build's children. Those children lose their master, so they finish
  // their requests and exit.
  Json save_for_rollback(control::HandoverWriter& handover) const;
  void resume(const Json& saved, const control::HandoverReader& handover);

  // The only segment that the master maps. Every child that the master starts is given this segment.
  const ipc::Segment& shared() const { return shared_; }
  ipc::WorkerTable& worker_table() const { return ipc::WorkerTable::in(shared_); }
  // False for a child that an earlier build started, in a segment with another layout.
  bool shares_segment(const WorkerProcess& child) const { return child.segment() == segment_; }
  // True if the daemon's state is not yet in shared(), so that new workers need a Migration.
  bool needs_migration() const;
  // During a migration, nothing else may start a child, or drain or enable a server.
  bool is_migrating() const { return migrating_; }
  void set_migrating(bool migrating);
  // Abandons the other segments permanently. The children that remain in them supervise themselves.
  void leave_other_segments();

 private:
  // The old build's segment. It is never mapped, and is kept only for a rollback.
  struct PreviousSegment {
    os::Fd file;
    uint64_t layout = 0;
    SegmentId id{};
    std::vector<WorkerPtr> reaped;  // only the old build can clear their worker entries
  };

  Json save_children(const std::vector<WorkerPtr>& children, SegmentId segment,
                     control::HandoverWriter& handover) const;
  std::vector<WorkerPtr>& children_with_role(control::Role role) {
    return by_role_.at(static_cast<size_t>(role));
  }
  const std::vector<WorkerPtr>& children_with_role(control::Role role) const {
    return by_role_.at(static_cast<size_t>(role));
  }
  Result<ipc::WorkerId> choose_worker_id();
  void on_reaped(pid_t pid, int status);

  io::Loop& loop_;
  io::Deferred& changed_;
  const ipc::Segment& shared_;
  SegmentId segment_{};
  std::optional<PreviousSegment> previous_;
  bool migrating_ = false;
  std::array<std::vector<WorkerPtr>, 3> by_role_;
  std::function<void(WorkerProcess&)> greet_worker_;
  std::map<pid_t, ExitStatus> others_;
  uint32_t started_ = 0;
  bool quit_announced_ = false;
};

}  // namespace proxyd::master
