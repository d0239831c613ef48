#include "simulation/http2_server_stream.h"

#include "simulation/call_checks.h"

namespace proxyd::sim {

void Http2ServerStream::take_field(std::string_view name, std::string_view value) {
  world_.require(request_ == nullptr, "a request has trailers that no one sent");
  message_.fields += concat("\r\n", name, ": ", value);
}

void Http2ServerStream::take_data(std::string_view bytes) {
  message_.body += bytes;
  ledger_.check_request_body(*request_, message_, /*whole=*/false);
}

void Http2ServerStream::take_frame(const nghttp2_frame& frame, bool may_act) {
  if (request_ == nullptr) take_head(may_act);
  is_request_read_ = ends_stream(frame);
  if (!is_request_read_) return;
  ledger_.check_request_body(*request_, message_, /*whole=*/true);
  if (answer_ && answer_->has_accepted_upload()) world_.count_event("upload ends after its answer");
}

void Http2ServerStream::take_head(bool may_act) {
  message_.first_line = request_line(message_.field(":method"), message_.field(":path"));
  request_ = &ledger_.find(message_);
  world_.trace("stream ", id_, " is request ", request_->id);
  world_.require(message_.field(":authority") == "example.test", "request ", request_->id, " lost its host");
  if (!may_act || draw_refusal()) {
    ++request_->times_refused;
    return;
  }
  ledger_.check_request_head(message_, Protocol::http2);
  answer_.emplace(world_, *request_, message_, session_, id_);
  request_->on_bytes_received = wake_;
  if (!request_->call || request_->call->silence == Duration()) return;
  world_.count_event("call is quiet");
  silent_until_ = world_.now() + request_->call->silence;
  world_.after(request_->call->silence, wake_);
}

// To refuse a request once is no fault, if proxyd is sure to have all of it still.
bool Http2ServerStream::draw_refusal() {
  const bool is_kept = request_->call ? request_->upload.size() <= world_.largest_resent_call()
                                      : !(request_->is_streamed && request_->has_upload());
  const bool is_harmless = is_kept && request_->times_refused == 0 && !world_.resends_every_refusal;
  if (is_harmless && world_.rng.one_in(10)) {
    world_.count_event("HTTP/2 server refuses a request once");
  } else if (!world_.injects(kHttp2RefusesStream)) {
    return false;
  }
  const size_t unprompted_size = request_->call ? request_->call->upload_allowed(0) : request_->upload.size();
  const bool waits = world_.rng.one_in(2) && !(request_->call && request_->call->waits_for_head);
  refuses_after_ = waits ? world_.rng.between(0, unprompted_size) : 0;
  return true;
}

void Http2ServerStream::advance() {
  if (refuses_after_ && message_.body.size() >= *refuses_after_) {
    refuses_after_.reset();
    nghttp2_submit_rst_stream(session_, NGHTTP2_FLAG_NONE, id_, NGHTTP2_REFUSED_STREAM);
  }
  if (answer_ && world_.now() >= silent_until_) answer_->advance(is_request_read_);
}

void Http2ServerStream::on_abandoned() {
  if (!answer_) return;
  if (request_->call) check_cancellation_was_prompt(world_, *request_);
  if (answer_->has_accepted_upload() && message_.body.size() < request_->upload.size())
    request_->was_cut_short = true;
}

}  // namespace proxyd::sim
