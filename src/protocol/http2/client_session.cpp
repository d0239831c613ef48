#include "protocol/http2/client_session.h"

#include <nghttp2/nghttp2.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "core/base/check.h"
#include "protocol/http/grpc.h"
#include "protocol/http2/library.h"

namespace proxyd::http2 {
namespace {

constexpr http::Fault kMalformedResponse{http::FaultKind::bad_response, "the HTTP/2 response is malformed"};

// A server may send this much of each response unasked, and it stays in memory if the client does not read.
constexpr size_t kFirstWindow = 16 * kKiB;
// A granted window cannot be taken back, so only this many streams at once get a larger one.
constexpr uint8_t kMostWideResponses = 16;
// Netty, the strictest of the common servers, closes a connection after 200 resets in 30 s. The streams that
// are open at this count may add as many again.
constexpr uint32_t kMostResets = 100;
// Past this, nghttp2 ends the connection. The largest `max_header` needs 1,024 frames, and nghttp2 counts a
// frame again for each read that splits its header.
constexpr size_t kMostContinuations = 16 * 1024;
// What RFC 9113, section 6.5.2, adds for each field in the size of a list.
constexpr size_t kListOverhead = 32;
constexpr size_t kMostOwnFields = 7;
constexpr size_t kFirstBlockSize = 2 * kKiB;

// An ID never repeats. A cookie in the compression table could be guessed by another client, from the sizes
// of its own requests.
void add_request_fields(FieldList<nghttp2_nv>& list, const http::Fields& fields,
                        std::string_view grpc_timeout) {
  for (const http::Field& field : fields) {
    if (http::is_connection_field(field.id)) continue;
    if (!grpc_timeout.empty() && equals_ignoring_case(field.name, grpc::kTimeoutField)) continue;
    const bool is_private = field.id == http::FieldId::cookie || field.id == http::FieldId::x_request_id;
    list.add(field.name, trim(field.value), is_private ? NGHTTP2_NV_FLAG_NO_INDEX : NGHTTP2_NV_FLAG_NONE);
  }
}

size_t size_of_list(const FieldList<nghttp2_nv>& list) {
  size_t size = 0;
  for (const nghttp2_nv& field : std::span(list.data(), list.size()))
    size += field.namelen + field.valuelen + kListOverhead;
  return size;
}

}  // namespace

RequestStream::Reset RequestStream::reset() const {
  switch (reset_code_) {
    case NGHTTP2_REFUSED_STREAM: return Reset::refused;
    case NGHTTP2_CANCEL: return Reset::cancelled;
    case NGHTTP2_HTTP_1_1_REQUIRED: return Reset::needs_http1;
    default: return Reset::other;
  }
}

std::string_view RequestStream::reset_name() const { return nghttp2_http2_strerror(reset_code_); }

struct ClientSession::Hooks {
  static ClientSession& session_of(void* self) { return *static_cast<ClientSession*>(self); }
  // Null for a stream that has been abandoned.
  static RequestStream* find(nghttp2_session* raw, int32_t id) {
    return static_cast<RequestStream*>(nghttp2_session_get_stream_user_data(raw, id));
  }

  // NOLINTNEXTLINE(readability-function-size): nghttp2 sets the parameters
  static int on_header(nghttp2_session* raw, const nghttp2_frame* frame, const uint8_t* name,
                       size_t name_size, const uint8_t* value, size_t value_size, uint8_t /*flags*/,
                       void* /*self*/) {
    RequestStream* stream = find(raw, frame->hd.stream_id);
    if (stream == nullptr || frame->hd.type != NGHTTP2_HEADERS) return 0;
    stream->fault_ = stream->response_.add(text_of(name, name_size), text_of(value, value_size));
    return stream->fault_ != nullptr ? NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE : 0;
  }

  // nghttp2 refuses space around a value, and control characters in it, which HTTP/1.1 servers may send.
  // NOLINTNEXTLINE(readability-function-size): nghttp2 sets the parameters
  static int on_invalid_header(nghttp2_session* raw, const nghttp2_frame* frame, const uint8_t* name,
                               size_t name_size, const uint8_t* value, size_t value_size, uint8_t flags,
                               void* self) {
    if (!is_tolerable(name, name_size, value, value_size)) return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    return on_header(raw, frame, name, name_size, value, value_size, flags, self);
  }

  // The server may close the stream before nghttp2's own reset has been produced.
  static int on_invalid_frame(nghttp2_session* raw, const nghttp2_frame* frame, int /*error*/,
                              void* /*self*/) {
    RequestStream* stream = frame->hd.stream_id != 0 ? find(raw, frame->hd.stream_id) : nullptr;
    if (stream != nullptr && stream->fault_ == nullptr) stream->fault_ = &kMalformedResponse;
    return 0;
  }

  static int on_data(nghttp2_session* raw, uint8_t /*flags*/, int32_t id, const uint8_t* bytes, size_t size,
                     void* self) {
    nghttp2_session_consume_connection(raw, size);
    RequestStream* stream = find(raw, id);
    if (stream == nullptr) return 0;
    // nghttp2 points into the bytes that it was given.
    Slice data = *session_of(self).input_;
    data.drop_front(text_of(bytes, size).data() - data.view().data());
    size > kSmallSize ? stream->input_.link(data.first(size)) : stream->input_.append(text_of(bytes, size));
    stream->bytes_received_ += size;
    if (!stream->linked()) session_of(self).narrow_bytes_ += size;
    stream->on_change_();
    return 0;
  }

  static int on_frame_received(nghttp2_session* raw, const nghttp2_frame* frame, void* self) {
    ClientSession& session = session_of(self);
    switch (frame->hd.type) {
      case NGHTTP2_SETTINGS: session.greeted_ = session.window_updated_ = true; break;
      case NGHTTP2_WINDOW_UPDATE: session.window_updated_ = true; break;
      case NGHTTP2_RST_STREAM: session.reset_ids_[place_of(frame->hd.stream_id)] = frame->hd.stream_id; break;
      case NGHTTP2_GOAWAY:
        session.last_accepted_ = frame->goaway.last_stream_id;
        session.goaway_code_ = frame->goaway.error_code;
        break;
      case NGHTTP2_HEADERS:
      case NGHTTP2_DATA:
        session.has_response_frame_ = true;
        if (RequestStream* stream = find(raw, frame->hd.stream_id)) {
          if (frame->hd.type == NGHTTP2_HEADERS)
            stream->response_.end_section(ends_stream(frame->hd.type, frame->hd.flags));
          stream->response_ended_ = ends_stream(frame->hd.type, frame->hd.flags);
          stream->on_change_();
        }
        break;
      default: break;
    }
    return 0;
  }

  static int on_frame_sent(nghttp2_session* raw, const nghttp2_frame* frame, void* self) {
    ClientSession& session = session_of(self);
    if (frame->hd.type == NGHTTP2_GOAWAY) session.broken_ |= frame->goaway.error_code != NGHTTP2_NO_ERROR;
    // proxyd's own resets are all CANCEL, so any other is nghttp2's answer to a malformed response.
    const bool is_malformed =
        frame->hd.type == NGHTTP2_RST_STREAM && frame->rst_stream.error_code != NGHTTP2_CANCEL;
    session.retired_ |= is_malformed;
    session.has_request_frame_ |= frame->hd.type == NGHTTP2_HEADERS || frame->hd.type == NGHTTP2_DATA;
    RequestStream* stream = frame->hd.stream_id != 0 ? find(raw, frame->hd.stream_id) : nullptr;
    if (stream == nullptr) return 0;
    stream->head_sent_ = true;
    if (is_malformed && stream->fault_ == nullptr) stream->fault_ = &kMalformedResponse;
    if (ends_stream(frame->hd.type, frame->hd.flags)) {
      stream->request_sent_ = true;
      stream->request_end_ = session.sent_before_ + session.out_->size();
      if (stream->response_ended_) stream->on_change_();
    }
    return 0;
  }

  static int on_stream_closed(nghttp2_session* raw, int32_t id, uint32_t code, void* self) {
    ClientSession& session = session_of(self);
    RequestStream* stream = find(raw, id);
    if (stream == nullptr) return 0;
    stream->closed_ = true;
    stream->reset_code_ = code;
    // Node resets every new stream in this way while a connection holds too much of its memory.
    session.retired_ |= code == NGHTTP2_REFUSED_STREAM || code == NGHTTP2_ENHANCE_YOUR_CALM;
    session.drop_output(*stream);
    stream->on_change_();
    return 0;
  }

  // Says how long the next DATA frame is. write_data() then moves its bytes.
  static ssize_t measure_data(nghttp2_session* raw, int32_t id, uint8_t* /*buffer*/, size_t most,
                              uint32_t* flags, nghttp2_data_source* /*source*/, void* /*self*/) {
    RequestStream* stream = find(raw, id);
    if (stream == nullptr) return NGHTTP2_ERR_DEFERRED;
    stream->awaits_data_ = stream->output_.empty() && !stream->output_ended_;
    if (stream->awaits_data_) return NGHTTP2_ERR_DEFERRED;
    return measure_frame(raw, id, {stream->output_, stream->output_ended_, stream->request_trailers_}, most,
                         *flags);
  }

  static int write_data(nghttp2_session* raw, nghttp2_frame* frame, const uint8_t* header, size_t size,
                        nghttp2_data_source* /*source*/, void* self) {
    ClientSession& session = session_of(self);
    session.write(text_of(header, kFrameHeaderSize));
    move_content(find(raw, frame->hd.stream_id)->output_, size, *session.out_);
    session.queued_ -= size;
    return 0;
  }

  static nghttp2_session* open(ClientSession& session) {
    nghttp2_session_callbacks* hooks = nullptr;
    nghttp2_option* options = nullptr;
    PROXYD_CHECK(nghttp2_session_callbacks_new(&hooks) == 0 && nghttp2_option_new(&options) == 0);
    nghttp2_session_callbacks_set_on_header_callback(hooks, on_header);
    nghttp2_session_callbacks_set_on_invalid_header_callback(hooks, on_invalid_header);
    nghttp2_session_callbacks_set_on_invalid_frame_recv_callback(hooks, on_invalid_frame);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(hooks, on_data);
    nghttp2_session_callbacks_set_on_frame_recv_callback(hooks, on_frame_received);
    nghttp2_session_callbacks_set_on_frame_send_callback(hooks, on_frame_sent);
    nghttp2_session_callbacks_set_on_stream_close_callback(hooks, on_stream_closed);
    nghttp2_session_callbacks_set_send_data_callback(hooks, write_data);
    set_common_options(*options);
    nghttp2_option_set_max_continuations(options, kMostContinuations);
    auto memory = allocator_on<nghttp2_mem>(session.memory_);
    nghttp2_session* raw = nullptr;
    PROXYD_CHECK(nghttp2_session_client_new3(&raw, hooks, &session, options, &memory) == 0);
    session.memory_.seal();
    nghttp2_option_del(options);
    nghttp2_session_callbacks_del(hooks);
    return raw;
  }
};

ClientSession::ClientSession() : session_(Hooks::open(*this)) {
  const auto settings = std::to_array<nghttp2_settings_entry>({
      {NGHTTP2_SETTINGS_ENABLE_PUSH, 0},
      {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, kFirstWindow},
  });
  nghttp2_submit_settings(session_, NGHTTP2_FLAG_NONE, settings.data(), settings.size());
  nghttp2_session_set_local_window_size(session_, NGHTTP2_FLAG_NONE, 0, NGHTTP2_MAX_WINDOW_SIZE / 2);
}

ClientSession::~ClientSession() { nghttp2_session_del(session_); }

void ClientSession::receive(const Slice& bytes) {
  if (broken_) return;
  input_ = &bytes;
  broken_ = nghttp2_session_mem_recv(session_, reinterpret_cast<const uint8_t*>(bytes.view().data()),
                                     bytes.size()) < 0;
  input_ = nullptr;
}

void ClientSession::produce(Chain& out, uint64_t sent_before) {
  out_ = &out;
  sent_before_ = sent_before;
  for (ssize_t size = 1; size > 0 && !broken_;) {
    const uint8_t* bytes = nullptr;
    size = nghttp2_session_mem_send(session_, &bytes);
    if (size > 0) write(text_of(bytes, static_cast<size_t>(size)));
    broken_ |= size < 0;
  }
  out_ = nullptr;
}

void ClientSession::write(std::string_view bytes) {
  const size_t room = out_->empty() ? std::max(kFirstBlockSize, bytes.size()) : bytes.size();
  std::memcpy(out_->reserve(room).data(), bytes.data(), bytes.size());
  out_->commit(bytes.size());
}

uint32_t ClientSession::stream_limit() const {
  return nghttp2_session_get_remote_settings(session_, NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS);
}

bool ClientSession::takes_streams() const {
  return !retired_ && !broken_ && nghttp2_session_check_request_allowed(session_) != 0;
}

bool ClientSession::states_head_limit() const {
  return nghttp2_session_get_remote_settings(session_, NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE) != UINT32_MAX;
}

std::string_view ClientSession::goaway_error() const {
  return goaway_code_ != NGHTTP2_NO_ERROR ? nghttp2_http2_strerror(goaway_code_) : "";
}

void ClientSession::ping() { nghttp2_submit_ping(session_, NGHTTP2_FLAG_NONE, nullptr); }

void ClientSession::say_goodbye() {
  retired_ = true;
  nghttp2_submit_goaway(session_, NGHTTP2_FLAG_NONE, 0, NGHTTP2_NO_ERROR, nullptr, 0);
}

bool ClientSession::submit(RequestStream& stream, const http::RequestHead& head, const Origin& origin) {
  const Digits length(head.framing.content_length.value_or(0));
  FieldList<nghttp2_nv> list(head.fields.size() + kMostOwnFields);
  list.add(":method", head.method);
  list.add(":scheme", origin.is_tls ? "https" : "http");
  list.add(":authority", head.authority.empty() ? origin.default_authority : head.authority);
  list.add(":path", head.target);
  if (head.accepts_trailers) list.add("te", "trailers");
  if (!origin.grpc_timeout.empty())
    list.add(grpc::kTimeoutField, origin.grpc_timeout, NGHTTP2_NV_FLAG_NO_INDEX);
  add_request_fields(list, head.fields, origin.grpc_timeout);
  if (head.framing.content_length) list.add("content-length", length.view());
  // Some servers answer a head that is too large by closing the connection, which others share.
  if (size_of_list(list) >
      nghttp2_session_get_remote_settings(session_, NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE))
    return false;
  const nghttp2_data_provider body{{}, Hooks::measure_data};
  stream.id_ = nghttp2_submit_request(session_, nullptr, list.data(), list.size(),
                                      head.framing.has_body ? &body : nullptr, &stream);
  PROXYD_CHECK(stream.id_ > 0);
  return true;
}

void ClientSession::send_data(RequestStream& stream, Slice bytes) {
  if (stream.closed_) return;
  queued_ += bytes.size();
  stream.output_.link(std::move(bytes));
  resume(stream);
}

void ClientSession::send_end(RequestStream& stream, const http::Fields& trailers) {
  stream.output_ended_ = true;
  stream.request_trailers_.add_copies(trailers);
  resume(stream);
}

void ClientSession::resume(RequestStream& stream) {
  if (std::exchange(stream.awaits_data_, false)) nghttp2_session_resume_data(session_, stream.id_);
}

// nghttp2 knows a stream only once its head has been produced.
size_t ClientSession::send_window(const RequestStream& stream) const {
  const int32_t own = stream.head_sent_ ? nghttp2_session_get_stream_remote_window_size(session_, stream.id_)
                                        : static_cast<int32_t>(nghttp2_session_get_remote_settings(
                                              session_, NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE));
  return std::min(window_less(own, stream.unsent()),
                  window_less(nghttp2_session_get_remote_window_size(session_), queued_));
}

bool ClientSession::has_send_window() const {
  return window_less(nghttp2_session_get_remote_window_size(session_), queued_) > 0;
}

size_t ClientSession::window_left(const RequestStream& stream) const {
  return window_less(nghttp2_session_get_stream_local_window_size(session_, stream.id_), 0);
}

// The window grows with the response, so a small one never has more than the first window.
size_t ClientSession::window_wanted(const RequestStream& stream) const {
  const bool may_widen = stream.linked() || has_wide_place();
  const size_t wanted =
      std::clamp<uint64_t>(4 * stream.bytes_received_, kFirstWindow, may_widen ? kBulkSize : kFirstWindow);
  return wanted >= 2 * window_left(stream) ? wanted : 0;
}

void ClientSession::grant(RequestStream& stream, size_t window) {
  const size_t left = window_left(stream);
  if (window <= left) return;
  set_wide(stream, window > kFirstWindow);
  nghttp2_submit_window_update(session_, NGHTTP2_FLAG_NONE, stream.id_, static_cast<int32_t>(window - left));
}

// A stream is quiet if small windows have carried more than its large one holds since it last needed more.
bool ClientSession::has_wide_place() const {
  return wide_streams_ < kMostWideResponses || narrow_bytes_ - wide_.front()->active_at_ > kBulkSize;
}

void ClientSession::set_wide(RequestStream& stream, bool is_wide) {
  if (stream.linked()) --wide_streams_;
  stream.unlink();
  if (!is_wide) return;
  if (wide_streams_ == kMostWideResponses) set_wide(*wide_.front(), false);
  ++wide_streams_;
  wide_.push_back(stream);
  stream.active_at_ = narrow_bytes_;
}

void ClientSession::drop_output(RequestStream& stream) {
  queued_ -= stream.unsent();
  stream.output_.clear();
}

void ClientSession::abandon(RequestStream& stream) {
  set_wide(stream, false);
  drop_output(stream);
  if (stream.id_ == 0 || std::exchange(stream.closed_, true)) return;
  nghttp2_session_set_stream_user_data(session_, stream.id_, nullptr);
  nghttp2_submit_rst_stream(session_, NGHTTP2_FLAG_NONE, stream.id_, NGHTTP2_CANCEL);
  retired_ |= ++resets_ >= kMostResets;
}

}  // namespace proxyd::http2
