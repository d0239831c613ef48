#include "process/master/worker_process.h"

#include <cerrno>
#include <csignal>

#include "core/base/text.h"
#include "core/os/process.h"
#include "process/master/clock.h"
#include "services/telemetry/log.h"

namespace proxyd::master {
namespace {

namespace notice = control::notice;
namespace order = control::order;

}  // namespace

std::string_view noun_for(control::Role role) {
  return role == control::Role::runner ? "job runner" : "worker";
}

WorkerProcess::WorkerProcess(io::Loop& loop, control::Role role, pid_t pid, SegmentId segment,
                             ipc::Owner owner, os::Fd channel, io::Deferred& changed)
    : loop_(loop),
      changed_(changed),
      role_(role),
      pid_(pid),
      segment_(segment),
      owner_(owner),
      started_at_(fresh_now()),
      channel_(loop, std::move(channel), control::kNoticeLimits, *this) {}

std::string WorkerProcess::name() const { return concat(noun_for(role_), ' ', pid_); }

void WorkerProcess::prepare(const Generation& generation, uint32_t slot) {
  order::Prepare order =
      role_ == control::Role::runner ? generation.order_for_runner() : generation.order_for(slot);
  order.attempt = ++attempt_;
  offered_ = generation.number;
  demand(std::move(order), Phase::preparing);
}

void WorkerProcess::commit(order::Commit order) {
  PROXYD_CHECK(phase_ == Phase::prepared);
  generation_ = offered_;
  demand(std::move(order), Phase::committing);
}

void WorkerProcess::appoint() {
  if (std::exchange(appointed_attempt_, attempt_) != attempt_)
    channel_.send(control::encode_order(order::Appoint{}));
}

void WorkerProcess::roll_back() {
  if (phase_ != Phase::preparing && phase_ != Phase::prepared && phase_ != Phase::refused) return;
  channel_.send(control::encode_order(order::RollBack{}));
  phase_ = Phase::steady;
  offered_ = generation_;
}

void WorkerProcess::drain(order::Drain order) {
  if (generation_ == 0) return dismiss();
  if (!is_retired()) retired_at_ = fresh_now();
  leaving_ = {};
  demand(std::move(order), Phase::leaving);
}

void WorkerProcess::stop() {
  if (generation_ == 0) return dismiss();
  retired_at_ = fresh_now();
  leaving_ = {};
  demand(order::Stop{}, Phase::leaving);
}

void WorkerProcess::ping() {
  if (!std::exchange(owes_report_, true)) channel_.send(control::encode_order(order::Ping{}));
}

void WorkerProcess::announce_quit() { channel_.send(control::encode_order(order::Quitting{})); }

void WorkerProcess::detach() { channel_.send(control::encode_order(order::Detach{})); }

void WorkerProcess::reopen_logs(const Generation& generation) {
  reopened_ = {};
  channel_.send(
      control::encode_order(order::Reopen{++reopen_round_, generation.access_log, generation.error_log}));
}

void WorkerProcess::send_spool_dir(os::SharedFd folder) {
  needs_spool_dir_ = false;
  channel_.send(control::encode_order(order::SpoolDir{std::move(folder)}));
}

void WorkerProcess::ask(order::Ask order) {
  pondering_ = true;
  channel_.send(control::encode_order(std::move(order)));
}

void WorkerProcess::dismiss() {
  if (phase_ == Phase::gone) return;  // once it is reaped, the pid may be a stranger's
  ::kill(pid_, SIGKILL);
  mark_gone();
}

void WorkerProcess::kill(std::string_view offence) {
  if (phase_ == Phase::gone) return;
  trouble_ = concat(offence, ", and was killed");
  telemetry::log(telemetry::Level::error, concat(name(), ' ', trouble_));
  dismiss();
}

void WorkerProcess::on_reaped(int status) {
  if (phase_ == Phase::gone) return;
  const bool expected = is_retired() && status == 0;
  phase_ = Phase::gone;
  channel_.receive_now();
  trouble_ = os::describe_exit(status);
  telemetry::log(expected ? telemetry::Level::debug : telemetry::Level::error, concat(name(), ' ', trouble_));
  mark_gone();
}

void WorkerProcess::mark_gone() {
  phase_ = Phase::gone;
  channel_.close();
  loop_.defer(changed_);
}

void WorkerProcess::on_message(control::Message message) {
  pondering_ = false;
  const auto notice = control::decode_notice(message);
  if (!notice) return kill("sent an unknown message");
  std::visit([this](const auto& known) { this->hear(known); }, *notice);
  loop_.defer(changed_);
}

void WorkerProcess::on_closed(const Error& reason) {
  // Otherwise it is about to exit, and its status will say why.
  if (reason.code != EPIPE) kill(concat("cannot be talked to (", reason.message, ')'));
}

void WorkerProcess::hear(const notice::Prepared& notice) {
  if (phase_ == Phase::preparing && notice.attempt == attempt_) phase_ = Phase::prepared;
}

void WorkerProcess::hear(const notice::Refused& notice) {
  if (phase_ != Phase::preparing || notice.attempt != attempt_) return;
  phase_ = Phase::refused;
  trouble_ = notice.reason;
}

void WorkerProcess::hear(const notice::Committed& /*notice*/) {
  if (phase_ == Phase::committing) phase_ = Phase::steady;
}

void WorkerProcess::hear(const notice::Report& notice) {
  owes_report_ = false;
  ++reports_heard_;
  report_ = notice;
}

void WorkerProcess::hear(const notice::Draining& /*notice*/) {
  if (phase_ == Phase::leaving) phase_ = Phase::draining;
}

void WorkerProcess::hear(const notice::Resigning& notice) {
  if (role_ == control::Role::runner && notice.can_wait) {
    idle_ = true;
  } else {
    resignation_ = notice;
  }
}

void WorkerProcess::demand(const control::Order& order, Phase next) {
  if (phase_ == Phase::gone) return;
  phase_ = next;
  channel_.send(control::encode_order(order));
}

}  // namespace proxyd::master
