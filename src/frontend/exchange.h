#pragma once

#include <memory>

#include "core/os/client_key.h"
#include "frontend/context.h"
#include "frontend/download.h"
#include "frontend/forwarding.h"
#include "frontend/paused_readers.h"
#include "frontend/upload.h"
#include "handlers/backend/call.h"
#include "handlers/jobs/front/responders.h"
#include "protocol/http/stream.h"
#include "request/routing/header_changes.h"

namespace proxyd::frontend {

// One request and its response, in any protocol. It stands between the client's stream and the responder that
// the route names, and is that responder's stream: so it can buffer both bodies, and answer for a responder
// that fails. The client's stream never calls it from inside one of its own calls.
class Exchange final : Pinned, http::Stream, PausedReader {
 public:
  // `link` lasts until finish(). The request's first byte came at `began`.
  Exchange(Context& context, http::Stream& client, const ClientInfo& link, Instant began);
  ~Exchange() = default;

  // For the protocol engine to fill in, before start() or fail().
  http::RequestHead& request() { return request_; }
  void start();
  // Answers with the fault or, if a response has begun, aborts it.
  void fail(const http::Fault& fault);
  // Records why the response will not end, since proxyd is closing its connection.
  void note_cut_off(const http::Fault& fault);

  // The peer, until start() has seen past any trusted proxy.
  const os::IpAddress& client() const { return origin_.client; }
  ClientKey client_key() const { return os::key_of(origin_.client); }

  void on_body_ready();
  void on_credit();
  // The client has sent FIN after its request: it may be gone, or only half closed.
  void on_half_closed();
  // That client has not taken the whole response, and so has gone.
  void on_departure();
  // The client has reset or cancelled, and was not behind with what it had been sent.
  void on_left_waiting();
  // The client's stream has become overdue.
  void on_overdue() { context_.paused_readers.add(*this); }
  // The response is out, or never will be. Only destruction may follow.
  void finish();

 private:
  enum class Phase : uint8_t {
    uploading,   // before there is a responder
    awaiting,    // for the responder's final head
    responding,  // the head is out
    closing,     // aborted, or finished
  };

  http::BodyRead read_body(size_t most) override;
  http::BodyRead read_tunnel(size_t most) override;
  const http::Fields& request_trailers() const override;
  void ignore_body() override { client_.ignore_body(); }
  std::unique_ptr<http::BodySource> release_body(Callback on_ready) override;
  bool rewind_body() override { return upload_.rewind(); }
  void on_queued() override {
    if (half_closed_) client_.on_queued();
  }
  void send_head(http::ResponseHead& head) override;
  size_t credit(size_t wanted) override;
  void send_data(Slice bytes) override { download_.add(std::move(bytes)); }
  io::Socket* splice_target() override { return download_.splice_target(); }
  void note_spliced(size_t count) override { download_.note_spliced(count); }
  void send_end(const http::Fields& trailers) override;
  void abort(const http::Fault& fault) override { fail(fault); }

  bool is_overdue() const override { return client_.is_overdue(); }
  bool holds_up_others() const override;
  spool::Spool& spool() override { return download_.spool(); }
  void give_way() override;

  void send_continue();
  void gather_body();
  void set_body_aside();
  void relay_interim(http::ResponseHead& head);
  bool is_spooled(const http::ResponseHead& head) const;
  void release_config();
  void begin_response(http::ResponseHead& head);
  void answer(http::ResponseHead& head, std::string_view body);
  void answer(uint16_t status, std::string_view body, std::string_view type);
  void answer_with(const http::Fault& fault);

  // In exchange_route.cpp.
  routing::Facts gather_facts();
  std::optional<jobs::TicketRequest> find_route(routing::Facts& facts);
  const config::RouteOptions& options() const;
  std::optional<http::Fault> apply_limits(const config::Route* rated);
  void answer_locally(const routing::Facts& facts);
  void pass_on(const routing::Facts& facts);
  void begin_upload();
  void dispatch();
  void answer_as_told(const config::Respond& respond);
  size_t backend_index() const;
  void call_backend();
  void await(http::ResponderPtr responder);

  // In exchange_jobs.cpp.
  std::optional<jobs::TicketRequest> find_tickets(const routing::Question& question);
  void serve_tickets(jobs::TicketRequest tickets);
  void choose_queue();
  void submit_job();

  // In exchange_record.cpp.
  std::string_view subject() const;
  void report(const http::Fault& fault);
  void count(const telemetry::Timings& timings);
  void write_access_line(const telemetry::Timings& timings);

  Context& context_;
  http::Stream& client_;
  const ClientInfo& link_;
  std::shared_ptr<Generation> generation_;   // null in a tunnel or live response, which may outlast many
  const config::Route* route_ = nullptr;     // in generation_
  const config::JobQueue* queue_ = nullptr;  // likewise; set if the runner is to answer
  Phase phase_ = Phase::uploading;
  bool is_logged_;
  bool is_exempt_ = true;  // from `clients.per_ip`
  bool half_closed_ = false;
  bool was_waiting_at_fin_ = false;  // a FIN is the usual end of a tunnel or a live response
  bool is_live_ = false;
  bool bypasses_queue_ = false;  // on a job's route, but sent straight to its backend
  uint16_t status_ = 0;
  InlineArena<1536> arena_;
  http::RequestHead request_{arena_};
  std::string_view sent_target_;               // once pass_on() has rewritten request_'s
  const http::Fields* sent_fields_ = nullptr;  // of a job, before forwarding changes request_'s
  Origin origin_;
  routing::HeaderChanges request_changes_;
  std::optional<routing::HeaderChanges> response_changes_;  // none if the request could not be read
  limits::Permit permit_;
  Upload upload_;
  Download download_;
  Instant began_;
  uint64_t tunnel_bytes_received_ = 0;
  uint64_t promised_bytes_ = 0;  // of a backend's body that is not live, until it ends
  std::optional<http::Fault> fault_;
  std::string fault_detail_;  // from a files route
  backend::Trace trace_;
  http::ResponderPtr responder_;
};

}  // namespace proxyd::frontend
