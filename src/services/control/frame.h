#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/base/result.h"
#include "core/os/shared_fd.h"
#include "services/control/json.h"

// How a message crosses a non-blocking Unix stream socket: a header, one carrier byte for each batch of
// descriptors, the fields as JSON, and the payload.
namespace proxyd::control {

struct Message {
  SharedJson fields = json::shared_null();
  // Optional bulk bytes. They are shared, so that one config can be queued for many workers without copies.
  std::shared_ptr<const std::string> payload;
  // Empty on arrival if the receiver had no room for all of the descriptors.
  std::vector<os::SharedFd> descriptors;
};

struct MessageLimits {
  size_t bytes = 0;
  size_t descriptors = 0;
};

struct FrameHeader {
  uint32_t magic = 0;
  uint32_t descriptors = 0;
  uint32_t fields_bytes = 0;
  uint32_t payload_bytes = 0;
};

// Writes one message, over as many calls as the socket needs.
class FrameWriter {
 public:
  explicit FrameWriter(Message message);

  // Returns true once the whole message is sent, and false if the socket is full.
  Result<bool> write_to(int socket);

 private:
  ssize_t send_some(int socket);

  std::string head_;  // everything before the payload
  std::shared_ptr<const std::string> payload_;
  std::vector<os::SharedFd> descriptors_;
  size_t bytes_sent_ = 0;
  size_t descriptors_sent_ = 0;
};

// Reads messages. It never reads past the end of a frame, so any descriptors that arrive belong to that
// frame.
class FrameReader {
 public:
  explicit FrameReader(MessageLimits limits) : limits_(limits) {}

  // Returns nothing if the socket has no whole message yet. The end of the stream is an error with code
  // EPIPE.
  Result<std::optional<Message>> read_from(int socket);
  bool is_between_frames() const { return !header_ && filled_ == 0; }

 private:
  Result<bool> fill(int socket);
  Result<> begin_body();
  Result<std::optional<Message>> finish();

  MessageLimits limits_;
  std::optional<FrameHeader> header_;
  std::string buffer_ = std::string(sizeof(FrameHeader), '\0');  // the header, then the body
  size_t filled_ = 0;
  std::vector<os::SharedFd> descriptors_;
};

}  // namespace proxyd::control
