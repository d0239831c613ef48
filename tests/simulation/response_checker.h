#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "simulation/decoder.h"
#include "simulation/message.h"
#include "simulation/request.h"

namespace proxyd::sim {

// Compares one response, as it reaches the client, with what the server sent or the file holds.
class ResponseChecker : Pinned {
 public:
  // Checks the head.
  ResponseChecker(World& world, Request& request, const Message& response, size_t status);

  // Checks the bytes of the body that have arrived since the last call.
  void check_body(const Message& response);
  // For a response whose framing says that it is complete.
  void check_complete(const Message& response) const;
  // The kinds of response that this is, such as "file" and "gzip response", for the event counts.
  const std::vector<std::string>& kinds() const { return kinds_; }

 private:
  void expect_ranges(const Message& response);
  void check_coding(const Message& response);
  void classify(std::string_view coding);
  void check_nothing_is_missing() const;

  World& world_;
  Request& request_;
  std::string_view expected_;  // the body, before compression
  std::string multipart_body_;
  std::unique_ptr<Decoder> decoder_;  // null unless the body is compressed
  size_t checked_size_ = 0;           // counts the body before decoding
  std::vector<std::string> kinds_;
};

}  // namespace proxyd::sim
