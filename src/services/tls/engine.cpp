#include "services/tls/engine.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "core/base/owned.h"

namespace proxyd::tls {
namespace {

using Kind = Failure::Kind;

// OpenSSL reads a record's header, and then its body.
constexpr int kReadsPerRecord = 2;
constexpr int kMaxReadsPerCall = 64 * kReadsPerRecord;
// Records without application data, such as key updates, are cheap to send and costly to process. Each one
// uses up credit, and two data records earn that credit back.
constexpr int kFullCredit = 64 * kReadsPerRecord;
constexpr int kCreditForData = kReadsPerRecord + 1;
// This many records, with their overhead, fit in one bulk block.
constexpr size_t kRecordsPerBatch = 15;
// A batch also takes a short remainder, which would otherwise cost a system call and a packet of its own.
constexpr size_t kMostRecordsPerBatch = 18;
// The wire exceeds one batch only if the peer provokes responses, such as alerts, and does not read them.
constexpr size_t kMaxWireSize = (kMostRecordsPerBatch + 1) * 16 * kKiB;

// For larger sizes glibc 2.36 uses `rep movsb`, which on AMD Zen 3 is up to several times slower, depending
// on the two addresses. memmove() is used because compilers would expand a short memcpy() to that
// instruction.
void copy_record(std::string_view bytes, char* to) {
  constexpr size_t kStep = 2 * kKiB;
  for (size_t done = 0; done < bytes.size(); done += kStep)
    std::memmove(to + done, bytes.data() + done, std::min(kStep, bytes.size() - done));
}

// OpenSSL keeps both keys of the key exchange until the connection closes, though nothing uses them after the
// handshake. On P-384 they take over 4 KiB.
void drop_ephemeral_keys(SSL& ssl) {
  std::array<EVP_PKEY*, 2> keys{};
  SSL_get_tmp_key(&ssl, keys.data());
  SSL_get_peer_tmp_key(&ssl, &keys[1]);
  for (EVP_PKEY* const shared : keys) {
    const Owned<EVP_PKEY, EVP_PKEY_free> key(shared);
    // Setting any type frees the key's data.
    if (key && EVP_PKEY_set_type(key.get(), EVP_PKEY_X25519) != 1) ERR_clear_error();
  }
}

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
  // Without this, OpenSSL marks the session as not resumable. After a fatal alert it has already done so.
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
  // With read-ahead, OpenSSL could hold a whole record that has_input() does not know about.
  SSL_set_read_ahead(ssl_.get(), 0);
}

BIO* Engine::make_bio() {
  static const BIO_METHOD* const kMethod = [] {
    BIO_METHOD* method = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "proxyd");
    PROXYD_CHECK(method != nullptr);
    BIO_meth_set_read(method, [](BIO* bio, char* room, int size) {
      const int count =
          static_cast<Engine*>(BIO_get_data(bio))->on_bio_read({room, static_cast<size_t>(size)});
      count < 0 ? BIO_set_retry_read(bio) : BIO_clear_retry_flags(bio);
      return count;
    });
    BIO_meth_set_write(method, [](BIO* bio, const char* bytes, int size) {
      static_cast<Engine*>(BIO_get_data(bio))->on_bio_write({bytes, static_cast<size_t>(size)});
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

int Engine::on_bio_read(std::span<char> room) {
  wants_read_ = input_.empty() || reads_left_ == 0;
  if (wants_read_) return -1;
  const size_t count = std::min(room.size(), input_.size());
  std::memcpy(room.data(), input_.view().data(), count);
  input_.drop_front(count);
  --reads_left_;
  if (count == room.size() && state_ == State::open) --credit_;
  return static_cast<int>(count);
}

void Engine::on_bio_write(std::string_view bytes) {
  const std::span<char> room = wire_.reserve(std::max<size_t>(bytes.size(), std::exchange(batch_size_, 0)));
  copy_record(bytes, room.data());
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

void Engine::do_handshake() {
  // Every HTTP method starts with a capital letter, and no TLS record does.
  const char first = input_.empty() ? '\0' : input_.view().front();
  if (first >= 'A' && first <= 'Z' && SSL_is_server(ssl_.get()) == 1 && SSL_in_before(ssl_.get()) == 1)
    return fail({Kind::plain_http, "http request"});
  reads_left_ = kMaxReadsPerCall;
  wants_read_ = false;
  const int result = SSL_do_handshake(ssl_.get());
  if (result != 1) return wants_read_ ? void() : note_error(result);
  state_ = State::open;
  SSL_free_buffers(ssl_.get());
  drop_ephemeral_keys(*ssl_);
}

Slice Engine::read(size_t max_size) {
  max_size = std::min(max_size, input_.size() + (wants_read_ || holds_plaintext_ ? kMaxRecordSize : 0));
  Slice plain = Slice::with_room(max_size);
  reads_left_ = kMaxReadsPerCall;
  while (plain.size() < max_size && has_input()) {
    const size_t count = decrypt_record(plain.spare().first(max_size - plain.size()));
    if (count == 0) break;
    plain.grow(count);
  }
  if (credit_ < 0) fail({Kind::protocol, "too many records without data"});
  if (wire_.size() > kMaxWireSize) fail({Kind::protocol, "too many unread alerts"});
  input_.shrink_to_fit();
  plain.shrink_to_fit();
  return plain;
}

size_t Engine::decrypt_record(std::span<char> room) {
  wants_read_ = holds_plaintext_ = false;
  size_t count = 0;
  if (SSL_read_ex(ssl_.get(), room.data(), room.size(), &count) != 1) {
    if (!wants_read_) note_error(0);
    return 0;
  }
  holds_plaintext_ = count == room.size() && SSL_pending(ssl_.get()) > 0;
  credit_ = static_cast<int16_t>(std::min(credit_ + kCreditForData, kFullCredit));
  return count;
}

size_t Engine::write(const Chain& plain) {
  const size_t first_block = std::min(plain.size(), kRecordsPerBatch * kMaxRecordSize);
  const size_t size = plain.size() <= kMostRecordsPerBatch * kMaxRecordSize ? plain.size() : first_block;
  batch_size_ = static_cast<uint32_t>(first_block + overhead_for(first_block));
  // OpenSSL keeps its buffer until the last record, rather than allocate one for each.
  if (size > kMaxRecordSize) SSL_clear_mode(ssl_.get(), SSL_MODE_RELEASE_BUFFERS);
  Chain::Reader reader(plain);
  for (size_t offset = 0; offset < size; offset += kMaxRecordSize) {
    if (offset > 0 && size - offset <= kMaxRecordSize) SSL_set_mode(ssl_.get(), SSL_MODE_RELEASE_BUFFERS);
    if (encrypt_record(reader, std::min(kMaxRecordSize, size - offset))) continue;
    fail(describe_error(*ssl_));
    return offset;
  }
  return size;
}

bool Engine::encrypt_record(Chain::Reader& plain, size_t size) {
  size_t written = 0;
  std::string_view run = plain.next(size);
  if (run.size() == size) return SSL_write_ex(ssl_.get(), run.data(), size, &written) == 1;
  // Copying the pieces together costs less than a separate record for each.
  alignas(64) std::array<char, kMaxRecordSize> joined;
  for (size_t filled = 0; !run.empty(); run = plain.next(size - filled)) {
    copy_record(run, joined.data() + filled);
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
