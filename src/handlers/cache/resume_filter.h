#pragma once

#include "request/filter.h"

namespace proxyd::cache {

// Saves a response whose source goes away in mid-body, as when the worker that was filling it dies. It has
// the request answered again, checks that the new response starts as the old one did, and passes on only the
// rest.
class ResumeFilter : public request::Filter {
 public:
  void start() override;
  void on_half_closed() override;

  // Call it before the head of a response that may need resume().
  void keep_track() { keeps_track_ = true; }
  // Cancels the inner responder and starts another, or else fails the request.
  void resume();
  bool is_resuming() const { return resumes_ > 0; }
  bool is_last_attempt() const { return resumes_ == kMostResumes; }

 protected:
  using Filter::Filter;

  virtual http::ResponderPtr make_attempt() = 0;
  // That of the head which the client has, or 0.
  uint16_t first_status() const { return first_status_; }

 private:
  static constexpr uint8_t kMostResumes = 4;

  struct Sent {
    uint64_t size = 0;
    uint32_t checksum = 0;
  };

  bool allows_splice() const override { return !keeps_track_; }
  void send_head(http::ResponseHead& head) override;
  size_t credit(size_t wanted) override;
  void send_data(Slice bytes) override;
  void send_end(const http::Fields& trailers) override;

  bool matches_first_head(http::ResponseHead& head) const;
  bool skip_what_was_sent(Slice& bytes);

  uint32_t signature_ = 0;  // of the first head
  std::optional<uint64_t> length_;
  std::optional<http::EncodedCopy> taken_copy_;
  Sent sent_;
  Sent repeated_;  // by the current attempt, up to what had been sent
  uint16_t first_status_ = 0;
  uint8_t resumes_ = 0;
  bool keeps_track_ = false;
  bool is_repeating_ = false;
  bool is_half_closed_ = false;
};

}  // namespace proxyd::cache
