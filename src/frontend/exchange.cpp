#include "frontend/exchange.h"

#include "frontend/error_response.h"
#include "frontend/spool_faults.h"
#include "handlers/compress/negotiation.h"
#include "handlers/jobs/front/responders.h"
#include "protocol/http/date.h"

namespace proxyd::frontend {
namespace {

using http::Fault;
using http::FaultKind;
using http::FieldId;
using http::kClientLeft;

constexpr Fault kAccelRedirect{FaultKind::accel_redirect, "X-Accel-Redirect is not supported"};
constexpr Fault kPausedTooLong{FaultKind::client_stalled,
                               "the client stopped reading, and others needed what it held",
                               "clients.io_timeout"};

}  // namespace

Exchange::Exchange(Context& context, http::Stream& client, const ClientInfo& link, Instant began)
    : context_(context),
      client_(client),
      link_(link),
      generation_(context.generation),
      is_logged_(options().access_log),
      origin_{.client = link.peer},
      upload_(context.spools, client, Callback::to<&Exchange::on_body_ready>(this)),
      download_(context.spools, client, arena_, Callback::to<&Exchange::on_credit>(this)),
      began_(began) {}

void Exchange::send_continue() {
  http::ResponseHead head(arena_);
  head.status = 100;
  head.reason = http::reason_phrase(head.status);
  client_.send_head(head);
}

void Exchange::on_body_ready() {
  if (phase_ != Phase::uploading && !responder_) return;
  upload_.note_loss();
  if (upload_.fault()) return fail(*upload_.fault());
  if (phase_ == Phase::uploading) return gather_body();
  responder_->on_body_ready();
  if (responder_ && trace_.pool) set_body_aside();
}

// The request that it holds up may be the one that the backend must finish before it takes this one.
void Exchange::set_body_aside() {
  upload_.set_aside();
  if (upload_.fault()) fail(*upload_.fault());
}

void Exchange::gather_body() {
  const bool complete = upload_.gather();
  if (upload_.fault()) return fail(*upload_.fault());
  if (complete) dispatch();
}

http::BodyRead Exchange::read_body(size_t most) {
  http::BodyRead read = upload_.read(most);
  if (upload_.fault()) fail(*upload_.fault());
  return read;
}

http::BodyRead Exchange::read_tunnel(size_t most) {
  upload_.discard();  // a tunnel may last for days
  http::BodyRead read = client_.read_tunnel(std::min(most, context_.spools.memory().piece_size()));
  tunnel_bytes_received_ += read.bytes.size();
  return read;
}

const http::Fields& Exchange::request_trailers() const {
  const http::Fields& trailers = request_changes_.screened(client_.request_trailers());
  if (!bypasses_queue_ || trailers.empty()) return trailers;
  http::Fields& kept = trailers.copy_in_arena();
  jobs::remove_delivery_fields(kept);
  return kept;
}

std::unique_ptr<http::BodySource> Exchange::release_body(Callback on_ready) {
  std::unique_ptr<ReleasedBody> body = upload_.release(on_ready);
  if (body && !upload_.is_buffered()) body->set_trailers(request_trailers());
  return body;
}

void Exchange::send_head(http::ResponseHead& head) {
  if (head.is_interim()) return relay_interim(head);
  if (head.fields.find(FieldId::x_accel_redirect) != nullptr) return fail(kAccelRedirect);
  is_live_ = trace_.pool && head.framing.has_body && head.is_live();
  if (!trace_.pool) {
    client_.ignore_body();  // only a backend reads it
  } else if (head.status < 300 && !head.opens_tunnel()) {
    client_.keep_body();
    upload_.forbid_eviction();
  }
  upload_.free_if_read();
  if (!is_spooled(head)) download_.stop_spooling();
  head.fields.remove(FieldId::x_accel_buffering);
  phase_ = Phase::responding;
  begin_response(head);
  if (trace_.pool && head.framing.has_body && !is_live_ && !head.opens_tunnel())
    promised_bytes_ = head.framing.content_length.value_or(UINT64_MAX);
  if (status_ == 101 || is_live_) release_config();
}

// A file is as good as a spool already, and a job's result must not wait in the runner.
bool Exchange::is_spooled(const http::ResponseHead& head) const {
  if (!trace_.pool) return queue_ != nullptr;
  return route_->buffer_response && !is_live_ && !head.opens_tunnel() &&
         !equals_ignoring_case(head.fields.value_of(FieldId::x_accel_buffering), "no");
}

void Exchange::release_config() {
  request_changes_.release_rules();
  response_changes_->release_rules();
  route_ = nullptr;
  generation_.reset();
}

// The client has had its 100 from proxyd. The others are only hints, so one that is not reading goes without.
void Exchange::relay_interim(http::ResponseHead& head) {
  if (head.status == 100 || client_.credit(1) == 0) return;
  response_changes_->apply_to(head);
  client_.send_head(head);
}

void Exchange::begin_response(http::ResponseHead& head) {
  status_ = head.status;
  if (head.fields.find(FieldId::date) == nullptr) {
    head.fields.add({"Date", http::format_date(context_.loop.wall_time()), FieldId::date});
  }
  const bool is_precompressed = route_ != nullptr && route_->files && !trace_.pool && head.fields.has("vary");
  response_changes_->apply_to(head);
  if (is_precompressed)
    compress::vary_by_coding(head.fields);  // whatever the rules say, or caches mix them up
  if (route_ != nullptr && route_->job && route_->async == config::Async::on_request)
    jobs::vary_by_preference(head.fields);
  if (options().compress) download_.compress(*options().compress, request_, head, context_.pools.cpu);
  client_.send_head(head);
}

size_t Exchange::credit(size_t wanted) { return download_.credit(wanted); }

void Exchange::send_end(const http::Fields& trailers) {
  promised_bytes_ = 0;
  download_.end(response_changes_->screened(trailers));
}

void Exchange::on_credit() {
  if (phase_ != Phase::responding) return;
  if (const std::optional<Fault> fault = download_.advance()) return fail(*fault);
  if (responder_) responder_->on_credit();
}

void Exchange::on_half_closed() {
  half_closed_ = true;
  was_waiting_at_fin_ = status_ != 101 && !is_live_;
  if (!responder_) return;
  responder_->on_half_closed();
  if (responder_->is_queued()) client_.on_queued();
}

void Exchange::on_departure() {
  if (was_waiting_at_fin_ && !fault_) status_ = kClientLeft.status();
}

void Exchange::on_left_waiting() {
  if (!fault_ && download_.bytes_sent() < promised_bytes_ && spool().unread() == 0)
    status_ = kClientLeft.status();
}

bool Exchange::holds_up_others() const { return responder_ && responder_->holds_up_others(); }

// A response that has already failed may still be waiting for its client to take the last bytes sent.
void Exchange::give_way() { phase_ == Phase::closing ? client_.abort(kPausedTooLong) : fail(kPausedTooLong); }

void Exchange::fail(const Fault& fault) {
  if (phase_ == Phase::closing) return;
  // A request that could not be read has not been started, and gets its ID here.
  if (!response_changes_) response_changes_.emplace(options().response_headers, gather_facts());
  fault.kind == http::FaultKind::client_left ? on_departure() : report(fault);
  responder_.reset();
  if (std::exchange(phase_, Phase::closing) == Phase::responding) return client_.abort(fault);
  answer_with(fault);
}

void Exchange::answer_with(const Fault& fault) {
  http::ResponseHead head(arena_);
  const std::string_view body = use_error_page(options(), head, describe_fault(fault, head));
  answer(head, body);
}

void Exchange::answer(uint16_t status, std::string_view body, std::string_view type) {
  http::ResponseHead head(arena_);
  head.status = status;
  if (!body.empty()) head.fields.add({"Content-Type", type, FieldId::content_type});
  answer(head, body);
}

void Exchange::answer(http::ResponseHead& head, std::string_view body) {
  phase_ = Phase::responding;
  client_.ignore_body();
  head.reason = http::reason_phrase(head.status);
  if (http::status_allows_body(head.status))
    head.framing = {!body.empty() && !request_.is_head(), body.size()};
  const bool has_body = head.framing.has_body;
  begin_response(head);
  if (has_body) download_.add(Slice::copy_of(body));
  download_.end(http::no_fields());
}

void Exchange::finish() {
  ListNode<PausedReader>::unlink();
  responder_.reset();
  phase_ = Phase::closing;
  if (status_ == 0) status_ = kClientLeft.status();
  const telemetry::Timings timings{context_.loop.now() - began_, trace_.queued, trace_.at_backend};
  count(timings);
  if (is_logged_ && context_.access_log.enabled()) write_access_line(timings);
}

}  // namespace proxyd::frontend
