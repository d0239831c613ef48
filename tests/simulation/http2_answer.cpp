#include "simulation/http2_answer.h"

#include <algorithm>

#include "simulation/reply.h"

namespace proxyd::sim {

Http2Answer::Http2Answer(World& world, Request& request, const Message& received, nghttp2_session* session,
                         int32_t id)
    : world_(world),
      request_(request),
      received_(received),
      session_(session),
      id_(id),
      body_(request.response_has_body() ? request.response_body : ""),
      pause_for_(draw_pause(world, request)) {
  draw_flaw();
}

// An early answer ends no connection here, so it is no fault if proxyd has the whole upload.
bool Http2Answer::draw_early_answer() {
  if (call_ != nullptr || !request_.has_upload()) return false;
  return (!request_.is_streamed && world_.rng.one_in(2)) || world_.injects(kServerEarly);
}

void Http2Answer::draw_flaw() {
  const bool has_end = !request_.response_has_body() || states_length_;
  if (world_.injects(kHttp2MalformsHead)) {
    flaw_ = Flaw::bad_head;
  } else if (has_trailers_ && (call_ == nullptr || call_->has_head) &&
             world_.injects(kHttp2MalformsTrailers)) {
    flaw_ = Flaw::bad_trailers;
  } else if (states_length_ && !body_.empty() && world_.injects(kHttp2EndsShort)) {
    flaw_ = Flaw::short_body;
    body_.resize(world_.rng.between(0, body_.size() - 1));
  } else if (has_end &&
             world_.injects(request_.response_has_body() ? kServerExceeds : kServerSendsLateBody)) {
    flaw_ = Flaw::long_body;
    body_ += kForgedResponse;
  } else if (world_.injects(kServerWithholds)) {
    flaw_ = Flaw::stops;
    has_begun_ = true;
  } else if (world_.injects(kServerTruncates)) {
    flaw_ = Flaw::stops;
    body_.resize(world_.rng.between(0, body_.size()));
  }
}

void Http2Answer::advance(bool is_request_read) {
  is_request_read_ = is_request_read;
  if (has_reset_) return;
  if (!has_begun_ && may_begin()) begin();
  nghttp2_session_resume_data(session_, id_);
  reset_if_due();
}

bool Http2Answer::may_begin() const {
  if (call_ == nullptr) return is_request_read_ || is_early_;
  if (!call_->has_head) return may_end();
  return call_->waits_for_head || received_.body.size() >= call_->turns.front().upload;
}

void Http2Answer::begin() {
  has_begun_ = true;
  if (call_ == nullptr && world_.rng.one_in(8)) {
    const Http2Fields hints{{":status", "103"}, {"link", "</a>"}};
    nghttp2_submit_headers(session_, NGHTTP2_FLAG_NONE, id_, nullptr, as_pairs(hints).data(), hints.size(),
                           nullptr);
    ++heads_to_send_;
  }
  Http2Fields fields = head();
  bool ends = body_.empty() && !has_trailers_ && may_end() && !world_.rng.one_in(4);
  if (call_ != nullptr && !call_->has_head) {
    append_trailers(fields);
    ends = true;
  }
  if (flaw_ == Flaw::bad_head) spoil(fields);
  const nghttp2_data_provider body{.source = {.ptr = this}, .read_callback = read_body};
  nghttp2_submit_response(session_, id_, as_pairs(fields).data(), fields.size(), ends ? nullptr : &body);
}

Http2Fields Http2Answer::head() const {
  Http2Fields fields{{":status", concat(request_.status)},
                     {"x-id", concat(request_.id)},
                     {"content-type", std::string(request_.content_type)}};
  if (request_.forbids_buffering()) fields.emplace_back("x-accel-buffering", "no");
  if (states_length_) fields.emplace_back("content-length", concat(request_.response_body.size()));
  return fields;
}

void Http2Answer::spoil(Http2Fields& head) {
  if (world_.rng.one_in(8)) {
    head.erase(head.begin());
  } else if (world_.rng.one_in(4)) {
    head.front().second = world_.rng.pick<std::string_view>({"2x0", "2000", "101"});
  } else {
    head.push_back(
        world_.rng.pick<Http2Fields::value_type>({{"X-Capitals", "1"},
                                                  {"transfer-encoding", "chunked"},
                                                  {"content-length", "-1"},
                                                  {":status", "200"},
                                                  {"x-split", concat("1\r\n\r\n", kForgedResponse)}}));
  }
}

void Http2Answer::append_trailers(Http2Fields& fields) const {
  if (flaw_ == Flaw::bad_trailers) fields.emplace_back(":status", "200");
  if (call_ != nullptr) fields.emplace_back("grpc-status", concat(call_->status));
  fields.emplace_back("x-end", concat(request_.id));
}

size_t Http2Answer::allowed_size() {
  if (call_ != nullptr) return std::min(body_.size(), call_->response_allowed(received_.body.size()));
  if (pause_for_ > 0 && request_.bytes_received >= pause_for_) {
    world_.count_event("live response waits for its client");
    pause_for_ = 0;
  }
  return pause_for_ > 0 ? std::min(body_.size(), pause_for_) : body_.size();
}

bool Http2Answer::may_end() const {
  if (flaw_ == Flaw::stops) return false;
  if (call_ == nullptr) return pause_for_ == 0 || pause_for_ > body_.size();
  const bool has_upload =
      call_->client_keeps_open ? received_.body.size() == request_.upload.size() : is_request_read_;
  return call_->end == Call::End::status && has_upload;
}

ssize_t Http2Answer::read_body(nghttp2_session* /*session*/, int32_t /*id*/, uint8_t* into, size_t most,
                               uint32_t* flags, nghttp2_data_source* source, void* /*server*/) {
  Http2Answer& self = *static_cast<Http2Answer*>(source->ptr);
  const size_t allowed = self.allowed_size() - self.sent_size_;
  const size_t size = self.body_.copy(reinterpret_cast<char*>(into),
                                      std::min({allowed, most, self.world_.piece_size()}), self.sent_size_);
  self.sent_size_ += size;
  if (self.sent_size_ == self.body_.size() && self.may_end() && (size == 0 || self.world_.rng.one_in(2))) {
    self.end_body(*flags);
  } else if (size == 0) {
    return NGHTTP2_ERR_DEFERRED;
  }
  return static_cast<ssize_t>(size);
}

void Http2Answer::end_body(uint32_t& flags) {
  flags |= NGHTTP2_DATA_FLAG_EOF;
  if (!has_trailers_) return;
  flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
  Http2Fields trailers;
  append_trailers(trailers);
  nghttp2_submit_trailer(session_, id_, as_pairs(trailers).data(), trailers.size());
}

void Http2Answer::on_frame_sent(const nghttp2_frame& frame) {
  if (frame.hd.type == NGHTTP2_HEADERS && heads_to_send_ > 0) --heads_to_send_;
  if (heads_to_send_ > 0) return;
  is_over_ = ends_stream(frame);
  is_malformed_ |= flaw_ == Flaw::bad_head || sent_size_ > whole_size_ || (is_over_ && flaw_ != Flaw::none);
  request_.got_malformed_response |= is_malformed_;
  const bool shows_end = states_length_ || !request_.response_has_body() || (is_over_ && !is_malformed_);
  is_whole_ |= flaw_ != Flaw::bad_head && sent_size_ >= whole_size_ && shows_end;
}

void Http2Answer::reset_if_due() {
  const bool cancels = call_ != nullptr && call_->end == Call::End::server_cancels &&
                       sent_size_ == body_.size() && received_.body.size() == request_.upload.size();
  uint32_t code = cancels ? NGHTTP2_CANCEL : NGHTTP2_NO_ERROR;
  if (!is_over_ && world_.injects(kHttp2ResetsStream)) {
    code = world_.rng.pick(
        {NGHTTP2_NO_ERROR, NGHTTP2_INTERNAL_ERROR, NGHTTP2_CANCEL, NGHTTP2_ENHANCE_YOUR_CALM});
  } else if (is_over_ && !is_request_read_ && declines_upload_) {
    world_.count_event("HTTP/2 server declines the rest of an upload");
  } else if (!cancels) {
    return;
  }
  if (call_ != nullptr && code == NGHTTP2_CANCEL) call_->was_cancelled_by_server = true;
  has_reset_ = true;
  nghttp2_submit_rst_stream(session_, NGHTTP2_FLAG_NONE, id_, code);
}

bool Http2Answer::has_accepted_upload() const {
  return is_over_ && !is_malformed_ && !declines_upload_ && !has_reset_ && request_.status / 100 == 2;
}

}  // namespace proxyd::sim
