#pragma once

#include <nghttp2/nghttp2.h>

#include <map>
#include <optional>
#include <string>

#include "support/input.h"

namespace proxyd::fuzz {

// Follows the frames between proxyd and a server without nghttp2, and holds proxyd's to the protocol.
class Http2Ledger {
 public:
  struct Stream {
    std::string upload;
    int64_t send_credit = 0;     // the server's WINDOW_UPDATEs, less proxyd's DATA
    int64_t receive_credit = 0;  // the other way round
    bool is_opened = false;      // these three are about proxyd's frames
    bool is_ended = false;
    bool is_reset = false;
  };

  void note_from_server(std::string_view bytes) {
    from_server_ += bytes;
    std::string_view rest = from_server_;
    while (const std::optional<Frame> frame = take_frame(rest)) note_servers(*frame);
    from_server_.erase(0, from_server_.size() - rest.size());
  }

  void note_from_proxyd(std::string_view bytes) {
    if (!bytes.empty() && !std::exchange(has_preface_, true))
      PROXYD_CHECK(take_piece(bytes, NGHTTP2_CLIENT_MAGIC_LEN) == NGHTTP2_CLIENT_MAGIC);
    while (const std::optional<Frame> frame = take_frame(bytes)) note_proxyds(*frame);
    PROXYD_CHECK(bytes.empty());
  }

  const Stream& stream(uint64_t id) { return streams_[id]; }
  // Stream 0 is the connection.
  int64_t send_window(uint64_t id) {
    return (id == 0 ? NGHTTP2_INITIAL_CONNECTION_WINDOW_SIZE : servers_window_) + streams_[id].send_credit;
  }
  int64_t receive_window(uint64_t id) { return first_receive_window() + streams_[id].receive_credit; }
  int64_t first_receive_window() const {
    return is_acknowledged_ ? proxyds_window_ : NGHTTP2_INITIAL_WINDOW_SIZE;
  }
  bool is_between_frames() const { return from_server_.empty(); }

 private:
  struct Frame {
    uint64_t type;
    uint64_t flags;
    uint64_t id;
    std::string_view payload;

    int64_t size() const { return static_cast<int64_t>(payload.size()); }
    int64_t increment() const {
      std::string_view rest = payload;
      const bool is_update = type == NGHTTP2_WINDOW_UPDATE && rest.size() == 4;
      return is_update ? static_cast<int64_t>(take_big_endian(rest, 4) & INT32_MAX) : 0;
    }
  };

  static std::optional<Frame> take_frame(std::string_view& bytes) {
    if (bytes.size() < 9) return {};
    std::string_view rest = bytes;
    const size_t size = take_big_endian(rest, 3);
    const Frame frame{take_big_endian(rest, 1), take_big_endian(rest, 1),
                      take_big_endian(rest, 4) & INT32_MAX, take_piece(rest, size)};
    if (frame.payload.size() < size) return {};
    bytes = rest;
    return frame;
  }

  static void read_first_window(std::string_view settings, int64_t& window) {
    while (settings.size() >= 6) {
      const uint64_t key = take_big_endian(settings, 2);
      const auto value = static_cast<int64_t>(take_big_endian(settings, 4));
      if (key == NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE) window = value;
    }
  }

  void note_servers(const Frame& frame) {
    streams_[frame.id].send_credit += frame.increment();
    if (frame.type == NGHTTP2_DATA) streams_[frame.id].receive_credit -= frame.size();
    if (frame.type != NGHTTP2_SETTINGS) return;
    is_acknowledged_ |= (frame.flags & NGHTTP2_FLAG_ACK) != 0;
    read_first_window(frame.payload, servers_window_);
  }

  void note_proxyds(const Frame& frame) {
    Stream& stream = streams_[frame.id];
    stream.receive_credit += frame.increment();
    stream.is_reset |= frame.type == NGHTTP2_RST_STREAM;
    if (frame.type == NGHTTP2_SETTINGS) read_first_window(frame.payload, proxyds_window_);
    if (frame.type != NGHTTP2_HEADERS && frame.type != NGHTTP2_DATA) return;
    PROXYD_CHECK(frame.id % 2 == 1 && !stream.is_ended && !stream.is_reset);
    PROXYD_CHECK(std::exchange(stream.is_opened, true) || frame.type == NGHTTP2_HEADERS);
    stream.is_ended = (frame.flags & NGHTTP2_FLAG_END_STREAM) != 0;
    if (frame.type != NGHTTP2_DATA || frame.payload.empty()) return;
    PROXYD_CHECK(frame.size() <= std::min(send_window(0), send_window(frame.id)));
    stream.upload += frame.payload;
    stream.send_credit -= frame.size();
    streams_[0].send_credit -= frame.size();
  }

  std::map<uint64_t, Stream> streams_;
  std::string from_server_;  // an unfinished frame
  int64_t servers_window_ = NGHTTP2_INITIAL_WINDOW_SIZE;
  int64_t proxyds_window_ = NGHTTP2_INITIAL_WINDOW_SIZE;
  bool has_preface_ = false;
  bool is_acknowledged_ = false;
};

}  // namespace proxyd::fuzz
