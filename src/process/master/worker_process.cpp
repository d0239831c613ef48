#include "process/master/worker_process.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <nlohmann/json.hpp>

#include "core/base/text.h"
#include "core/os/process.h"
#include "process/master/clock.h"
#include "services/telemetry/log.h"

namespace proxyd::master {
namespace {

namespace notice = control::notice;
namespace order = control::order;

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

}  // namespace

std::string_view noun_for(control::Role role) {
  if (role == control::Role::manager) return "certificate manager";
  return role == control::Role::runner ? "job runner" : "worker";
}

WorkerProcess::WorkerProcess(io::Loop& loop, control::Role role, pid_t pid, SegmentId segment,
                             ipc::WorkerId id, os::Fd channel, io::Deferred& changed)
    : loop_(loop),
      changed_(changed),
      role_(role),
      pid_(pid),
      segment_(segment),
      id_(id),
      started_at_(fresh_now()),
      channel_(loop, std::move(channel), control::kNoticeLimits, *this) {}

std::string WorkerProcess::name() const { return concat(noun_for(role_), ' ', pid_); }

void WorkerProcess::prepare(const Deployment& deployment, uint32_t position) {
  order::Prepare order = role_ == control::Role::worker   ? deployment.order_for(position)
                         : role_ == control::Role::runner ? deployment.order_for_runner()
                                                          : deployment.order_for_manager();
  order.attempt = ++attempt_;
  offered_ = deployment.generation;
  send_order(std::move(order), Phase::preparing);
}

void WorkerProcess::commit(order::Commit order) {
  PROXYD_CHECK(phase_ == Phase::prepared);
  generation_ = offered_;
  send_order(std::move(order), Phase::committing);
}

void WorkerProcess::appoint() {
  if (std::exchange(appointed_attempt_, attempt_) != attempt_)
    channel_.send(control::encode_order(order::ExpectCommit{}));
}

void WorkerProcess::roll_back() {
  if (phase_ != Phase::preparing && phase_ != Phase::prepared && phase_ != Phase::refused) return;
  channel_.send(control::encode_order(order::RollBack{}));
  phase_ = Phase::steady;
  offered_ = generation_;
}

void WorkerProcess::drain(order::Drain order) {
  if (generation_ == 0) return discard();
  if (!is_retired()) retired_at_ = fresh_now();
  leaving_ = {};
  send_order(std::move(order), Phase::leaving);
}

void WorkerProcess::stop() {
  if (generation_ == 0) return discard();
  retired_at_ = fresh_now();
  leaving_ = {};
  send_order(order::Stop{}, Phase::leaving);
}

void WorkerProcess::ping() {
  if (!std::exchange(ping_pending_, true)) channel_.send(control::encode_order(order::Ping{}));
}

void WorkerProcess::announce_quit() { channel_.send(control::encode_order(order::Quitting{})); }

void WorkerProcess::detach() { channel_.send(control::encode_order(order::Detach{})); }

void WorkerProcess::reopen_logs(const Deployment& deployment) {
  reopened_ = {};
  channel_.send(control::encode_order(
      order::Reopen{++reopen_round_, deployment.access_log, deployment.error_log, deployment.route_logs}));
}

void WorkerProcess::send_folder(os::SharedFd folder) {
  needs_folder_ = false;
  channel_.send(control::encode_order(order::Folder{std::move(folder)}));
}

void WorkerProcess::ask(order::Query order) {
  has_pending_query_ = true;
  channel_.send(control::encode_order(std::move(order)));
}

void WorkerProcess::send_certificates(control::CertificateBytes update) {
  ++unconfirmed_updates_;
  channel_.send(control::encode_order(order::Certificates{std::move(update)}));
}

std::vector<control::CertificateBytes> WorkerProcess::take_certificate_updates() {
  unconfirmed_updates_ += certificate_updates_.size();
  return std::exchange(certificate_updates_, {});
}

void WorkerProcess::confirm_certificates() {
  if (unconfirmed_updates_ > 0)
    channel_.send(control::encode_order(order::CertificatesRelayed{std::exchange(unconfirmed_updates_, 0)}));
}

void WorkerProcess::discard() {
  if (phase_ == Phase::gone) return;  // after reaping, the pid may have been reused
  ::kill(pid_, SIGKILL);
  mark_gone();
}

void WorkerProcess::kill(std::string_view reason) {
  if (phase_ == Phase::gone) return;
  failure_ = concat(reason, ", and was killed");
  telemetry::log(telemetry::Level::error, concat(name(), ' ', failure_));
  discard();
}

void WorkerProcess::on_reaped(int status) {
  if (phase_ == Phase::gone) return;
  const bool expected = is_retired() && status == 0;
  phase_ = Phase::gone;
  channel_.receive_now();
  failure_ = os::describe_exit(status);
  telemetry::log(expected ? telemetry::Level::debug : telemetry::Level::error, concat(name(), ' ', failure_));
  mark_gone();
}

void WorkerProcess::mark_gone() {
  phase_ = Phase::gone;
  channel_.close();
  loop_.defer(changed_);
}

void WorkerProcess::on_message(control::Message message) {
  has_pending_query_ = false;
  const auto notice = control::decode_notice(message);
  if (!notice) return kill("sent an unknown message");
  std::visit([this](const auto& known) { this->handle(known); }, *notice);
  loop_.defer(changed_);
}

void WorkerProcess::on_closed(const Error& reason) {
  // EPIPE means that the child is about to exit, and its exit status will say why.
  if (reason.code != EPIPE) kill(concat("cannot be talked to (", reason.message, ')'));
}

void WorkerProcess::handle(const notice::Prepared& notice) {
  if (phase_ == Phase::preparing && notice.attempt == attempt_) phase_ = Phase::prepared;
}

void WorkerProcess::handle(const notice::Refused& notice) {
  if (phase_ != Phase::preparing || notice.attempt != attempt_) return;
  phase_ = Phase::refused;
  failure_ = notice.reason;
}

void WorkerProcess::handle(const notice::Committed& /*notice*/) {
  if (phase_ == Phase::committing) phase_ = Phase::steady;
}

void WorkerProcess::handle(const notice::Report& notice) {
  ping_pending_ = false;
  ++reports_received_;
  report_ = notice;
}

void WorkerProcess::handle(const notice::Draining& /*notice*/) {
  if (phase_ == Phase::leaving) phase_ = Phase::draining;
}

void WorkerProcess::handle(const notice::ReplacementWanted& notice) {
  if (role_ == control::Role::runner && notice.can_wait) {
    idle_ = true;
  } else {
    resignation_ = notice;
  }
}

void WorkerProcess::handle(const notice::Certificates& notice) {
  if (role_ != control::Role::manager) return kill("sent certificates");
  certificate_updates_.push_back(notice.update);
}

void WorkerProcess::handle(const notice::CertificatesApplied& /*notice*/) {
  if (unconfirmed_updates_ > 0) --unconfirmed_updates_;
}

void WorkerProcess::send_order(const control::Order& order, Phase next) {
  if (phase_ == Phase::gone) return;
  phase_ = next;
  channel_.send(control::encode_order(order));
}

// Other releases read and write the saved fields. See services/control/handover.h for what may change.
Json WorkerProcess::save(control::HandoverWriter& handover) const {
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
                       {"unconfirmed_updates", unconfirmed_updates_ + certificate_updates_.size()},
                       {"resigning", resignation_.has_value()},
                       {"resigning_reason", resignation_ ? resignation_->reason : ""},
                       {"resigning_can_wait", resignation_ && resignation_->can_wait}});
}

WorkerProcess::WorkerProcess(io::Loop& loop, control::Role role, const Json& saved,
                             const control::HandoverReader& handover, io::Deferred& changed)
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
  unconfirmed_updates_ = json::count(saved, "unconfirmed_updates");
  if (json::flag(saved, "resigning"))
    resignation_ = {json::text(saved, "resigning_reason"), json::flag(saved, "resigning_can_wait")};
}

}  // namespace proxyd::master
