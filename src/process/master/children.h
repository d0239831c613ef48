#pragma once

#include <map>
#include <vector>

#include "process/master/worker_process.h"

namespace proxyd::master {

// Every process that the master has started and not yet reaped, whatever its role.
class Children : Pinned {
 public:
  // Defers `changed` whenever a child has something new to show.
  Children(io::Loop& loop, io::Deferred& changed, const ipc::Segment& shared)
      : loop_(loop), changed_(changed), shared_(shared) {}

  // Or a job runner, as `launch` says.
  Result<WorkerPtr> start_worker(control::WorkerLaunch launch);
  // Its wait status, once it has been reaped. For a child that takes no orders.
  using ExitStatus = std::shared_ptr<std::optional<int>>;
  ExitStatus await(pid_t pid) { return others_[pid] = std::make_shared<std::optional<int>>(); }
  // To all, and to those started later.
  void announce_quit();
  bool quit_announced() const { return quit_announced_; }
  // Also reaps the orphans that come to pid 1.
  void reap();
  // For those that died during it, whose SIGCHLD was discarded as the signals were set up.
  void reap_after_exec();

  // Oldest first.
  const std::vector<WorkerPtr>& workers() const { return workers_; }
  const std::vector<WorkerPtr>& runners() const { return runners_; }
  // Workers, and then job runners.
  std::vector<WorkerPtr> all() const;
  // Null if there is none.
  WorkerPtr find(pid_t pid) const;

  Json save(control::HandoverWriter& handover) const;
  // For the build that this one took over from. If that has another layout, it gets its own segment back,
  // and none of this build's children: they lose their master, and so finish what they hold and exit.
  Json save_for_rollback(control::HandoverWriter& handover) const;
  void resume(const Json& saved, const control::HandoverReader& handover);

  // The only segment that the master maps. Every child that it starts gets this one.
  const ipc::Segment& shared() const { return shared_; }
  ipc::WorkerTable& worker_table() const { return ipc::WorkerTable::in(shared_); }
  // False for one that an earlier build started, in a segment with another layout.
  bool shares_segment(const WorkerProcess& child) const { return child.segment() == segment_; }
  // The daemon's state is not yet in shared(), so new workers need a Migration.
  bool needs_migration() const;
  // While so, nothing else may start a child or change a drain.
  bool is_migrating() const { return migrating_; }
  void set_migrating(bool migrating);
  // For good. Those who are left in other segments supervise themselves from here on.
  void leave_other_segments();

 private:
  // Never mapped, and kept only for a rollback.
  struct PreviousSegment {
    os::Fd file;
    uint64_t layout = 0;
    SegmentId id{};
    std::vector<WorkerPtr> reaped;  // only its own build can clear their seats
  };

  Json save_children(const std::vector<WorkerPtr>& children, SegmentId segment,
                     control::HandoverWriter& handover) const;
  std::vector<WorkerPtr>& children_with_role(control::Role role) {
    return role == control::Role::runner ? runners_ : workers_;
  }
  Result<ipc::WorkerId> choose_worker_id();
  void on_reaped(pid_t pid, int status);

  io::Loop& loop_;
  io::Deferred& changed_;
  const ipc::Segment& shared_;
  SegmentId segment_{};
  std::optional<PreviousSegment> previous_;
  bool migrating_ = false;
  std::vector<WorkerPtr> workers_;
  std::vector<WorkerPtr> runners_;
  std::map<pid_t, ExitStatus> others_;
  uint32_t started_ = 0;
  bool quit_announced_ = false;
};

}  // namespace proxyd::master
