#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "core/base/holdings.h"
#include "core/base/recycler.h"
#include "core/io/thread_pool.h"
#include "handlers/backend/attempt.h"
#include "handlers/backend/http1/private_connections.h"
#include "handlers/backend/pool.h"
#include "handlers/backend/retry_history.h"
#include "services/limits/address_table.h"

namespace proxyd::backend {

class Call;

// What a worker lends to all its calls.
struct CallContext : Pinned {
  CallContext(io::Loop& worker_loop, io::ThreadPool& pool, std::function<bool(ClientKey)> on_shortage)
      : loop(worker_loop), threads(pool), free_descriptors(std::move(on_shortage)) {}
  // Before the loop last frees what was disposed of.
  void drop_detached_calls();

  io::Loop& loop;
  io::ThreadPool& threads;
  std::function<bool(ClientKey)> free_descriptors;  // closes something for that client, if it can
  Holdings thread_users;                            // the attempts that have or await one of `threads`
  List<Call, Call> detached_calls;
  size_t detached_uploads = 0;  // their clients have been told of success, so even a quit waits for them
  telemetry::Throttle unfinished_uploads;
  std::function<void()> on_detached_call_ended = [] {};
};

// What became of a request, for the logs.
struct Trace {
  std::shared_ptr<Pool> pool;
  std::shared_ptr<Server> server;  // the last one tried
  Duration queued{};
  Duration at_backend{};
  bool reached_server = false;  // by an attempt that failed: a server may have seen the request
};

// Gets one request answered by a backend: waits for a slot, makes attempts, and tries again where that is
// safe. A cancelled call stays, as an orphan, in two cases: until a server that is at work in a slot answers,
// and until a server that has answered with success has the rest of the body.
class Call final : public http::Responder,
                   http::Stream,
                   RoundTripObserver,
                   StreamingRequest,
                   public io::Disposable,
                   public ListNode<Call>,
                   public Pooled {
 public:
  // What it refers to lasts until the call is cancelled, except that `settings` may go once the final head is
  // out.
  struct Order {
    const config::Backend& settings;
    const http::RequestHead& request;
    Trace& trace;  // names the pool
    Duration response_timeout;
    config::Priority priority;
    uint64_t client_hash;  // for ip_hash, and for its share of the queue, the slots and the retries
    limits::Permit* permit = nullptr;  // the client's, for this request; an orphan takes it
    // Where a connection that the client logs in on is kept. With none, such a connection is closed.
    PrivateConnections* private_connections = nullptr;
    os::IpAddress client;
    bool is_exempt = true;  // the request is never cut off to give another address its slot or its thread
    // For a stream that takes the response's end as proof of delivery: that end then waits for the body's.
    bool ends_after_body = false;
    std::span<const config::StatusRange> other_successes;  // as in RoundTripPlan
  };

  Call(CallContext& context, http::Stream& stream, const Order& order);

  void start() override;
  void on_body_ready() override;
  void on_credit() override;
  void on_half_closed() override;
  bool is_queued() const override;
  bool holds_up_others() const override;
  // As Attempt's.
  bool keeps_server_busy() const { return attempt_ && attempt_->keeps_server_busy(); }

 private:
  friend CallContext;

  void cancel() override;

  // For the attempt, which may outlast the real stream.
  http::BodyRead read_body(size_t most) override;
  const http::Fields& request_trailers() const override {
    return stream_ != nullptr ? stream_->request_trailers() : released_body_->trailers();
  }
  void send_head(http::ResponseHead& head) override;
  size_t credit(size_t wanted) override { return stream_ != nullptr ? stream_->credit(wanted) : wanted; }
  void send_data(Slice bytes) override;
  io::Socket* splice_target() override { return stream_ != nullptr ? stream_->splice_target() : nullptr; }
  void note_spliced(size_t count) override { stream_->note_spliced(count); }
  void send_end(const http::Fields& trailers) override { on_answered(nullptr, trailers); }
  void abort(const http::Fault& fault) override { on_failed({fault}); }

  void on_answered_early(const http::Fields& trailers) override;
  void on_answered(io::SocketPtr reusable, const http::Fields& trailers) override;
  void on_upgraded(io::SocketPtr socket, Slice early) override;
  void on_failed(const Failure& failure) override;

  bool is_covered_by(const balance::SlotClaim& claim) const override;
  void reclaim_slot() override;

  void note_streaming(bool is_streaming);
  void note_departure();
  void follow_login();
  void give_up_login();
  void seek_slot();
  void on_slot_change();
  void wait_until(Instant deadline);
  void on_wait_over();
  bool uses_threads() const;
  io::SocketPtr take_connection();
  void keep_connection(io::SocketPtr connection);
  void attempt(io::SocketPtr connection);
  void await_tls_settings();

  bool wait_out(const Failure& failure);
  bool try_twin(const Failure& failure);
  Failure settle_twins(const Failure& failure);
  bool is_safe_to_repeat(const Failure& failure);
  void report_error(const Failure& failure);
  void blame_server(const Failure& failure);
  void retry(const Failure& failure);
  void avoid_server();
  void postpone_family();
  void start_over();
  void give_up(const http::Fault& fault);
  void on_upload_failed(const http::Fault& fault);
  void release_slot();
  void finish();

  CallContext& context_;
  io::Loop& loop_;
  http::Stream* stream_;  // null once cancelled, and then nothing that order_ refers to may be used
  Order order_;
  std::shared_ptr<Pool> pool_;
  std::shared_ptr<Server> server_;
  RoundTripLimits limits_;
  std::vector<config::StatusRange> other_successes_;  // a copy, since an orphan may outlast its config
  Duration keepalive_;
  config::Dispatch dispatch_;
  bool has_slots_;
  bool follows_login_ = false;  // it wants only the server that the client has logged in to
  bool half_closed_ = false;
  bool answer_began_ = false;
  bool awaits_body_ = false;     // from the client
  bool response_ended_ = false;  // at the stream, though the attempt is still sending
  bool spent_budget_ = false;
  bool awaits_backlog_ = false;
  bool pausing_ = false;  // while a sole server restarts; it keeps its slot, so the others queue in order
  uint32_t retries_left_;
  balance::ServerId last_to_fail_;  // through its own doing
  limits::Permit permit_;
  std::unique_ptr<http::BodySource> released_body_;  // an orphan's
  std::optional<Instant> delivered_at_;  // when the server's kernel was first seen to have all of that
  balance::SlotRequest slot_request_;
  RetryHistory history_;
  std::optional<Failure> last_failure_;
  std::optional<Failure> twin_failure_;   // at the address of this server that was tried first
  Instant stage_began_;                   // of the wait for a slot, and then of holding it
  std::optional<Instant> refused_since_;  // by a sole server, which may be restarting
  balance::SlotHandle slot_{Callback::to<&Call::on_slot_change>(this)};
  Timer wait_{Callback::to<&Call::on_wait_over>(this)};
  std::unique_ptr<Attempt, Canceller> attempt_;
};

}  // namespace proxyd::backend
