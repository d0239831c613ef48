// The server behind each proxy. It shares a core with the load, so it does as little as it can.
//
// usage: origin PORT keep|close RESPONSE_FILE UPLOAD_FILE
//
// Each request gets the bytes of RESPONSE_FILE, which include the head. A POST whose body is not exactly
// UPLOAD_FILE gets 400 instead, so that the load generator counts it as a failure. GET /count gets
// the number of other requests so far, which shows what a cache has let through.
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <string_view>

#include "origin_loop.h"

namespace {

constexpr std::string_view kRefusal =
    "HTTP/1.1 400 Wrong Upload\r\nContent-Length: 0\r\nConnection: close\r\n\r\n";
constexpr std::string_view kLengthField = "\r\ncontent-length:";
constexpr std::string_view kCountRequest = "GET /count ";
constexpr size_t kMostHeadBytes = 16384;

struct Script {
  bool closes;
  std::string response;
  std::string upload;
};

// Owns its socket. Proxies do not pipeline, so it handles one request at a time.
class Connection {
 public:
  Connection(int fd, const Script& script) : fd_(fd), script_(script) {}
  Connection(const Connection&) = delete;
  ~Connection() { close(fd_); }

  // Returns false once the connection is finished.
  bool serve(bool is_readable) { return (!is_readable || receive()) && send_rest(); }

 private:
  bool receive() {
    static std::array<char, 256 << 10> buffer;
    for (;;) {
      const ssize_t size = recv(fd_, buffer.data(), buffer.size(), 0);
      if (size <= 0) return size < 0 && errno == EAGAIN;
      if (!take({buffer.data(), static_cast<size_t>(size)})) return false;
      if (static_cast<size_t>(size) < buffer.size()) return true;
    }
  }

  bool take(std::string_view bytes) {
    if (!awaited_.empty()) return take_body(bytes);
    const size_t earlier = head_.size();
    head_ += bytes.substr(0, kMostHeadBytes - earlier);
    const size_t end = head_.find("\r\n\r\n");
    if (end == std::string::npos) return head_.size() < kMostHeadBytes;
    if (head_.starts_with(kCountRequest)) return tell_count();
    ++requests;
    head_.resize(end);
    const bool is_post = head_.starts_with("POST ");
    const bool has_wrong_length = is_post && declared_length() != script_.upload.size();
    head_.clear();
    if (has_wrong_length) return refuse();
    if (is_post) awaited_ = script_.upload;
    return take_body(bytes.substr(end + 4 - earlier));
  }

  size_t declared_length() const {
    const char* field = strcasestr(head_.c_str(), kLengthField.data());
    return field ? std::strtoul(field + kLengthField.size(), nullptr, 10) : 0;
  }

  bool take_body(std::string_view bytes) {
    if (!awaited_.starts_with(bytes)) return refuse();
    awaited_.remove_prefix(bytes.size());
    if (awaited_.empty()) unsent_ = script_.response;
    return true;
  }

  bool refuse() const { return end_with(kRefusal); }

  bool tell_count() const {
    return end_with("HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n" + std::to_string(requests));
  }

  bool end_with(std::string_view response) const {
    send(fd_, response.data(), response.size(), MSG_NOSIGNAL);
    return false;
  }

  bool send_rest() {
    if (unsent_.empty()) return true;
    const ssize_t size = send(fd_, unsent_.data(), unsent_.size(), MSG_NOSIGNAL);
    if (size < 0) return errno == EAGAIN;
    unsent_.remove_prefix(size);
    return !(unsent_.empty() && script_.closes);
  }

  static inline size_t requests = 0;  // on all connections

  int fd_;
  const Script& script_;
  std::string head_;
  std::string_view awaited_;  // the part of the upload that has yet to arrive
  std::string_view unsent_;
};

}  // namespace

int main(int argc, char** argv) {
  if (argc != 5) {
    std::fputs("usage: origin PORT keep|close RESPONSE_FILE UPLOAD_FILE\n", stderr);
    return 2;
  }
  const int listener = listen_on_loopback(static_cast<uint16_t>(std::stoi(argv[1])));
  if (listener < 0) {
    std::perror("origin: cannot listen");
    return 1;
  }
  serve_forever<Connection>(
      listener, Script{std::string_view(argv[2]) == "close", contents(argv[3]), contents(argv[4])});
}
