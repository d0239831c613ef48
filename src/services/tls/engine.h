#pragma once

#include "core/base/chain.h"
#include "services/tls/socket.h"

struct bio_st;

namespace proxyd::tls {

// One connection's OpenSSL state, between slices that come in and a chain that goes out. It knows no socket
// and no clock, calls OpenSSL only when there is work, and touches the error queue only after a failure.
class Engine : Pinned {
 public:
  enum class State : uint8_t { handshaking, open, ended, failed };  // ended: by the peer's close_notify

  // At most how much longer than `size` its records are.
  static constexpr size_t overhead_for(size_t size) { return (size / kLargestRecord + 1) * kRecordOverhead; }

  // All that is to be sent is appended to `wire`.
  Engine(SslPtr ssl, Chain& wire);

  State state() const { return state_; }
  Failure failure() const { return failure_; }
  ssl_st& ssl() const { return *ssl_; }
  // Ends the engine's use.
  SslPtr release();

  void feed(Slice bytes);
  // shake_hands() or read() can get further without being fed.
  bool has_input() const { return holds_plaintext_ || !input_.empty(); }

  void shake_hands();
  // May be empty. It opens only so many records in a call.
  Slice read(size_t most);
  // Seals one batch from the front of `plain`, and returns how much that was.
  size_t write(const Chain& plain);
  void write_close_notify();
  void fail(Failure failure);

 private:
  static constexpr size_t kLargestRecord = 16 * kKiB;
  static constexpr size_t kRecordOverhead = 32;

  static bio_st* make_bio();
  int supply(std::span<char> room);
  void emit(std::string_view bytes);

  size_t open_record(std::span<char> room);
  bool seal_record(const Chain& plain, size_t offset, size_t size);
  void note_error(int result);

  SslPtr ssl_;
  Chain& wire_;
  Slice input_;
  Failure failure_;
  uint32_t batch_size_ = 0;  // of what is about to be emitted, so that it shares one block
  int16_t reads_left_ = 0;   // in this call
  int16_t credit_;           // reads that may yet bring no data
  State state_;
  bool holds_plaintext_ = false;  // OpenSSL has the rest of an opened record
  bool starved_ = false;          // OpenSSL was last refused input, so it may have part of a record
};

}  // namespace proxyd::tls
