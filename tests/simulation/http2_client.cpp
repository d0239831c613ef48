#include <nghttp2/nghttp2.h>

#include <algorithm>
#include <map>

#include "simulation/peer.h"

namespace proxyd::sim {
namespace {

std::string_view as_text(const uint8_t* bytes, size_t size) {
  return {reinterpret_cast<const char*>(bytes), size};
}

nghttp2_nv as_field(std::string_view name, std::string_view value) {
  const auto bytes = [](std::string_view text) {
    return reinterpret_cast<uint8_t*>(const_cast<char*>(text.data()));
  };
  return {bytes(name), bytes(value), name.size(), value.size(), NGHTTP2_NV_FLAG_NONE};
}

// Sends a few HTTP/2 requests on one connection through nghttp2, usually multiplexed.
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
    std::string_view unsent;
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
    if (!streams_.empty() && world_.injects(kClientCancels, is_mid_response())) {
      nghttp2_submit_rst_stream(session_, NGHTTP2_FLAG_NONE, streams_.begin()->first, NGHTTP2_CANCEL);
      end(streams_.begin()->first, Ending::abandoned);
    }
    const uint8_t* bytes = nullptr;
    while (output_buffer_.size() < world_.scale() + kKiB) {
      const ssize_t size = nghttp2_session_mem_send(session_, &bytes);
      if (size <= 0) break;
      output_buffer_ += as_text(bytes, size);
    }
    return write_some();
  }

  void begin_request() {
    --requests_left_;
    if (!streams_.empty()) world_.count_event("request is multiplexed");
    Request& request = ledger_.open(this, /*can_upgrade=*/false);
    const auto common_fields = request.fields();
    const std::string length = concat(request.upload.size());
    std::vector fields{as_field(":method", request.method), as_field(":scheme", "http"),
                       as_field(":authority", "example.test"), as_field(":path", request.target)};
    for (const auto& [name, value] : common_fields) fields.push_back(as_field(name, value));
    if (request.has_upload() && world_.rng.one_in(2)) fields.push_back(as_field("content-length", length));
    const nghttp2_data_provider upload{.read_callback = read_upload};
    request.sent_whole = request.upload.empty();
    streams_[nghttp2_submit_request(session_, nullptr, fields.data(), fields.size(),
                                    request.has_upload() ? &upload : nullptr, nullptr)] = {&request,
                                                                                           request.upload};
  }

  static ssize_t read_upload(nghttp2_session* /*session*/, int32_t id, uint8_t* into, size_t most,
                             uint32_t* flags, nghttp2_data_source* /*source*/, void* client) {
    Stream* stream = self(client).find(id);
    if (stream == nullptr) return NGHTTP2_ERR_DEFERRED;
    const std::string_view piece = stream->unsent.substr(0, std::min(most, self(client).world_.piece_size()));
    std::ranges::copy(piece, into);
    stream->unsent.remove_prefix(piece.size());
    stream->request->sent_whole = stream->unsent.empty();
    if (stream->unsent.empty()) *flags |= NGHTTP2_DATA_FLAG_EOF;
    return static_cast<ssize_t>(piece.size());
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
      stream->response.fields +=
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
    if (stream == nullptr || (frame->hd.type != NGHTTP2_HEADERS && frame->hd.type != NGHTTP2_DATA)) return 0;
    if (frame->hd.type == NGHTTP2_HEADERS) self(client).take_head(*stream);
    self(client).world_.require(frame->hd.type == NGHTTP2_HEADERS || stream->status != 0,
                                "data before a head");
    self(client).ledger_.check_response(*stream->request, stream->response, stream->status);
    if ((frame->hd.flags & NGHTTP2_FLAG_END_STREAM) != 0)
      self(client).end(frame->hd.stream_id, Ending::answered);
    return 0;
  }

  void take_head(Stream& stream) const {
    world_.require(stream.status == 0, "request ", stream.request->id, " got a second response");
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
