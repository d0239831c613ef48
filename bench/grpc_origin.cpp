// A stand-in for a gRPC server with one unary method, in HTTP/2 without TLS.
//
// usage: grpc_origin PORT ANSWER_FILE QUESTION_FILE
//
// Each file holds a message with its five-byte prefix. A call whose body is exactly QUESTION_FILE gets a
// head, ANSWER_FILE and trailers with status 0. Any other gets INVALID_ARGUMENT and no message.
#include <nghttp2/nghttp2.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <string>
#include <string_view>
#include <unordered_map>

#include "origin_loop.h"

namespace {

struct Script {
  std::string answer;
  std::string question;
};

// nghttp2 copies the bytes, and does not write to them.
nghttp2_nv field(std::string_view name, std::string_view value) {
  const auto bytes = [](std::string_view text) {
    return reinterpret_cast<uint8_t*>(const_cast<char*>(text.data()));
  };
  return {bytes(name), bytes(value), name.size(), value.size(), NGHTTP2_NV_FLAG_NONE};
}

// Owns its socket.
class Connection {
 public:
  Connection(int fd, const Script& script) : fd_(fd), script_(script) {
    nghttp2_session_callbacks* callbacks = nullptr;
    nghttp2_session_callbacks_new(&callbacks);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_close);
    nghttp2_session_server_new(&session_, callbacks, this);
    nghttp2_session_callbacks_del(callbacks);
    nghttp2_submit_settings(session_, NGHTTP2_FLAG_NONE, nullptr, 0);
  }
  Connection(const Connection&) = delete;
  ~Connection() {
    nghttp2_session_del(session_);
    close(fd_);
  }

  // Returns false once the connection is finished.
  bool serve(bool is_readable) { return (!is_readable || receive()) && send_rest(); }

 private:
  struct Call {
    size_t received = 0;
    size_t sent = 0;
    bool differs = false;
  };

  static int on_data(nghttp2_session* /*session*/, uint8_t /*flags*/, int32_t stream, const uint8_t* data,
                     size_t size, void* context) {
    auto& self = *static_cast<Connection*>(context);
    Call& call = self.calls_[stream];
    const std::string_view piece(reinterpret_cast<const char*>(data), size);
    call.differs = call.differs || self.script_.question.compare(call.received, size, piece) != 0;
    call.received += size;
    return 0;
  }

  static int on_frame(nghttp2_session* /*session*/, const nghttp2_frame* frame, void* context) {
    const bool is_of_request = frame->hd.type == NGHTTP2_DATA || frame->hd.type == NGHTTP2_HEADERS;
    if (is_of_request && (frame->hd.flags & NGHTTP2_FLAG_END_STREAM)) {
      static_cast<Connection*>(context)->answer(frame->hd.stream_id);
    }
    return 0;
  }

  static int on_close(nghttp2_session* /*session*/, int32_t stream, uint32_t /*error*/, void* context) {
    static_cast<Connection*>(context)->calls_.erase(stream);
    return 0;
  }

  static ssize_t read_answer(nghttp2_session* session, int32_t stream, uint8_t* buffer, size_t room,
                             uint32_t* flags, nghttp2_data_source* /*source*/, void* context) {
    auto& self = *static_cast<Connection*>(context);
    Call& call = self.calls_[stream];
    const size_t size = self.script_.answer.copy(reinterpret_cast<char*>(buffer), room, call.sent);
    call.sent += size;
    if (call.sent == self.script_.answer.size()) {
      *flags |= NGHTTP2_DATA_FLAG_EOF | NGHTTP2_DATA_FLAG_NO_END_STREAM;
      const nghttp2_nv status = field("grpc-status", "0");
      nghttp2_submit_trailer(session, stream, &status, 1);
    }
    return static_cast<ssize_t>(size);
  }

  void answer(int32_t stream) {
    const Call& call = calls_[stream];
    const std::array head{field(":status", "200"), field("content-type", "application/grpc"),
                          field("grpc-status", "3")};
    if (call.differs || call.received != script_.question.size()) {
      nghttp2_submit_response(session_, stream, head.data(), head.size(), nullptr);
      return;
    }
    const nghttp2_data_provider message{.source{}, .read_callback = read_answer};
    nghttp2_submit_response(session_, stream, head.data(), head.size() - 1, &message);
  }

  bool receive() {
    static std::array<uint8_t, 256 << 10> buffer;
    for (;;) {
      const ssize_t size = recv(fd_, buffer.data(), buffer.size(), 0);
      if (size <= 0) return size < 0 && errno == EAGAIN;
      if (nghttp2_session_mem_recv(session_, buffer.data(), size) < 0) return false;
      if (static_cast<size_t>(size) < buffer.size()) return true;
    }
  }

  // All the frames that are ready go in one write.
  bool send_rest() {
    const uint8_t* frames = nullptr;
    for (ssize_t size; (size = nghttp2_session_mem_send(session_, &frames)) != 0;) {
      if (size < 0) return false;
      unsent_.append(reinterpret_cast<const char*>(frames), size);
    }
    if (unsent_.empty()) return true;
    const ssize_t size = send(fd_, unsent_.data(), unsent_.size(), MSG_NOSIGNAL);
    if (size < 0) return errno == EAGAIN;
    unsent_.erase(0, size);
    return true;
  }

  int fd_;
  const Script& script_;
  nghttp2_session* session_ = nullptr;
  std::unordered_map<int32_t, Call> calls_;  // by stream
  std::string unsent_;
};

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4) {
    std::fputs("usage: grpc_origin PORT ANSWER_FILE QUESTION_FILE\n", stderr);
    return 2;
  }
  const int listener = listen_on_loopback(static_cast<uint16_t>(std::stoi(argv[1])));
  if (listener < 0) {
    std::perror("grpc_origin: cannot listen");
    return 1;
  }
  serve_forever<Connection>(listener, Script{contents(argv[2]), contents(argv[3])});
}
