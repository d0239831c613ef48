#pragma once

#include "core/base/chain.h"
#include "services/tls/socket.h"

struct bio_st;

namespace proxyd::tls {

// One connection's OpenSSL state. It takes ciphertext as slices and appends ciphertext to a chain, with no
// socket and no clock. It calls OpenSSL only when there is work, and touches the error queue only after a
// failure.
class Engine : Pinned {
 public:
  enum class State : uint8_t { handshaking, open, ended, failed };  // ended: by the peer's close_notify

  // Returns an upper bound on the bytes that encryption adds to `size` bytes.
  static constexpr size_t overhead_for(size_t size) { return (size / kMaxRecordSize + 1) * kRecordOverhead; }

  // The engine appends all ciphertext to `wire`.
  Engine(SslPtr ssl, Chain& wire);

  State state() const { return state_; }
  Failure failure() const { return failure_; }
  ssl_st& ssl() const { return *ssl_; }
  // Gives up the SSL object. The engine must not be used afterwards.
  SslPtr release();

  void feed(Slice bytes);
  // True if do_handshake() or read() can make progress without another feed().
  bool has_input() const { return holds_plaintext_ || !input_.empty(); }

  void do_handshake();
  // Decrypts a bounded number of records. The result may be empty.
  Slice read(size_t max_size);
  // Encrypts one batch of records from the front of `plain`, and returns the number of bytes consumed.
  size_t write(const Chain& plain);
  void write_close_notify();
  void fail(Failure failure);

 private:
  static constexpr size_t kMaxRecordSize = 16 * kKiB;
  static constexpr size_t kRecordOverhead = 32;

  static bio_st* make_bio();
  int on_bio_read(std::span<char> room);
  void on_bio_write(std::string_view bytes);

  size_t decrypt_record(std::span<char> room);
  bool encrypt_record(Chain::Reader& plain, size_t size);
  void note_error(int result);

  SslPtr ssl_;
  Chain& wire_;
  Slice input_;
  Failure failure_;
  // The size of the ciphertext about to be written, so that it can share one block.
  uint32_t batch_size_ = 0;
  int16_t reads_left_ = 0;  // BIO reads still allowed in this call
  int16_t credit_;          // BIO reads still allowed without application data
  State state_;
  bool holds_plaintext_ = false;  // OpenSSL holds the rest of a decrypted record
  // The last BIO read was refused, so OpenSSL may hold part of a record.
  bool wants_read_ = false;
};

}  // namespace proxyd::tls
