// The master's parts in the form that crosses an exec. Other releases read and write these fields: see
// control/handover.h for what may change.
#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "process/master/layout_id.h"
#include "process/master/runner_supervisor.h"

namespace proxyd::master {
namespace {

using control::HandoverReader;
using control::HandoverWriter;
using control::Role;

// Indexed by WorkerProcess::Phase.
constexpr std::array<std::string_view, 8> kPhaseNames = {"steady",     "preparing", "prepared", "refused",
                                                         "committing", "leaving",   "draining", "gone"};

WorkerProcess::Phase phase_named(std::string_view name) {
  const auto* known = std::find(kPhaseNames.begin(), kPhaseNames.end(), name);
  if (known == kPhaseNames.end()) return WorkerProcess::Phase::steady;
  return static_cast<WorkerProcess::Phase>(known - kPhaseNames.begin());
}

Json save_instant(Instant instant) { return static_cast<uint64_t>(instant.time_since_epoch().count()); }
Instant read_instant(const Json& saved) { return Instant(Duration(json::count(saved))); }

Json save_account(const std::optional<os::Account>& user) {
  if (!user) return {};
  return Json::object(
      {{"name", user->name}, {"uid", user->uid}, {"gid", user->gid}, {"groups", user->groups}});
}

std::optional<os::Account> read_account(const Json& saved) {
  if (saved.is_null()) return std::nullopt;
  os::Account user{json::text(saved, "name"), static_cast<uid_t>(json::count(saved, "uid")),
                   static_cast<gid_t>(json::count(saved, "gid"))};
  for (const Json& group : json::items(saved, "groups"))
    user.groups.push_back(static_cast<gid_t>(json::count(group)));
  return user;
}

os::SocketAddress address_of(const os::SharedFd& socket) {
  return os::SocketAddress::local_of(socket ? socket->get() : -1).value_or(os::SocketAddress());
}

}  // namespace

Json ListenerSet::save(HandoverWriter& handover) const {
  Json groups = Json::array();
  for (const Group& group : groups_) {
    Json sockets = Json::array();
    for (const Socket& socket : group.sockets)
      sockets.push_back(Json::object({{"id", socket.id}, {"fd", handover.keep(socket.fd)}}));
    groups.push_back(Json::object({{"listener", group.listener_index},
                                   {"sockets", std::move(sockets)},
                                   {"tcp", group.tcp.has_value()},
                                   {"dual_stack", group.tcp && group.tcp->dual_stack},
                                   {"activated", group.activated},
                                   {"file", group.file ? handover.keep(*group.file) : Json()}}));
  }
  Json activated = Json::array();
  for (const Activated& socket : activated_)
    activated.push_back(Json::object({{"name", socket.name}, {"fd", handover.keep(socket.fd)}}));
  return Json::object(
      {{"groups", groups}, {"activated", activated}, {"workers", workers_}, {"last_id", last_id_}});
}

ListenerSet ListenerSet::resume(const Json& saved, const HandoverReader& handover,
                                const std::vector<config::Listener>& listeners) {
  ListenerSet set;
  set.workers_ = static_cast<uint32_t>(json::count(saved, "workers"));
  set.last_id_ = json::count(saved, "last_id");
  for (const Json& entry : json::items(saved, "groups")) {
    const size_t index = json::count(entry, "listener");
    Group& group = set.groups_.emplace_back(Group{listeners.at(index), index});
    for (const Json& socket : json::items(entry, "sockets"))
      group.sockets.push_back({json::count(socket, "id"), handover.share(json::field(socket, "fd"))});
    if (json::flag(entry, "tcp"))
      group.tcp = {address_of(group.sockets.at(0).fd), json::flag(entry, "dual_stack")};
    if (!json::field(entry, "file").is_null())
      group.file = std::make_shared<os::OwnedFile>(handover.file(json::field(entry, "file")));
    group.activated = json::flag(entry, "activated");
  }
  for (const Json& socket : json::items(saved, "activated")) {
    const os::SharedFd fd = handover.share(json::field(socket, "fd"));
    set.activated_.push_back({fd, json::text(socket, "name"), address_of(fd)});
  }
  return set;
}

Json Deployment::save(HandoverWriter& handover) const {
  return Json::object({{"number", generation},
                       {"config", handover.keep_bytes(*wire)},
                       {"workers", worker_settings.workers},
                       {"user", save_account(worker_settings.user)},
                       {"listeners", listeners.save(handover)},
                       {"access_log", handover.keep(access_log)},
                       {"error_log", handover.keep(error_log)},
                       {"spool_dir", handover.keep(spool_dir)},
                       {"door_outside", handover.keep(runner_socket.client)},
                       {"door_inside", handover.keep(runner_socket.server)},
                       {"jobs_dir", handover.keep(jobs_dir)}});
}

Result<Deployment> Deployment::read(const Json& saved, const HandoverReader& handover) {
  auto text = std::make_shared<const std::string>(handover.bytes(json::field(saved, "config")));
  auto settings = config::from_wire(*text);
  if (!settings) return settings.error();
  return Deployment{json::count(saved, "number"), std::move(*settings), std::move(text)};
}

void Deployment::resume(const Json& saved, const HandoverReader& handover) {
  worker_settings = {static_cast<uint32_t>(json::count(saved, "workers")), config.io,
                     read_account(json::field(saved, "user"))};
  listeners = ListenerSet::resume(json::field(saved, "listeners"), handover, config.listeners);
  access_log = handover.share(json::field(saved, "access_log"));
  error_log = handover.share(json::field(saved, "error_log"));
  spool_dir = handover.share(json::field(saved, "spool_dir"));
  runner_socket = {handover.share(json::field(saved, "door_outside")),
                   handover.share(json::field(saved, "door_inside"))};
  jobs_dir = handover.share(json::field(saved, "jobs_dir"));
}

Json WorkerProcess::save(HandoverWriter& handover) const {
  return Json::object({{"pid", pid_},
                       {"segment", static_cast<uint64_t>(segment_)},
                       {"owner", static_cast<uint32_t>(id_)},
                       {"channel", handover.keep_descriptor(channel_.socket())},
                       {"phase", kPhaseNames.at(static_cast<size_t>(phase_))},
                       {"generation", generation_},
                       {"offered", offered_},
                       {"attempt", attempt_},
                       {"reopen_round", reopen_round_},
                       {"trouble", failure_},
                       {"started_at_ns", save_instant(started_at_)},
                       {"retired_at_ns", save_instant(retired_at_)},
                       {"io", control::name_of(startup_info_.io)},
                       {"owes_report", ping_pending_},
                       {"idle", idle_},
                       {"resigning", resignation_.has_value()},
                       {"resigning_reason", resignation_ ? resignation_->reason : ""},
                       {"resigning_can_wait", resignation_ && resignation_->can_wait}});
}

WorkerProcess::WorkerProcess(io::Loop& loop, control::Role role, const Json& saved,
                             const HandoverReader& handover, io::Deferred& changed)
    : WorkerProcess(loop, role, static_cast<pid_t>(json::count(saved, "pid")),
                    SegmentId{json::count(saved, "segment")},
                    static_cast<ipc::WorkerId>(json::count(saved, "owner")),
                    handover.take(json::field(saved, "channel")), changed) {
  phase_ = phase_named(json::text(saved, "phase"));
  generation_ = json::count(saved, "generation");
  offered_ = json::count(saved, "offered");
  attempt_ = json::count(saved, "attempt");
  reopen_round_ = json::count(saved, "reopen_round");
  failure_ = json::text(saved, "trouble");
  started_at_ = read_instant(json::field(saved, "started_at_ns"));
  retired_at_ = read_instant(json::field(saved, "retired_at_ns"));
  startup_info_.io = control::io_named(json::text(saved, "io"));
  ping_pending_ = json::flag(saved, "owes_report");
  idle_ = json::flag(saved, "idle");
  if (json::flag(saved, "resigning"))
    resignation_ = {json::text(saved, "resigning_reason"), json::flag(saved, "resigning_can_wait")};
}

Json Children::save_children(const std::vector<WorkerPtr>& children, SegmentId segment,
                             HandoverWriter& handover) const {
  Json workers = Json::array();
  Json runners = Json::array();
  for (const WorkerPtr& child : children)
    (child->role() == Role::runner ? runners : workers).push_back(child->save(handover));
  return Json::object({{"segment", static_cast<uint64_t>(segment)},
                       {"workers", workers},
                       {"runners", runners},
                       {"started", started_}});
}

Json Children::save(HandoverWriter& handover) const {
  Json saved = save_children(all(), segment_, handover);
  saved["shared_memory"] = handover.keep_segment(shared_.fd(), layout_id());
  return saved;
}

Json Children::save_for_rollback(HandoverWriter& handover) const {
  if (!previous_) return save(handover);
  std::vector<WorkerPtr> children = previous_->reaped;
  std::ranges::copy_if(all(), std::back_inserter(children),
                       [this](const WorkerPtr& child) { return !shares_segment(*child); });
  Json saved = save_children(children, previous_->id, handover);
  saved["shared_memory"] = handover.keep_segment(previous_->file.get(), previous_->layout);
  return saved;
}

void Children::resume(const Json& saved, const HandoverReader& handover) {
  started_ = static_cast<uint32_t>(json::count(saved, "started"));
  segment_ = SegmentId{json::count(saved, "segment")};
  if (handover.layout() != layout_id()) {
    previous_ = {handover.take(json::field(saved, "shared_memory")), handover.layout(), segment_};
    segment_ = SegmentId{json::count(saved, "segment") + 1};
  }
  for (const Json& worker : json::items(saved, "workers"))
    workers_.push_back(std::make_shared<WorkerProcess>(loop_, Role::worker, worker, handover, changed_));
  for (const Json& runner : json::items(saved, "runners"))
    runners_.push_back(std::make_shared<WorkerProcess>(loop_, Role::runner, runner, handover, changed_));
}

Json WorkerSupervisor::save(HandoverWriter& handover) const {
  Json pids = Json::array();
  for (const Position& position : positions_)
    pids.push_back(position.worker ? Json(position.worker->pid()) : Json());
  return Json::object({{"generation", deployment_.save(handover)}, {"slots", pids}});
}

void WorkerSupervisor::resume(Deployment deployment, const Json& saved, const HandoverReader& handover) {
  deployment_ = std::move(deployment);
  deployment_.resume(json::field(saved, "generation"), handover);
  for (const Json& pid : json::items(saved, "slots"))
    positions_.push_back({children_.find(static_cast<pid_t>(json::count(pid)))});
  // Retire the workers that have no position, such as a successor that was preparing. Another successor will
  // be started.
  const std::vector<WorkerPtr> placed = workers();
  for (const WorkerPtr& worker : children_.workers()) {
    if (!worker->is_retired() && std::find(placed.begin(), placed.end(), worker) == placed.end())
      retire(*worker);
  }
}

Json RunnerSupervisor::save() const {
  return Json::object({{"current", current_ ? Json(current_->pid()) : Json()}});
}

void RunnerSupervisor::resume(const Json& saved) {
  current_ = children_.find(static_cast<pid_t>(json::count(saved, "current")));
  for (const WorkerPtr& runner : children_.runners()) {
    if (runner != current_ && !runner->is_retired()) runner->drain({});
  }
}

}  // namespace proxyd::master
