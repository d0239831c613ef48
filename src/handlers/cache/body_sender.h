#pragma once

#include "core/io/loop.h"
#include "protocol/http/partial_content.h"
#include "protocol/http/stream.h"
#include "services/cache/reader.h"

namespace proxyd::cache {

// Copies a body, or parts of one, from a Source to a stream, as fast as both allow.
class BodySender : Pinned {
 public:
  enum class Status : uint8_t { sending, done, lost };

  // `again` is called when pump() has stopped only to let other work run.
  BodySender(io::Loop& loop, Callback again) : loop_(loop), again_(again) {}

  void send_whole(Source& source, std::optional<uint64_t> size);
  void send_parts(Source& source, std::vector<http::BodyPart> parts);
  // It may be called from within the stream, during pump().
  void stop();
  bool is_sending() const { return source_ != nullptr; }

  // The caller ends the stream once this says `done`.
  Status pump(http::Stream& stream);

 private:
  static constexpr uint64_t kUntilEnd = UINT64_MAX;

  Status finish(Status status);

  io::Loop& loop_;
  io::Deferred again_;
  Source* source_ = nullptr;
  http::ByteRange range_;  // what is left of the current part
  std::vector<http::BodyPart> parts_;
  size_t next_part_ = 0;
};

}  // namespace proxyd::cache
