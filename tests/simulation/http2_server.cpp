#include <algorithm>
#include <deque>
#include <map>

#include "simulation/http2_server_stream.h"
#include "simulation/malformed_response.h"
#include "simulation/server.h"

namespace proxyd::sim {
namespace {

using namespace std::string_view_literals;

constexpr size_t kFrameHeaderSize = 9;
// Each is an error for the whole connection: DATA on stream 0, a SETTINGS frame of an impossible size, a
// window that grows by nothing, and a CONTINUATION that continues nothing.
constexpr std::array kMalformedFrames{"\0\0\1\0\0\0\0\0\0x"sv, "\0\0\1\4\0\0\0\0\0x"sv,
                                      "\0\0\4\10\0\0\0\0\0\0\0\0\0"sv, "\0\0\1\11\4\0\0\0\1x"sv};

// Whether the code of a RST_STREAM or a GOAWAY says that the other side broke the rules.
bool is_complaint(uint32_t code) {
  return code == NGHTTP2_PROTOCOL_ERROR || code == NGHTTP2_FLOW_CONTROL_ERROR ||
         code == NGHTTP2_STREAM_CLOSED || code == NGHTTP2_FRAME_SIZE_ERROR ||
         code == NGHTTP2_COMPRESSION_ERROR;
}

// Serves one HTTP/2 connection through nghttp2, which complains if proxyd breaks a rule, such as the limit on
// streams or a window.
class Http2Server final : public Server {
 public:
  Http2Server(World& world, Ledger& ledger, TcpEnd tcp) : Server(world, ledger, std::move(tcp)) {
    open_session();
    const std::array<nghttp2_settings_entry, 2> settings{
        {{NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, stream_limit_}, draw_window()}};
    nghttp2_submit_settings(session_, NGHTTP2_FLAG_NONE, settings.data(), settings.size());
  }
  ~Http2Server() override { nghttp2_session_del(session_); }

  // While bytes are on their way here, they may hold the reset of a stream whose slot has been released.
  size_t count_working() const override {
    if (done_ || tcp_.is_closed_by_other_end() || !tcp_.has_read_all_sent()) return 0;
    return std::ranges::count_if(streams_, [](const auto& entry) { return entry.second.is_working(); });
  }

 private:
  enum class Phase : uint8_t { serving, announcing_goaway, gone_away };

  static Http2Server& self(void* server) { return *static_cast<Http2Server*>(server); }

  void open_session() {
    nghttp2_session_callbacks* callbacks = nullptr;
    nghttp2_session_callbacks_new(&callbacks);
    nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, on_head_begins);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_field);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
    nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, on_frame_sent);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_closed);
    if (world_.rng.one_in(4)) nghttp2_session_callbacks_set_select_padding_callback(callbacks, pad);
    nghttp2_session_server_new(&session_, callbacks, this);
    nghttp2_session_callbacks_del(callbacks);
  }

  nghttp2_settings_entry draw_window() {
    const size_t size = world_.rng.one_in(4) ? kMiB : world_.scale() / 8 + world_.piece_size();
    return {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, static_cast<uint32_t>(size)};
  }

  bool step() override {
    const std::string bytes = read_some();
    const ssize_t taken =
        nghttp2_session_mem_recv(session_, reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
    world_.require(taken >= 0, "a server cannot read proxyd's frames");
    if (is_input_over()) {
      if (!tcp_.is_reset()) std::ranges::for_each(streams_, [](auto& entry) { entry.second.on_abandoned(); });
      return leave(/*by_reset=*/true);
    }
    if (world_.injects(kServerResets)) return leave(/*by_reset=*/true);
    if (world_.injects(kHttp2Closes)) return leave(/*by_reset=*/false);
    if (!streams_.empty()) disturb();
    for (auto& [id, stream] : streams_) stream.advance();
    const bool has_sent = send();
    if (!output_buffer_.empty() || !streams_.empty() || last_stream_id_ == 0) return has_sent;
    if (has_sent && world_.injects(kServerDropsIdle)) return leave(/*by_reset=*/false);
    if (nghttp2_session_want_read(session_) == 0) tcp_.end_output();
    return has_sent;
  }

  // Does the things that a server may do to a whole connection at any time.
  void disturb() {
    if (phase_ != Phase::serving) return;
    if (world_.injects(kHttp2GoesAway)) {
      go_away();
    } else if (world_.resends_every_refusal && last_stream_id_ != 0 && world_.rng.one_in(8)) {
      world_.count_event("HTTP/2 server leaves without notice");
      go_away();
    } else if (world_.injects(kHttp2LowersLimit)) {
      stream_limit_ = world_.rng.pick<uint32_t>({0, 1, 1});
      submit_setting({NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, stream_limit_});
    } else if (framed_size_ > 0 && world_.injects(kHttp2MalformsFrame)) {
      append_output(kMalformedFrames[world_.rng.between(0, kMalformedFrames.size() - 1)]);
      ledger_.note_malformed_connection();
      is_connection_malformed_ = true;
    } else if (world_.rng.one_in(200)) {
      // The answer to the PING shows that no more streams are on their way, so none need be refused.
      world_.count_event("HTTP/2 server shuts down gracefully");
      phase_ = Phase::announcing_goaway;
      nghttp2_submit_shutdown_notice(session_);
    } else if (world_.rng.one_in(200)) {
      world_.count_event("HTTP/2 server changes its window");
      submit_setting(draw_window());
    }
  }

  void submit_setting(const nghttp2_settings_entry& setting) {
    nghttp2_submit_settings(session_, NGHTTP2_FLAG_NONE, &setting, 1);
  }

  void go_away() {
    phase_ = Phase::gone_away;
    nghttp2_submit_goaway(session_, NGHTTP2_FLAG_NONE, last_stream_id_, NGHTTP2_NO_ERROR, nullptr, 0);
  }

  // Returns true if any bytes were written.
  bool send() {
    const uint8_t* bytes = nullptr;
    while (output_buffer_.size() < world_.scale() / 2 + 64) {
      const ssize_t size = nghttp2_session_mem_send(session_, &bytes);
      if (size <= 0) break;
      append_output(as_text(bytes, size));
    }
    const size_t size = write_some();
    for (; !whole_after_.empty() && whole_after_.front().first < framed_size_ - output_buffer_.size();
         whole_after_.pop_front())
      whole_after_.front().second->answered_whole = true;
    return size > 0;
  }

  void append_output(std::string_view bytes) {
    output_buffer_ += bytes;
    framed_size_ += bytes.size();
  }

  void on_tcp_change() override {
    if (malformed_) malformed_->note_delivery(tcp_.bytes_delivered(), ledger_);
  }

  static int on_head_begins(nghttp2_session* session, const nghttp2_frame* frame, void* server) {
    Http2Server& owner = self(server);
    const int32_t id = frame->hd.stream_id;
    owner.streams_.try_emplace(id, owner.world_, owner.ledger_, session, id, [&owner] { owner.wake(); });
    return 0;
  }

  // NOLINTNEXTLINE(readability-function-size): the library chooses the parameters
  static int on_field(nghttp2_session* /*session*/, const nghttp2_frame* frame, const uint8_t* name,
                      size_t name_size, const uint8_t* value, size_t value_size, uint8_t /*flags*/,
                      void* server) {
    if (Http2ServerStream* stream = self(server).find(frame->hd.stream_id))
      stream->take_field(as_text(name, name_size), as_text(value, value_size));
    return 0;
  }

  static int on_data(nghttp2_session* /*session*/, uint8_t /*flags*/, int32_t id, const uint8_t* bytes,
                     size_t size, void* server) {
    if (Http2ServerStream* stream = self(server).find(id)) stream->take_data(as_text(bytes, size));
    return 0;
  }

  static int on_frame(nghttp2_session* /*session*/, const nghttp2_frame* frame, void* server) {
    self(server).take_frame(*frame);
    return 0;
  }

  void take_frame(const nghttp2_frame& frame) {
    trace("gets", frame);
    Http2ServerStream* stream = find(frame.hd.stream_id);
    if (stream != nullptr && is_part_of_message(frame)) {
      stream->take_frame(frame, /*may_act=*/phase_ != Phase::gone_away);
      if (frame.hd.type == NGHTTP2_HEADERS) note_new_stream(frame.hd.stream_id, *stream->request());
    } else if (frame.hd.type == NGHTTP2_RST_STREAM) {
      if (stream != nullptr) stream->on_abandoned();
      if (is_complaint(frame.rst_stream.error_code)) take_complaint(frame.hd.stream_id);
    } else if (frame.hd.type == NGHTTP2_GOAWAY && is_complaint(frame.goaway.error_code)) {
      take_complaint(0);
    } else if (frame.hd.type == NGHTTP2_PING && (frame.hd.flags & NGHTTP2_FLAG_ACK) != 0) {
      go_away();
    }
  }

  void note_new_stream(int32_t id, const Request& request) {
    if (last_stream_id_ != 0) world_.count_event("HTTP/2 connection is reused");
    if (streams_.size() > 1) world_.count_event("HTTP/2 connection is shared");
    if (streams_.size() == stream_limit_) world_.count_event("HTTP/2 stream limit is reached");
    if (phase_ != Phase::gone_away) last_stream_id_ = id;
    world_.require(!malformed_ || !malformed_->forbids(request), "request ", request.id,
                   " came on a connection that had sent a malformed response");
  }

  void take_complaint(int32_t id) {
    world_.require(malformed_ || is_connection_malformed_, "proxyd blamed a server that had kept the rules");
    if (malformed_) malformed_->note_complaint(id);
  }

  static int on_frame_sent(nghttp2_session* /*session*/, const nghttp2_frame* frame, void* server) {
    self(server).note_sent(*frame);
    return 0;
  }

  // nghttp2 reports a frame just before it hands over the bytes.
  void note_sent(const nghttp2_frame& frame) {
    trace("sends", frame);
    if (frame.hd.type == NGHTTP2_GOAWAY) {
      world_.require(!is_complaint(frame.goaway.error_code), "proxyd broke the rules of HTTP/2: ",
                     as_text(frame.goaway.opaque_data, frame.goaway.opaque_data_len));
      if (phase_ == Phase::announcing_goaway) nghttp2_submit_ping(session_, NGHTTP2_FLAG_NONE, nullptr);
    }
    world_.require(frame.hd.type != NGHTTP2_RST_STREAM || !is_complaint(frame.rst_stream.error_code),
                   "proxyd broke the rules of HTTP/2 on stream ", frame.hd.stream_id);
    Http2ServerStream* stream = find(frame.hd.stream_id);
    if (stream == nullptr || !is_part_of_message(frame)) return;
    Http2Answer& answer = *stream->answer();
    answer.on_frame_sent(frame);
    if (answer.is_whole()) whole_after_.emplace_back(framed_size_, stream->request());
    if (answer.is_malformed() && !malformed_)
      malformed_.emplace(*stream->request(), frame.hd.stream_id,
                         framed_size_ + kFrameHeaderSize + frame.hd.length);
  }

  static int on_stream_closed(nghttp2_session* /*session*/, int32_t id, uint32_t /*code*/, void* server) {
    self(server).streams_.erase(id);
    return 0;
  }

  static ssize_t pad(nghttp2_session* /*session*/, const nghttp2_frame* frame, size_t most, void* server) {
    // Padding takes room in a window, so it must leave some for the body.
    const size_t padding = self(server).world_.rng.between(0, std::min<size_t>(frame->hd.length, 20));
    return static_cast<ssize_t>(std::min(most, frame->hd.length + padding));
  }

  void trace(std::string_view verb, const nghttp2_frame& frame) const {
    world_.trace(tcp_.name(), ' ', verb, " a frame of type ", size_t{frame.hd.type}, " with flags ",
                 size_t{frame.hd.flags}, " and ", frame.hd.length, " bytes on stream ", frame.hd.stream_id);
  }

  Http2ServerStream* find(int32_t id) {
    const auto found = streams_.find(id);
    return found != streams_.end() ? &found->second : nullptr;
  }

  nghttp2_session* session_ = nullptr;
  std::map<int32_t, Http2ServerStream> streams_;
  uint32_t stream_limit_ = world_.rng.pick<uint32_t>({1, 2, 100});
  int32_t last_stream_id_ = 0;  // the last one that arrived before a GOAWAY
  Phase phase_ = Phase::serving;
  uint64_t framed_size_ = 0;                               // all that has been put in `output_buffer_`
  std::deque<std::pair<uint64_t, Request*>> whole_after_;  // where the frame that completes a response begins
  std::optional<MalformedResponse> malformed_;
  bool is_connection_malformed_ = false;
};

}  // namespace

std::unique_ptr<Server> make_http2_server(World& world, Ledger& ledger, TcpEnd tcp) {
  return std::make_unique<Http2Server>(world, ledger, std::move(tcp));
}

}  // namespace proxyd::sim
