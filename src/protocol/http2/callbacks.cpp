#include "protocol/http2/callbacks.h"

#include <nghttp2/nghttp2.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "core/base/check.h"
#include "protocol/http2/library.h"

namespace proxyd::http2 {
namespace {

constexpr http::Fault kProtocolError{http::FaultKind::bad_request, "the client broke the HTTP/2 protocol"};

// This payload differs from that of the shutdown pings, which is all zeros.
constexpr std::array<uint8_t, 8> kWakingPing{1};

}  // namespace

struct Callbacks::Hooks {
  static Session& session_of(void* self) { return *static_cast<Session*>(self); }
  static Stream* find(nghttp2_session* raw, int32_t id) {
    return static_cast<Stream*>(nghttp2_session_get_stream_user_data(raw, id));
  }

  static int on_begin_headers(nghttp2_session* raw, const nghttp2_frame* frame, void* self) {
    Session& session = session_of(self);
    if (frame->headers.cat == NGHTTP2_HCAT_REQUEST) {
      session.reading_ = &session.owner_.open_stream();
      session.reading_->id_ = frame->hd.stream_id;
      nghttp2_session_set_stream_user_data(raw, frame->hd.stream_id, session.reading_);
    } else {
      session.reading_ = find(raw, frame->hd.stream_id);
    }
    return 0;
  }

  // NOLINTNEXTLINE(readability-function-size): nghttp2 sets the parameters
  static int on_header(nghttp2_session* /*raw*/, const nghttp2_frame* /*frame*/, const uint8_t* name,
                       size_t name_size, const uint8_t* value, size_t value_size, uint8_t /*flags*/,
                       void* self) {
    Session& session = session_of(self);
    if (session.reading_ == nullptr) return 0;
    if (session.reading_->request_.add(text_of(name, name_size), text_of(value, value_size))) return 0;
    session.guard_.note_dropped_field(name_size + value_size);
    return session.guard_.violation() != nullptr ? NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE : 0;
  }

  // nghttp2 refuses space around a value, and control characters in it. It drops such a field unless told to
  // reset the stream.
  // NOLINTNEXTLINE(readability-function-size): nghttp2 sets the parameters
  static int on_invalid_header(nghttp2_session* raw, const nghttp2_frame* frame, const uint8_t* name,
                               size_t name_size, const uint8_t* value, size_t value_size, uint8_t flags,
                               void* self) {
    if (!is_tolerable(name, name_size, value, value_size)) return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    return on_header(raw, frame, name, name_size, value, value_size, flags, self);
  }

  // The connection's window is replenished at once, so a stalled stream cannot starve the others.
  static int on_data(nghttp2_session* raw, uint8_t /*flags*/, int32_t id, const uint8_t* bytes, size_t size,
                     void* self) {
    Session& session = session_of(self);
    nghttp2_session_consume_connection(raw, size);
    Stream* stream = find(raw, id);
    if (stream == nullptr || stream->ignoring_body_) {
      nghttp2_session_consume_stream(raw, id, size);
      return 0;
    }
    stream->input_.append(text_of(bytes, size));
    stream->bytes_received_ += size;
    session.body_bytes_received_ += size;
    session.unread_ += size;
    stream->on_change_();
    return 0;
  }

  static int on_frame_received(nghttp2_session* raw, const nghttp2_frame* frame, void* self) {
    Session& session = session_of(self);
    switch (frame->hd.type) {
      case NGHTTP2_SETTINGS: session.greeted_ = session.window_updated_ = true; break;
      case NGHTTP2_WINDOW_UPDATE: session.window_updated_ = true; break;
      case NGHTTP2_PING:
        if (answers_shutdown_ping(frame->ping)) advance_shutdown(session);
        break;
      case NGHTTP2_HEADERS:
      case NGHTTP2_DATA:
        if (Stream* stream = find(raw, frame->hd.stream_id))
          advance_request(raw, *stream, ends_stream(frame->hd.type, frame->hd.flags));
        break;
      default: break;
    }
    return 0;
  }

  static bool answers_shutdown_ping(const nghttp2_ping& ping) {
    return (ping.hd.flags & NGHTTP2_FLAG_ACK) != 0 && !std::ranges::equal(ping.opaque_data, kWakingPing);
  }

  // gRPC's client writes a ping's answer ahead of the requests that it has already queued. A second round
  // trip lets those arrive.
  static void advance_shutdown(Session& session) {
    if (session.shutdown_ == Session::Shutdown::announced) {
      session.shutdown_ = Session::Shutdown::acknowledged;
      nghttp2_submit_ping(session.raw(), NGHTTP2_FLAG_NONE, nullptr);
    } else if (session.shutdown_ == Session::Shutdown::acknowledged) {
      session.refuse_new_streams();
    }
  }

  static void advance_request(nghttp2_session* raw, Stream& stream, bool ended) {
    // When its own frame closes a stream, curl 7.88 does not notice until it receives another.
    if (ended && stream.response_sent_) nghttp2_submit_ping(raw, NGHTTP2_FLAG_NONE, kWakingPing.data());
    if (!stream.request_.has_head()) stream.request_.end_head(!ended);
    stream.request_ended_ = ended;
    stream.on_change_();
  }

  static int on_frame_sent(nghttp2_session* raw, const nghttp2_frame* frame, void* self) {
    Session& session = session_of(self);
    switch (frame->hd.type) {
      case NGHTTP2_GOAWAY: on_goaway_sent(session, frame->goaway); break;
      case NGHTTP2_RST_STREAM: on_reset_sent(session, frame->rst_stream); break;
      case NGHTTP2_HEADERS:
      case NGHTTP2_DATA: session.guard_.note_response_frame(frame->hd.length); break;
      default: break;
    }
    if (Stream* stream =
            ends_stream(frame->hd.type, frame->hd.flags) ? find(raw, frame->hd.stream_id) : nullptr) {
      stream->response_sent_ = true;
      stream->on_change_();
    }
    return 0;
  }

  static void on_goaway_sent(Session& session, const nghttp2_goaway& frame) {
    if (frame.error_code != NGHTTP2_NO_ERROR) {
      if (session.fault_ == nullptr) session.fault_ = &kProtocolError;
    } else if (session.shutdown_ == Session::Shutdown::announced) {
      // Queue the ping only after the GOAWAY is sent, since nghttp2 sends pings ahead of other frames.
      nghttp2_submit_ping(session.raw(), NGHTTP2_FLAG_NONE, nullptr);
    }
  }

  static void on_reset_sent(Session& session, const nghttp2_rst_stream& frame) {
    Stream* stream = find(session.raw(), frame.hd.stream_id);
    if (stream != nullptr && static_cast<uint32_t>(stream->reset_code_) == frame.error_code) return;
    if (stream != nullptr) stream->malformed_ = true;
    session.guard_.note_provoked_reset();
  }

  static int on_stream_closed(nghttp2_session* raw, int32_t id, uint32_t /*code*/, void* self) {
    Session& session = session_of(self);
    Stream* stream = find(raw, id);
    if (stream == nullptr) return 0;
    if (session.reading_ == stream) session.reading_ = nullptr;
    if (stream->wide_) --session.wide_streams_;
    stream->closed_ = true;
    stream->accepts_data_ = false;
    stream->unlink();
    // After an early response, a complete request may still be needed. The owner drops any unread input.
    if (!stream->request_ended_) session.drop_input(*stream);
    stream->on_change_();
    return 0;
  }

  // Says how long the next DATA frame is. write_data() then moves its bytes.
  static ssize_t measure_data(nghttp2_session* raw, int32_t id, uint8_t* /*buffer*/, size_t most,
                              uint32_t* flags, nghttp2_data_source* source, void* /*self*/) {
    Stream& stream = *static_cast<Stream*>(source->ptr);
    if (stream.output_.empty() && !stream.output_ended_) {
      stream.awaits_data_ = true;
      return NGHTTP2_ERR_DEFERRED;
    }
    return measure_frame(raw, id, {stream.output_, stream.output_ended_, stream.response_trailers_}, most,
                         *flags);
  }

  static int write_data(nghttp2_session* /*raw*/, nghttp2_frame* /*frame*/, const uint8_t* header,
                        size_t size, nghttp2_data_source* source, void* self) {
    Session& session = session_of(self);
    Stream& stream = *static_cast<Stream*>(source->ptr);
    session.write(text_of(header, kFrameHeaderSize));
    stream.bytes_sent_ += size;
    move_content(stream.output_, size, *session.out_);
    return 0;
  }
};

nghttp2_session* Callbacks::open(Session& session) {
  nghttp2_session_callbacks* hooks = nullptr;
  nghttp2_option* options = nullptr;
  PROXYD_CHECK(nghttp2_session_callbacks_new(&hooks) == 0 && nghttp2_option_new(&options) == 0);
  nghttp2_session_callbacks_set_on_begin_headers_callback(hooks, Hooks::on_begin_headers);
  nghttp2_session_callbacks_set_on_header_callback(hooks, Hooks::on_header);
  nghttp2_session_callbacks_set_on_invalid_header_callback(hooks, Hooks::on_invalid_header);
  nghttp2_session_callbacks_set_on_data_chunk_recv_callback(hooks, Hooks::on_data);
  nghttp2_session_callbacks_set_on_frame_recv_callback(hooks, Hooks::on_frame_received);
  nghttp2_session_callbacks_set_on_frame_send_callback(hooks, Hooks::on_frame_sent);
  nghttp2_session_callbacks_set_on_stream_close_callback(hooks, Hooks::on_stream_closed);
  nghttp2_session_callbacks_set_send_data_callback(hooks, Hooks::write_data);
  set_common_options(*options);

  auto memory = allocator_on<nghttp2_mem>(session.memory_);
  nghttp2_session* raw = nullptr;
  PROXYD_CHECK(nghttp2_session_server_new3(&raw, hooks, &session, options, &memory) == 0);
  session.memory_.seal();
  nghttp2_option_del(options);
  nghttp2_session_callbacks_del(hooks);
  return raw;
}

void Callbacks::submit_head(Session& session, Stream& stream, const http::ResponseHead& head) {
  const Digits status(head.status);
  const Digits length(head.framing.content_length.value_or(0));
  FieldList<nghttp2_nv> list(head.fields.size() + 2);
  list.add(":status", status.view());
  list.add(head.fields);
  nghttp2_session* raw = session.raw();
  if (head.is_interim()) {
    nghttp2_submit_headers(raw, NGHTTP2_FLAG_NONE, stream.id_, nullptr, list.data(), list.size(), nullptr);
    return;
  }
  if (head.framing.content_length && head.status != 204) list.add("content-length", length.view());
  const nghttp2_data_provider body{{.ptr = &stream}, Hooks::measure_data};
  stream.accepts_data_ = head.framing.has_body;
  nghttp2_submit_response(raw, stream.id_, list.data(), list.size(), stream.accepts_data_ ? &body : nullptr);
}

}  // namespace proxyd::http2
