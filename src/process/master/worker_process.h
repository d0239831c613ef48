#pragma once

#include <sys/types.h>

#include <memory>
#include <optional>
#include <string>

#include "process/master/clock.h"
#include "process/master/deployment.h"
#include "services/control/message_socket.h"
#include "services/control/worker_protocol.h"

namespace proxyd::master {

// What log lines call it.
std::string_view noun_for(control::Role role);

// Tells a daemon's segments of shared memory apart. Each upgrade to another layout takes the next number.
enum class SegmentId : uint64_t {};

// The master's view of one worker or job runner. One that talks nonsense is killed here, and one that stops
// turning by the Watchdog, so waiting for one always ends.
class WorkerProcess final : Pinned, control::MessageSocketHandler {
 public:
  enum class Phase : uint8_t {
    steady,     // owes nothing; serves generation(), unless that is 0
    preparing,  // these three concern offered()
    prepared,
    refused,
    committing,
    leaving,  // told to drain, and may still be accepting
    draining,
    gone,  // exited or killed, though perhaps not yet reaped
  };

  // Defers `changed` whenever there is something new to see.
  WorkerProcess(io::Loop& loop, control::Role role, pid_t pid, SegmentId segment, ipc::WorkerId id,
                os::Fd channel, io::Deferred& changed);
  WorkerProcess(io::Loop& loop, control::Role role, const Json& saved,
                const control::HandoverReader& handover, io::Deferred& changed);
  // Only while it is at rest.
  Json save(control::HandoverWriter& handover) const;
  bool is_between_messages() const { return channel_.is_between_messages(); }

  // A job runner has no position.
  void prepare(const Deployment& deployment, uint32_t position = 0);
  void commit(control::order::Commit order = {});
  void appoint();
  void roll_back();
  void drain(control::order::Drain order);
  void stop();
  void ping();
  void announce_quit();
  void detach();
  void reopen_logs(const Deployment& deployment);
  bool needs_spool_dir() const { return needs_spool_dir_ && phase_ != Phase::gone; }
  void send_spool_dir(os::SharedFd folder);
  void ask(control::order::Query order);
  // Those that have come since the last call.
  std::vector<control::notice::Answer> take_answers() { return std::exchange(answers_, {}); }
  // For a worker that holds nothing of value.
  void discard();
  // `offence` goes on from "worker 123 ".
  void kill(std::string_view reason);
  void on_reaped(int status);

  control::Role role() const { return role_; }
  // Such as "worker 123".
  std::string name() const;
  pid_t pid() const { return pid_; }
  SegmentId segment() const { return segment_; }
  ipc::WorkerId id() const { return id_; }
  Phase phase() const { return phase_; }
  bool is_retired() const { return phase_ == Phase::leaving || phase_ == Phase::draining; }
  bool is_serving(uint64_t generation) const { return phase_ == Phase::steady && generation_ == generation; }
  uint64_t generation() const { return generation_; }
  uint64_t offered() const { return offered_; }
  // Why it refused, or how it went.
  const std::string& failure() const { return failure_; }
  Instant started_at() const { return started_at_; }
  Instant retired_at() const { return retired_at_; }
  // Since it was last told to drain or stop. Ask as often as a Stopwatch needs.
  Duration time_leaving() { return leaving_.elapsed(); }
  const control::notice::Started& startup_info() const { return startup_info_; }
  const std::optional<control::notice::ReplacementWanted>& resignation() const { return resignation_; }
  // A job runner has said that it delivers nothing, and under its config will start nothing.
  bool is_idle() const { return idle_; }
  void clear_idle() { idle_ = false; }
  bool is_reopening() const { return reopened_.round != reopen_round_ && phase_ != Phase::gone; }
  const std::string& reopen_failure() const { return reopened_.failure; }
  bool is_ping_pending() const { return ping_pending_ && phase_ != Phase::gone; }
  uint32_t reports_received() const { return reports_received_; }
  // It has been asked something, and has said nothing since.
  bool has_pending_query() const { return has_pending_query_; }
  const control::notice::Report& last_report() const { return report_; }
  // Those that stop() cut short; for a job runner, deliveries.
  uint64_t connections_closed() const { return connections_closed_; }

 private:
  void on_message(control::Message message) override;
  void on_closed(const Error& reason) override;

  void handle(const control::notice::Started& notice) { startup_info_ = notice; }
  void handle(const control::notice::Prepared& notice);
  void handle(const control::notice::Refused& notice);
  void handle(const control::notice::Committed& notice);
  void handle(const control::notice::Report& notice);
  void handle(const control::notice::Draining& notice);
  void handle(const control::notice::Stopped& notice) { connections_closed_ = notice.connections_closed; }
  void handle(const control::notice::ReplacementWanted& notice);
  void handle(const control::notice::Reopened& notice) { reopened_ = notice; }
  void handle(const control::notice::SpoolDirFailed& /*notice*/) { needs_spool_dir_ = true; }
  void handle(const control::notice::Answer& notice) { answers_.push_back(notice); }

  void send_order(const control::Order& order, Phase next);
  void mark_gone();

  io::Loop& loop_;
  io::Deferred& changed_;
  control::Role role_;
  pid_t pid_;
  SegmentId segment_;
  ipc::WorkerId id_;
  Instant started_at_;
  Instant retired_at_;
  Stopwatch leaving_;
  control::MessageSocket channel_;

  Phase phase_ = Phase::steady;
  uint64_t generation_ = 0;
  uint64_t offered_ = 0;
  uint64_t attempt_ = 0;  // tells the answer to this offer from those to earlier ones
  uint64_t appointed_attempt_ = 0;
  std::string failure_;
  control::notice::Started startup_info_;
  control::notice::Report report_;
  std::vector<control::notice::Answer> answers_;
  uint64_t connections_closed_ = 0;
  uint32_t reports_received_ = 0;
  bool ping_pending_ = false;
  bool has_pending_query_ = false;
  bool idle_ = false;
  bool needs_spool_dir_ = false;
  std::optional<control::notice::ReplacementWanted> resignation_;
  uint64_t reopen_round_ = 0;
  control::notice::Reopened reopened_;
};

using WorkerPtr = std::shared_ptr<WorkerProcess>;

}  // namespace proxyd::master
