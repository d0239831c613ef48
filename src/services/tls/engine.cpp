#include "services/tls/engine.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include <algorithm>
#include <array>
#include <cstring>

namespace proxyd::tls {
namespace {

using Kind = Failure::Kind;

// OpenSSL reads a record's header, and then its body.
constexpr int kReadsPerRecord = 2;
constexpr int kMostReadsPerCall = 64 * kReadsPerRecord;
// Records with no data, such as key updates, are cheap to send and dear to take. Each uses up credit, and
// two records of data earn it back.
constexpr int kFullCredit = 64 * kReadsPerRecord;
constexpr int kCreditForData = kReadsPerRecord + 1;
// With their overhead, they fit one bulk block.
constexpr size_t kRecordsPerBatch = 15;
// Beyond a batch, the wire holds only answers to a peer that does not read them.
constexpr size_t kLongestWire = kBulkSize;

Failure describe_error(const SSL& ssl) {
  const unsigned long error = ERR_peek_last_error();
  const char* text = ERR_reason_error_string(error);
  const std::string_view reason = text != nullptr ? text : "unknown error";
  const int code = ERR_GET_LIB(error) == ERR_LIB_SSL ? ERR_GET_REASON(error) : 0;
  if (code == SSL_R_CERTIFICATE_VERIFY_FAILED)
    return {Kind::certificate, X509_verify_cert_error_string(SSL_get_verify_result(&ssl))};
  if (code == SSL_R_PEER_DID_NOT_RETURN_A_CERTIFICATE) return {Kind::certificate, reason};
  return {code >= SSL_AD_REASON_OFFSET ? Kind::alert : Kind::protocol, reason};
}

}  // namespace

void SslDeleter::operator()(SSL* ssl) const {
  // Or OpenSSL would bar the session from being resumed. After a fatal alert it already has.
  SSL_set_shutdown(ssl, SSL_SENT_SHUTDOWN);
  SSL_free(ssl);
}

Engine::Engine(SslPtr ssl, Chain& wire)
    : ssl_(std::move(ssl)),
      wire_(wire),
      credit_(kFullCredit),
      state_(SSL_is_init_finished(ssl_.get()) == 1 ? State::open : State::handshaking) {
  BIO* bio = make_bio();
  BIO_set_data(bio, this);
  SSL_set_bio(ssl_.get(), bio, bio);
  SSL_set_mode(ssl_.get(), SSL_MODE_RELEASE_BUFFERS | SSL_MODE_AUTO_RETRY);
  SSL_set_options(ssl_.get(), SSL_OP_NO_RENEGOTIATION);
  // So that OpenSSL never holds a whole record that has_input() does not know of.
  SSL_set_read_ahead(ssl_.get(), 0);
}

BIO* Engine::make_bio() {
  static const BIO_METHOD* const kMethod = [] {
    BIO_METHOD* method = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "proxyd");
    PROXYD_CHECK(method != nullptr);
    BIO_meth_set_read(method, [](BIO* bio, char* room, int size) {
      const int count = static_cast<Engine*>(BIO_get_data(bio))->supply({room, static_cast<size_t>(size)});
      count < 0 ? BIO_set_retry_read(bio) : BIO_clear_retry_flags(bio);
      return count;
    });
    BIO_meth_set_write(method, [](BIO* bio, const char* bytes, int size) {
      static_cast<Engine*>(BIO_get_data(bio))->emit({bytes, static_cast<size_t>(size)});
      return size;
    });
    BIO_meth_set_ctrl(method, [](BIO*, int command, long, void*) { return long{command == BIO_CTRL_FLUSH}; });
    return method;
  }();
  BIO* bio = BIO_new(kMethod);
  PROXYD_CHECK(bio != nullptr);
  BIO_set_init(bio, 1);
  return bio;
}

int Engine::supply(std::span<char> room) {
  starved_ = input_.empty() || reads_left_ == 0;
  if (starved_) return -1;
  const size_t count = std::min(room.size(), input_.size());
  std::memcpy(room.data(), input_.view().data(), count);
  input_.drop_front(count);
  --reads_left_;
  if (count == room.size() && state_ == State::open) --credit_;
  return static_cast<int>(count);
}

void Engine::emit(std::string_view bytes) {
  const std::span<char> room = wire_.reserve(std::max<size_t>(bytes.size(), std::exchange(batch_size_, 0)));
  std::memcpy(room.data(), bytes.data(), bytes.size());
  wire_.commit(bytes.size());
}

SslPtr Engine::release() {
  input_ = {};
  return std::move(ssl_);
}

void Engine::feed(Slice bytes) {
  if (input_.empty()) {
    input_ = std::move(bytes);
  } else {
    input_.append(bytes.view());
  }
}

void Engine::shake_hands() {
  // No record starts with a capital letter, and every method does.
  const char first = input_.empty() ? '\0' : input_.view().front();
  if (first >= 'A' && first <= 'Z' && SSL_is_server(ssl_.get()) == 1 && SSL_in_before(ssl_.get()) == 1)
    return fail({Kind::plain_http, "http request"});
  reads_left_ = kMostReadsPerCall;
  starved_ = false;
  const int result = SSL_do_handshake(ssl_.get());
  if (result != 1) return starved_ ? void() : note_error(result);
  state_ = State::open;
  SSL_free_buffers(ssl_.get());
}

Slice Engine::read(size_t most) {
  most = std::min(most, input_.size() + (starved_ || holds_plaintext_ ? kLargestRecord : 0));
  Slice plain = Slice::with_room(most);
  reads_left_ = kMostReadsPerCall;
  while (plain.size() < most && has_input()) {
    const size_t count = open_record(plain.spare().first(most - plain.size()));
    if (count == 0) break;
    plain.grow(count);
  }
  if (credit_ < 0) fail({Kind::protocol, "too many records without data"});
  if (wire_.size() > kLongestWire) fail({Kind::protocol, "too many unread alerts"});
  input_.shrink_to_fit();
  plain.shrink_to_fit();
  return plain;
}

size_t Engine::open_record(std::span<char> room) {
  starved_ = holds_plaintext_ = false;
  size_t count = 0;
  if (SSL_read_ex(ssl_.get(), room.data(), room.size(), &count) != 1) {
    if (!starved_) note_error(0);
    return 0;
  }
  holds_plaintext_ = count == room.size() && SSL_pending(ssl_.get()) > 0;
  credit_ = static_cast<int16_t>(std::min(credit_ + kCreditForData, kFullCredit));
  return count;
}

size_t Engine::write(const Chain& plain) {
  const size_t size = std::min(plain.size(), kRecordsPerBatch * kLargestRecord);
  batch_size_ = static_cast<uint32_t>(size + overhead_for(size));
  for (size_t offset = 0; offset < size; offset += kLargestRecord) {
    if (seal_record(plain, offset, std::min(kLargestRecord, size - offset))) continue;
    fail(describe_error(*ssl_));
    return offset;
  }
  return size;
}

bool Engine::seal_record(const Chain& plain, size_t offset, size_t size) {
  size_t written = 0;
  if (const Slice run = plain.slice_at(offset, size); run.size() == size)
    return SSL_write_ex(ssl_.get(), run.view().data(), size, &written) == 1;
  // A copy costs less than a record for each run.
  std::array<char, kLargestRecord> joined;
  for (size_t filled = 0; filled < size;) {
    const Slice run = plain.slice_at(offset + filled, size - filled);
    std::memcpy(joined.data() + filled, run.view().data(), run.size());
    filled += run.size();
  }
  return SSL_write_ex(ssl_.get(), joined.data(), size, &written) == 1;
}

void Engine::write_close_notify() {
  if (SSL_shutdown(ssl_.get()) < 0) ERR_clear_error();
}

void Engine::note_error(int result) {
  if (SSL_get_error(ssl_.get(), result) != SSL_ERROR_ZERO_RETURN) return fail(describe_error(*ssl_));
  if (state_ == State::handshaking) return fail({Kind::closed, "the peer gave up"});
  state_ = State::ended;
  input_ = {};
}

void Engine::fail(Failure failure) {
  ERR_clear_error();
  if (std::exchange(state_, State::failed) != State::failed) failure_ = failure;
  input_ = {};
  holds_plaintext_ = false;
}

}  // namespace proxyd::tls
