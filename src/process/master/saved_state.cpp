// The master's parts in the form that crosses an exec. Other releases read and write these fields: see
// control/handover.h for what may change.
#include <algorithm>
#include <array>

#include "process/master/layout_id.h"
#include "process/master/runner_supervisor.h"

namespace proxyd::master {
namespace {

using control::HandoverReader;
using control::HandoverWriter;
using control::Json;
using control::Role;

// In the order of WorkerProcess::Phase.
constexpr std::array<std::string_view, 8> kPhaseNames = {"steady",     "preparing", "prepared", "refused",
                                                         "committing", "leaving",   "draining", "gone"};

WorkerProcess::Phase phase_named(std::string_view name) {
  const auto* known = std::find(kPhaseNames.begin(), kPhaseNames.end(), name);
  if (known == kPhaseNames.end()) return WorkerProcess::Phase::steady;
  return static_cast<WorkerProcess::Phase>(known - kPhaseNames.begin());
}

Json save_instant(Instant instant) { return instant.time_since_epoch().count(); }
Instant read_instant(const Json& saved) { return Instant(Duration(saved.count())); }

Json save_account(const std::optional<os::Account>& user) {
  if (!user) return {};
  return Json::object({{"name", user->name},
                       {"uid", user->uid},
                       {"gid", user->gid},
                       {"groups", Json::array_of(user->groups)}});
}

std::optional<os::Account> read_account(const Json& saved) {
  if (saved.is_null()) return std::nullopt;
  os::Account user{saved["name"].text(), static_cast<uid_t>(saved["uid"].count()),
                   static_cast<gid_t>(saved["gid"].count())};
  for (const Json& group : saved["groups"].items()) user.groups.push_back(static_cast<gid_t>(group.count()));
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
      sockets.push(Json::object({{"id", socket.id}, {"fd", handover.keep(socket.fd)}}));
    groups.push(Json::object({{"listener", group.listener_index},
                              {"sockets", std::move(sockets)},
                              {"tcp", group.tcp.has_value()},
                              {"dual_stack", group.tcp && group.tcp->dual_stack},
                              {"activated", group.activated},
                              {"file", group.file ? handover.keep(*group.file) : Json()}}));
  }
  Json activated = Json::array();
  for (const Activated& socket : activated_)
    activated.push(Json::object({{"name", socket.name}, {"fd", handover.keep(socket.fd)}}));
  return Json::object(
      {{"groups", groups}, {"activated", activated}, {"workers", workers_}, {"last_id", last_id_}});
}

ListenerSet ListenerSet::resume(const Json& saved, const HandoverReader& handover,
                                const std::vector<config::Listener>& listeners) {
  ListenerSet set;
  set.workers_ = static_cast<uint32_t>(saved["workers"].count());
  set.last_id_ = saved["last_id"].count();
  for (const Json& entry : saved["groups"].items()) {
    const size_t index = entry["listener"].count();
    Group& group = set.groups_.emplace_back(Group{listeners.at(index), index});
    for (const Json& socket : entry["sockets"].items())
      group.sockets.push_back({socket["id"].count(), handover.share(socket["fd"])});
    if (entry["tcp"].flag()) group.tcp = {address_of(group.sockets.at(0).fd), entry["dual_stack"].flag()};
    if (!entry["file"].is_null()) group.file = std::make_shared<os::OwnedFile>(handover.file(entry["file"]));
    group.activated = entry["activated"].flag();
  }
  for (const Json& socket : saved["activated"].items()) {
    const os::SharedFd fd = handover.share(socket["fd"]);
    set.activated_.push_back({fd, socket["name"].text(), address_of(fd)});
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
  auto text = std::make_shared<const std::string>(handover.bytes(saved["config"]));
  auto settings = config::from_wire(*text);
  if (!settings) return settings.error();
  return Deployment{saved["number"].count(), std::move(*settings), std::move(text)};
}

void Deployment::resume(const Json& saved, const HandoverReader& handover) {
  worker_settings = {static_cast<uint32_t>(saved["workers"].count()), config.io, read_account(saved["user"])};
  listeners = ListenerSet::resume(saved["listeners"], handover, config.listeners);
  access_log = handover.share(saved["access_log"]);
  error_log = handover.share(saved["error_log"]);
  spool_dir = handover.share(saved["spool_dir"]);
  runner_socket = {handover.share(saved["door_outside"]), handover.share(saved["door_inside"])};
  jobs_dir = handover.share(saved["jobs_dir"]);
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
    : WorkerProcess(loop, role, static_cast<pid_t>(saved["pid"].count()), SegmentId{saved["segment"].count()},
                    static_cast<ipc::WorkerId>(saved["owner"].count()), handover.take(saved["channel"]),
                    changed) {
  phase_ = phase_named(saved["phase"].text());
  generation_ = saved["generation"].count();
  offered_ = saved["offered"].count();
  attempt_ = saved["attempt"].count();
  reopen_round_ = saved["reopen_round"].count();
  failure_ = saved["trouble"].text();
  started_at_ = read_instant(saved["started_at_ns"]);
  retired_at_ = read_instant(saved["retired_at_ns"]);
  startup_info_.io = control::io_named(saved["io"].text());
  ping_pending_ = saved["owes_report"].flag();
  idle_ = saved["idle"].flag();
  if (saved["resigning"].flag())
    resignation_ = {saved["resigning_reason"].text(), saved["resigning_can_wait"].flag()};
}

Json Children::save_children(const std::vector<WorkerPtr>& children, SegmentId segment,
                             HandoverWriter& handover) const {
  Json workers = Json::array();
  Json runners = Json::array();
  for (const WorkerPtr& child : children)
    (child->role() == Role::runner ? runners : workers).push(child->save(handover));
  return Json::object({{"segment", static_cast<uint64_t>(segment)},
                       {"workers", workers},
                       {"runners", runners},
                       {"started", started_}});
}

Json Children::save(HandoverWriter& handover) const {
  Json saved = save_children(all(), segment_, handover);
  saved.add("shared_memory", handover.keep_segment(shared_.fd(), layout_id()));
  return saved;
}

Json Children::save_for_rollback(HandoverWriter& handover) const {
  if (!previous_) return save(handover);
  std::vector<WorkerPtr> children = previous_->reaped;
  std::ranges::copy_if(all(), std::back_inserter(children),
                       [this](const WorkerPtr& child) { return !shares_segment(*child); });
  Json saved = save_children(children, previous_->id, handover);
  saved.add("shared_memory", handover.keep_segment(previous_->file.get(), previous_->layout));
  return saved;
}

void Children::resume(const Json& saved, const HandoverReader& handover) {
  started_ = static_cast<uint32_t>(saved["started"].count());
  segment_ = SegmentId{saved["segment"].count()};
  if (handover.layout() != layout_id()) {
    previous_ = {handover.take(saved["shared_memory"]), handover.layout(), segment_};
    segment_ = SegmentId{saved["segment"].count() + 1};
  }
  for (const Json& worker : saved["workers"].items())
    workers_.push_back(std::make_shared<WorkerProcess>(loop_, Role::worker, worker, handover, changed_));
  for (const Json& runner : saved["runners"].items())
    runners_.push_back(std::make_shared<WorkerProcess>(loop_, Role::runner, runner, handover, changed_));
}

Json WorkerSupervisor::save(HandoverWriter& handover) const {
  Json pids = Json::array();
  for (const Position& position : positions_)
    pids.push(position.worker ? Json(position.worker->pid()) : Json());
  return Json::object({{"generation", deployment_.save(handover)}, {"slots", pids}});
}

void WorkerSupervisor::resume(Deployment deployment, const Json& saved, const HandoverReader& handover) {
  deployment_ = std::move(deployment);
  deployment_.resume(saved["generation"], handover);
  for (const Json& pid : saved["slots"].items())
    positions_.push_back({children_.find(static_cast<pid_t>(pid.count()))});
  // Such as a successor that was getting ready. Another will be started.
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
  current_ = children_.find(static_cast<pid_t>(saved["current"].count()));
  for (const WorkerPtr& runner : children_.runners()) {
    if (runner != current_ && !runner->is_retired()) runner->drain({});
  }
}

}  // namespace proxyd::master
