#pragma once

#include <memory>

#include "protocol/http/stream.h"
#include "services/spool/spool.h"

namespace proxyd::frontend {

// The most that a request's body may have, and the setting that says so.
struct BodyLimit {
  ByteSize size;
  std::string_view setting;
  http::FaultKind kind = http::FaultKind::body_too_large;
};

// What is left of an upload, once its exchange has ended.
class ReleasedBody final : public http::BodySource {
 public:
  explicit ReleasedBody(std::unique_ptr<spool::Spool> spool) : spool_(std::move(spool)) {}

  void set_trailers(const http::Fields& trailers) { trailers_.add_copies(trailers); }

  http::BodyRead read(size_t most) override;
  bool has_failed() const override { return spool_->read_error() != 0; }
  const http::Fields& trailers() const override { return trailers_; }

 private:
  std::unique_ptr<spool::Spool> spool_;
  Arena arena_;
  http::Fields trailers_{arena_};
};

// A request's body on its way from the client to whatever answers: gathered whole first, or passed straight
// through.
class Upload {
 public:
  // `on_change` means that gather() or read() may get further.
  Upload(spool::SpoolStore& store, http::Stream& client, Callback on_change)
      : store_(store), client_(client), on_change_(on_change) {}

  // Before begin().
  void charge_to(const spool::SpoolCharge& charge) { charge_ = charge; }
  void begin(const http::Framing& framing, const BodyLimit& limit, bool buffered);
  // Spools what the client has sent. True once that is the whole body.
  bool gather();
  // Spools what a streamed body has sent, as far as that holds up other requests.
  void set_aside();
  http::BodyRead read(size_t most);
  // Sets fault() if the spool has lost what is still to be read.
  void note_loss();
  bool rewind();
  // For when the server has accepted the body before reading it.
  void forbid_eviction();
  // For when the request will not be sent again.
  void free_if_read();
  // As http::Stream::release_body(), but for the trailers, which the caller adds. Only size() may follow.
  std::unique_ptr<ReleasedBody> release(Callback on_ready);
  // Frees the body. Only size() may follow.
  void discard() { spool_.reset(); }

  bool is_buffered() const { return buffered_; }
  uint64_t size() const { return received_; }
  // Check after each call above.
  const std::optional<http::Fault>& fault() const { return fault_; }

 private:
  http::BodyRead read_streamed(size_t most);
  http::BodyRead read_client(size_t most);
  void limit_to_spool();
  void note_write_error();
  http::Fault too_large() const { return {limit_.kind, "the body is too large", limit_.setting}; }

  uint64_t spooled() const { return spool_ ? spool_->unread() : 0; }

  spool::SpoolStore& store_;
  http::Stream& client_;
  Callback on_change_;
  spool::SpoolCharge charge_;
  std::unique_ptr<spool::Spool> spool_;  // null without a body, and once released
  BodyLimit limit_;
  std::optional<uint64_t> declared_size_;
  uint64_t received_ = 0;
  bool buffered_ = false;
  bool held_back_ = false;
  std::optional<http::Fault> fault_;
};

}  // namespace proxyd::frontend
