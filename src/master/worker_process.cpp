#include "master/worker_process.h"

#include <cerrno>
#include <csignal>

#include "base/text.h"
#include "master/clock.h"
#include "os/process.h"
#include "telemetry/log.h"

namespace proxyd::master {
namespace {

namespace notice = control::notice;
namespace order = control::order;

constexpr std::chrono::seconds kSilenceLimit{5};

}  // namespace

WorkerProcess::WorkerProcess(io::Loop& loop, pid_t pid, ipc::Owner owner, os::Fd channel,
                             io::Deferred& changed)
    : loop_(loop),
      changed_(changed),
      pid_(pid),
      owner_(owner),
      started_at_(fresh_now()),
      channel_(loop, std::move(channel), control::kNoticeLimits, *this) {}

void WorkerProcess::prepare(const Generation& generation, uint32_t slot) {
  order::Prepare order = generation.order_for(slot);
  order.attempt = ++attempt_;
  offered_ = generation.number;
  demand(std::move(order), Phase::preparing);
}

void WorkerProcess::commit() {
  PROXYD_CHECK(phase_ == Phase::prepared);
  generation_ = offered_;
  demand(order::Commit{}, Phase::committing);
}

void WorkerProcess::roll_back() {
  if (phase_ != Phase::preparing && phase_ != Phase::prepared && phase_ != Phase::refused) return;
  channel_.send(control::encode_order(order::RollBack{}));
  phase_ = Phase::steady;
  offered_ = generation_;
}

void WorkerProcess::drain(order::Drain order) {
  if (generation_ == 0) return dismiss();
  retired_at_ = fresh_now();
  demand(std::move(order), Phase::leaving);
}

void WorkerProcess::stop() {
  if (generation_ == 0) return dismiss();
  demand(order::Stop{}, Phase::leaving);
}

void WorkerProcess::ping() {
  if (!std::exchange(owes_report_, true)) channel_.send(control::encode_order(order::Ping{}));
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
  telemetry::log(telemetry::Level::error, concat("worker ", pid_, ' ', trouble_));
  dismiss();
}

void WorkerProcess::on_reaped(int status) {
  if (phase_ == Phase::gone) return;
  const bool expected = is_retired() && status == 0;
  phase_ = Phase::gone;
  channel_.receive_now();
  trouble_ = os::describe_exit(status);
  telemetry::log(expected ? telemetry::Level::debug : telemetry::Level::error,
                 concat("worker ", pid_, ' ', trouble_));
  mark_gone();
}

void WorkerProcess::mark_gone() {
  phase_ = Phase::gone;
  channel_.close();
  silence_timer_.cancel();
  loop_.defer(changed_);
}

void WorkerProcess::on_message(control::Message message) {
  silent_ = false;
  pondering_ = false;
  const auto notice = control::decode_notice(message);
  if (!notice) return kill("sent an unknown message");
  std::visit([this](const auto& known) { this->hear(known); }, *notice);
  loop_.defer(changed_);
}

void WorkerProcess::on_closed(const Error& reason) {
  if (reason.code != EPIPE) return kill(concat("cannot be talked to (", reason.message, ')'));
  // It should be about to exit, and its status will say why.
  hung_up_ = true;
  watch_for_silence();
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
  report_ = notice;
}

void WorkerProcess::hear(const notice::Draining& /*notice*/) {
  if (phase_ == Phase::leaving) phase_ = Phase::draining;
}

void WorkerProcess::demand(const control::Order& order, Phase next) {
  if (phase_ == Phase::gone) return;
  phase_ = next;
  channel_.send(control::encode_order(order));
  silence_timer_.cancel();
  watch_for_silence();
}

// Pings tell a worker that is slow to prepare from one whose loop has stopped turning.
void WorkerProcess::watch_for_silence() {
  silent_ = true;
  ping();
  loop_.arm_at(silence_timer_, fresh_now() + kSilenceLimit);
}

void WorkerProcess::on_silence_timer() {
  channel_.receive_now();  // the delay may have been the master's
  const bool owes_answer =
      phase_ == Phase::preparing || phase_ == Phase::committing || phase_ == Phase::leaving;
  if (silence_timer_.armed() || (!owes_answer && !hung_up_)) return;
  if (silent_) return kill(concat("did not answer for ", kSilenceLimit.count(), " s"));
  watch_for_silence();
}

}  // namespace proxyd::master
