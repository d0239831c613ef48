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

// The name of the role in log lines.
std::string_view noun_for(control::Role role);

// Identifies one of a daemon's shared memory segments. Each upgrade to another layout takes the next number.
enum class SegmentId : uint64_t {};

// The master's view of one worker, job runner or certificate manager. This class kills a child that breaks
// the protocol, and the Watchdog kills a child that hangs, so every wait for a child ends.
class WorkerProcess final : Pinned, control::MessageSocketHandler {
 public:
  enum class Phase : uint8_t {
    steady,     // no order is pending; serves generation(), unless that is 0
    preparing,  // this phase and the next two refer to offered()
    prepared,
    refused,
    committing,
    leaving,  // told to drain, and may still be accepting
    draining,
    gone,  // exited or killed, though perhaps not yet reaped
  };

  // Defers `changed` whenever the child's state changes.
  WorkerProcess(io::Loop& loop, control::Role role, pid_t pid, SegmentId segment, ipc::WorkerId id,
                os::Fd channel, io::Deferred& changed);
  WorkerProcess(io::Loop& loop, control::Role role, const Json& saved,
                const control::HandoverReader& handover, io::Deferred& changed);
  // Call this only while is_at_rest(), which means that no message is partly sent or received.
  Json save(control::HandoverWriter& handover) const;
  bool is_between_messages() const { return channel_.is_between_messages(); }

  // `position` is only for a worker.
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
  bool needs_folder() const { return needs_folder_ && phase_ != Phase::gone; }
  void send_folder(os::SharedFd folder);
  void ask(control::order::Query order);
  // Returns the answers that have arrived since the last call.
  std::vector<control::notice::Answer> take_answers() { return std::exchange(answers_, {}); }
  // For a worker.
  void send_certificates(control::CertificateBytes update);
  bool is_applying_certificates() const { return unconfirmed_updates_ > 0 && phase_ != Phase::gone; }
  // For a certificate manager. The second confirms all the updates that the first has returned.
  std::vector<control::CertificateBytes> take_certificate_updates();
  void confirm_certificates();
  // Kills the child without logging. Use this for a child that has no work in progress.
  void discard();
  // Kills the child and logs `reason`, which is worded to follow "worker 123 ".
  void kill(std::string_view reason);
  void on_reaped(int status);

  control::Role role() const { return role_; }
  // Returns a name such as "worker 123".
  std::string name() const;
  pid_t pid() const { return pid_; }
  SegmentId segment() const { return segment_; }
  ipc::WorkerId id() const { return id_; }
  Phase phase() const { return phase_; }
  bool is_retired() const { return phase_ == Phase::leaving || phase_ == Phase::draining; }
  bool is_serving(uint64_t generation) const { return phase_ == Phase::steady && generation_ == generation; }
  uint64_t generation() const { return generation_; }
  uint64_t offered() const { return offered_; }
  // Why the child refused a config, or how it ended.
  const std::string& failure() const { return failure_; }
  Instant started_at() const { return started_at_; }
  Instant retired_at() const { return retired_at_; }
  // The time since the child was last told to drain or stop. Call this as often as a Stopwatch requires.
  Duration time_leaving() { return leaving_.elapsed(); }
  const control::notice::Started& startup_info() const { return startup_info_; }
  const std::optional<control::notice::ReplacementWanted>& resignation() const { return resignation_; }
  // True if a job runner has reported that it has no deliveries, and will start none under its config.
  bool is_idle() const { return idle_; }
  void clear_idle() { idle_ = false; }
  bool is_reopening() const { return reopened_.round != reopen_round_ && phase_ != Phase::gone; }
  const std::string& reopen_failure() const { return reopened_.failure; }
  bool is_ping_pending() const { return ping_pending_ && phase_ != Phase::gone; }
  uint32_t reports_received() const { return reports_received_; }
  // True if the child was sent a query, and has sent no message since.
  bool has_pending_query() const { return has_pending_query_; }
  const control::notice::Report& last_report() const { return report_; }
  // The connections that stop() cut short or, for a job runner, the deliveries.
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
  void handle(const control::notice::FolderFailed& /*notice*/) { needs_folder_ = true; }
  void handle(const control::notice::Answer& notice) { answers_.push_back(notice); }
  void handle(const control::notice::Certificates& notice);
  void handle(const control::notice::CertificatesApplied& notice);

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
  uint64_t attempt_ = 0;  // matches a reply to the latest Prepare order
  uint64_t appointed_attempt_ = 0;
  std::string failure_;
  control::notice::Started startup_info_;
  control::notice::Report report_;
  std::vector<control::notice::Answer> answers_;
  std::vector<control::CertificateBytes> certificate_updates_;
  uint64_t unconfirmed_updates_ = 0;  // those sent to a worker, or taken from a manager
  uint64_t connections_closed_ = 0;
  uint32_t reports_received_ = 0;
  bool ping_pending_ = false;
  bool has_pending_query_ = false;
  bool idle_ = false;
  bool needs_folder_ = false;
  std::optional<control::notice::ReplacementWanted> resignation_;
  uint64_t reopen_round_ = 0;
  control::notice::Reopened reopened_;
};

using WorkerPtr = std::shared_ptr<WorkerProcess>;

}  // namespace proxyd::master
