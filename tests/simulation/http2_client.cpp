#include <algorithm>
#include <map>

#include "simulation/http2_library.h"
#include "simulation/peer.h"

namespace proxyd::sim {
namespace {

// Sends a few HTTP/2 requests and gRPC calls on one connection through nghttp2, usually multiplexed.
class Http2Client final : public Client {
 public:
  Http2Client(World& world, Ledger& ledger, TcpEnd tcp) : Client(world, ledger, std::move(tcp)) {
    world_.count_event("client speaks HTTP/2");
    open_session();
    const nghttp2_settings_entry window{NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE,
                                        static_cast<uint32_t>(world_.scale() / 8 + world_.piece_size())};
    nghttp2_submit_settings(session_, NGHTTP2_FLAG_NONE, &window, 1);
  }
  ~Http2Client() override { nghttp2_session_del(session_); }

 private:
  struct Stream {
    Request* request = nullptr;
    size_t sent_size = 0;
    Message response;
    size_t status = 0;
  };

  static Http2Client& self(void* client) { return *static_cast<Http2Client*>(client); }

  void open_session() {
    nghttp2_session_callbacks* callbacks = nullptr;
    nghttp2_session_callbacks_new(&callbacks);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_field);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
    nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, on_frame_sent);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_closed);
    nghttp2_option* options = nullptr;
    nghttp2_option_new(&options);
    // Otherwise nghttp2 would turn a body that ends too soon into an abort, and hide it from the ledger.
    nghttp2_option_set_no_http_messaging(options, 1);
    nghttp2_session_client_new2(&session_, callbacks, this, options);
    nghttp2_option_del(options);
    nghttp2_session_callbacks_del(callbacks);
  }

  bool may_begin() const {
    return requests_left_ > 0 && nghttp2_session_check_request_allowed(session_) != 0;
  }
  bool has_finished_requests() const override { return streams_.empty() && !may_begin(); }

  bool send() override {
    while (may_begin() && (streams_.empty() || (multiplexes_ && world_.rng.one_in(2)))) begin_request();
    if (!streams_.empty() && world_.injects(kClientCancels, is_mid_response()))
      cancel(streams_.begin()->first);
    continue_calls();
    const uint8_t* bytes = nullptr;
    while (output_buffer_.size() < world_.scale() + kKiB) {
      const ssize_t size = nghttp2_session_mem_send(session_, &bytes);
      if (size <= 0) break;
      output_buffer_ += as_text(bytes, size);
    }
    return write_some() > 0;
  }

  void begin_request() {
    --requests_left_;
    if (!streams_.empty()) world_.count_event("request is multiplexed");
    Request& request = ledger_.open(this, Ability::call);
    Http2Fields fields{{":method", std::string(request.method)},
                       {":scheme", "http"},
                       {":authority", "example.test"},
                       {":path", request.target}};
    std::ranges::move(request.fields(), std::back_inserter(fields));
    request.states_length = request.has_upload() && !request.call && world_.rng.one_in(2);
    if (request.states_length) fields.emplace_back("content-length", concat(request.upload.size()));
    const nghttp2_data_provider upload{.read_callback = read_upload};
    request.sent_whole = request.upload.empty() && !request.call;
    streams_[nghttp2_submit_request(session_, nullptr, as_pairs(fields).data(), fields.size(),
                                    request.has_upload() ? &upload : nullptr, nullptr)] = {&request};
    if (request.call && request.call->end == Call::End::client_cancels)
      world_.after(request.call->cancel_after, [this] { wake(); });
  }

  void cancel(int32_t id) {
    nghttp2_submit_rst_stream(session_, NGHTTP2_FLAG_NONE, id, NGHTTP2_CANCEL);
    end(id, Ending::abandoned);
  }

  void continue_calls() {
    for (auto next = streams_.begin(); next != streams_.end();) {
      const auto& [id, stream] = *next++;
      Call* call = stream.request->call.get();
      if (call == nullptr) continue;
      nghttp2_session_resume_data(session_, id);
      if (call->end != Call::End::client_cancels ||
          world_.now() < stream.request->opened_at + call->cancel_after)
        continue;
      call->cancelled_at = world_.now();
      cancel(id);
    }
  }

  static ssize_t read_upload(nghttp2_session* /*session*/, int32_t id, uint8_t* into, size_t most,
                             uint32_t* flags, nghttp2_data_source* /*source*/, void* client) {
    Stream* stream = self(client).find(id);
    if (stream == nullptr) return NGHTTP2_ERR_DEFERRED;
    Request& request = *stream->request;
    const Call* call = request.call.get();
    if (call != nullptr && call->waits_for_head && stream->status == 0) return NGHTTP2_ERR_DEFERRED;
    const size_t allowed =
        call != nullptr ? call->upload_allowed(request.bytes_received) : request.upload.size();
    const size_t size = std::min({allowed - stream->sent_size, most, self(client).world_.piece_size()});
    stream->sent_size += request.upload.copy(reinterpret_cast<char*>(into), size, stream->sent_size);
    request.sent_whole =
        stream->sent_size == request.upload.size() && (call == nullptr || !call->client_keeps_open);
    if (request.sent_whole) *flags |= NGHTTP2_DATA_FLAG_EOF;
    return size > 0 || request.sent_whole ? static_cast<ssize_t>(size) : ssize_t{NGHTTP2_ERR_DEFERRED};
  }

  void take(std::string_view bytes) override {
    // A connection that is refused before its preface has been read is answered in HTTP/1.
    if (!std::exchange(has_received_, true)) receives_http1_ = bytes.starts_with('H');
    if (receives_http1_) return;
    const ssize_t taken =
        nghttp2_session_mem_recv(session_, reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
    world_.require(taken >= 0, "a client cannot read proxyd's frames");
  }

  // NOLINTNEXTLINE(readability-function-size): the library chooses the parameters
  static int on_field(nghttp2_session* /*session*/, const nghttp2_frame* frame, const uint8_t* name,
                      size_t name_size, const uint8_t* value, size_t value_size, uint8_t /*flags*/,
                      void* client) {
    if (Stream* stream = self(client).find(frame->hd.stream_id))
      (stream->status == 0 ? stream->response.fields : stream->response.trailers) +=
          concat("\r\n", as_text(name, name_size), ": ", lowercase(as_text(value, value_size)));
    return 0;
  }

  static int on_data(nghttp2_session* /*session*/, uint8_t /*flags*/, int32_t id, const uint8_t* bytes,
                     size_t size, void* client) {
    if (Stream* stream = self(client).find(id)) stream->response.body += as_text(bytes, size);
    return 0;
  }

  static int on_frame(nghttp2_session* /*session*/, const nghttp2_frame* frame, void* client) {
    Stream* stream = self(client).find(frame->hd.stream_id);
    if (stream == nullptr || !is_part_of_message(*frame)) return 0;
    if (frame->hd.type == NGHTTP2_HEADERS) self(client).take_fields(*stream, ends_stream(*frame));
    self(client).world_.require(frame->hd.type == NGHTTP2_HEADERS || stream->status != 0,
                                "data before a head");
    self(client).ledger_.check_response(*stream->request, stream->response, stream->status);
    if (ends_stream(*frame)) self(client).end(frame->hd.stream_id, Ending::answered);
    return 0;
  }

  void take_fields(Stream& stream, bool ends) const {
    if (stream.status != 0)
      return world_.require(ends && find_field(stream.response.trailers, ":status").empty(), "request ",
                            stream.request->id, " got a second response");
    stream.response.ends_with_head = ends;
    const size_t status = to_number(stream.response.field(":status"));
    if (status >= 200) stream.status = status;
    if (status < 200) stream.response = {};
  }

  // nghttp2 sends GOAWAY or RST_STREAM by itself when proxyd breaks the protocol.
  static int on_frame_sent(nghttp2_session* /*session*/, const nghttp2_frame* frame, void* client) {
    const bool reports_error =
        frame->hd.type == NGHTTP2_GOAWAY ||
        (frame->hd.type == NGHTTP2_RST_STREAM && frame->rst_stream.error_code != NGHTTP2_CANCEL);
    self(client).world_.require(!reports_error, "proxyd broke the rules of HTTP/2");
    return 0;
  }

  static int on_stream_closed(nghttp2_session* /*session*/, int32_t id, uint32_t code, void* client) {
    const World& world = self(client).world_;
    const bool declined = code == NGHTTP2_REFUSED_STREAM && (world.draining || !world.is_fault_free());
    if (self(client).find(id) != nullptr) self(client).end(id, declined ? Ending::declined : Ending::aborted);
    return 0;
  }

  Stream* find(int32_t id) {
    const auto found = streams_.find(id);
    return found != streams_.end() ? &found->second : nullptr;
  }

  void end(int32_t id, Ending ending) {
    const Stream stream = std::move(streams_.extract(id).mapped());
    ledger_.end(*stream.request, ending, stream.response, stream.status);
  }

  void end_open_requests(Ending ending) override {
    const bool lost_race = world_.is_fault_free() && world_.draining;
    while (!streams_.empty()) end(streams_.begin()->first, lost_race ? Ending::declined : ending);
  }

  nghttp2_session* session_ = nullptr;
  bool multiplexes_ = !world_.rng.one_in(4);
  size_t requests_left_ = world_.rng.between(1, 5);
  std::map<int32_t, Stream> streams_;  // a stream is removed when its request ends
  bool has_received_ = false;
  bool receives_http1_ = false;
};

}  // namespace

std::unique_ptr<Peer> make_http2_client(World& world, Ledger& ledger, TcpEnd tcp) {
  return std::make_unique<Http2Client>(world, ledger, std::move(tcp));
}

}  // namespace proxyd::sim
