#include "services/tls/socket.h"

#include <openssl/ssl.h>

#include "core/base/owned.h"
#include "core/io/no_handler.h"
#include "core/ipc/ticket_keys.h"
#include "services/tls/handshake_queue.h"
#include "support/loops.h"
#include "support/sockets.h"

namespace proxyd::test {
namespace {

using ContextPtr = Owned<SSL_CTX, SSL_CTX_free>;

ContextPtr self_signed_server() {
  const Owned<EVP_PKEY, EVP_PKEY_free> key(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"));
  const Owned<X509, X509_free> certificate(X509_new());
  X509_gmtime_adj(X509_getm_notBefore(certificate.get()), 0);
  X509_gmtime_adj(X509_getm_notAfter(certificate.get()), 3600);
  X509_set_pubkey(certificate.get(), key.get());
  X509_sign(certificate.get(), key.get(), EVP_sha256());
  ContextPtr context(SSL_CTX_new(TLS_server_method()));
  PROXYD_CHECK(SSL_CTX_use_cert_and_key(context.get(), certificate.get(), key.get(), nullptr, 1) == 1);
  return context;
}

struct End final : io::SocketHandler {
  void on_connected(int error) override { connected = error; }
  void on_received(Slice bytes) override {
    EXPECT_LE(bytes.size(), most);
    input += bytes.view();
    ++deliveries;
    if (keep_receiving) receive();
  }
  void on_input_ended() override { ended = true; }
  void on_receive_failed(int error) override { receive_error = error; }
  void on_drained() override { ++drains; }
  void on_send_failed(int error) override { send_error = error; }
  void on_hangup(bool reset) override { hangups += reset ? "R" : "F"; }

  tls::Socket& secure() const { return *tls::Socket::of(*socket); }
  void receive() const { socket->receive(most); }
  void send(std::string_view bytes) const {
    socket->output().append(bytes);
    socket->flush();
  }

  io::SocketPtr socket;
  size_t most = kBulkSize;
  bool keep_receiving = true;
  int connected = -1;
  std::string input;
  std::string hangups;
  int deliveries = 0;
  int drains = 0;
  bool ended = false;
  int receive_error = 0;
  int send_error = 0;
};

class TlsSockets : public OnEachLoop {
 protected:
  void begin() {
    const Listener listener;
    queue = std::make_unique<tls::HandshakeQueue>(*loop);
    client.socket = tls::connect(*loop, listener.address, tls::SslPtr(SSL_new(client_context.get())), client);
    os::Fd fd;
    while (!fd) fd = listener.take();
    const int descriptor = fd.get();
    server.socket = tls::accept(*queue, {loop->adopt(std::move(fd), io::no_handler()), descriptor},
                                tls::SslPtr(SSL_new(server_context.get())), server);
  }
  void open() {
    begin();
    ASSERT_TRUE(until([&] { return client.connected == 0 && server.connected == 0; }));
    settle(*loop);
  }
  bool until(const std::function<bool()>& condition) { return run_until(*loop, condition); }

  ContextPtr server_context = self_signed_server();
  ContextPtr client_context{SSL_CTX_new(TLS_client_method())};
  std::unique_ptr<tls::HandshakeQueue> queue;
  End client;
  End server;
};

constexpr size_t kTls13Overhead = 22;

TEST_P(TlsSockets, CallsMadeBeforeTheHandshakeWaitForIt) {
  begin();
  client.send("early");
  server.receive();
  EXPECT_TRUE(until([&] { return server.input == "early" && client.drains == 1; }));
}

TEST_P(TlsSockets, OutputFromOneLoopIterationSharesARecord) {
  open();
  server.send("head");
  server.socket->output().link(Slice::copy_of("body"));
  server.socket->flush();
  EXPECT_EQ(server.drains, 0);
  client.receive();
  ASSERT_TRUE(until([&] { return client.input == "headbody" && server.drains == 1; }));
  EXPECT_EQ(server.socket->bytes_sent(), 8 + kTls13Overhead);
  EXPECT_TRUE(until([&] { return server.socket->bytes_delivered() == server.socket->bytes_sent(); }));
}

TEST_P(TlsSockets, DeliversOncePerReceiveAndKeepsTheRestOfARecord) {
  open();
  const std::string text = patterned(3 * kSmallSize);
  server.most = kSmallSize;
  server.keep_receiving = false;
  client.send(text);
  for (int count = 1; count <= 3; ++count) {
    server.receive();
    EXPECT_EQ(server.deliveries, count - 1);
    ASSERT_TRUE(until([&] { return server.deliveries == count; }));
    settle(*loop);
    EXPECT_EQ(server.deliveries, count);
    EXPECT_TRUE(count == 3 || server.socket->may_have_input());
  }
  EXPECT_EQ(server.input, text);
}

TEST_P(TlsSockets, OutputIsNotEmptyUntilTheKernelHasItAndNothingIsHeldAfter) {
  open();
  const size_t idle_bytes = block_bytes_in_use();
  const std::string text = patterned(12 * kMiB);
  server.send(text);
  server.socket->end_output();
  settle(*loop);
  EXPECT_FALSE(server.socket->output().empty());
  EXPECT_EQ(server.socket->send_room(kBulkSize), 0U);
  EXPECT_EQ(server.drains, 0);
  client.receive();
  ASSERT_TRUE(until([&] { return client.ended && server.drains == 1; }));
  EXPECT_TRUE(client.input == text);
  EXPECT_TRUE(client.secure().ended_cleanly());
  EXPECT_LE(block_bytes_in_use(), idle_bytes + 4 * kSmallSize);
  client.send("still heard");
  server.receive();
  EXPECT_TRUE(until([&] { return server.input == "still heard"; }));
}

TEST_P(TlsSockets, AServerThatClosesSendsCloseNotify) {
  open();
  server.socket.reset();
  client.receive();
  ASSERT_TRUE(until([&] { return client.ended; }));
  EXPECT_TRUE(client.secure().ended_cleanly());
}

TEST_P(TlsSockets, DroppedOutputShowsAsATruncation) {
  open();
  server.send("never sent");
  server.socket.reset();
  client.socket->watch_hangup();
  client.receive();
  ASSERT_TRUE(until([&] { return client.ended && client.hangups == "F"; }));
  EXPECT_FALSE(client.secure().ended_cleanly());
}

TEST_P(TlsSockets, AResetReachesBothDirections) {
  open();
  server.socket->reset_on_close();
  server.socket.reset();
  client.socket->watch_hangup();
  client.receive();
  ASSERT_TRUE(until([&] { return client.receive_error == ECONNRESET && client.hangups.ends_with("R"); }));
  client.send("late");
  EXPECT_TRUE(until([&] { return client.send_error != 0; }));
}

TEST_P(TlsSockets, EachEndLearnsWhyAHandshakeFailed) {
  SSL_CTX_set_verify(client_context.get(), SSL_VERIFY_PEER, nullptr);
  begin();
  ASSERT_TRUE(until([&] { return client.connected == EPROTO && server.connected == EPROTO; }));
  EXPECT_EQ(client.secure().failure().kind, tls::Failure::Kind::certificate);
  EXPECT_EQ(server.secure().failure().kind, tls::Failure::Kind::alert);
  EXPECT_EQ(client.socket->bytes_sent(), 0U);
}

TEST_P(TlsSockets, KeyUpdatesAreAcceptedAmongDataButNotInAFlood) {
  open();
  const auto update_key = [&] {
    SSL_key_update(&client.secure().ssl(), SSL_KEY_UPDATE_REQUESTED);
    SSL_do_handshake(&client.secure().ssl());
  };
  server.receive();
  for (size_t count = 1; count <= 400; ++count) {
    if (count % 4 == 0) update_key();
    client.send("x");
    ASSERT_TRUE(until([&] { return server.input.size() == count; }));
  }
  for (int count = 0; count < 200; ++count) update_key();
  client.send("y");
  ASSERT_TRUE(until([&] { return server.receive_error == EPROTO; }));
  EXPECT_EQ(server.secure().failure().reason, "too many records without data");
}

TEST_P(TlsSockets, AnIdleConnectionCanBeAdoptedAgain) {
  open();
  client.send("before ");
  EXPECT_FALSE(client.secure().detach_session().fd);
  ASSERT_TRUE(until([&] { return client.drains == 1; }));
  tls::Detached detached = client.secure().detach_session();
  ASSERT_TRUE(detached.fd);
  client.socket = tls::adopt(*loop, std::move(detached), client);
  client.send("after");
  server.receive();
  EXPECT_TRUE(until([&] { return server.input == "before after"; }));
}

INSTANTIATE_TEST_SUITE_P(Loops, TlsSockets, all_loops(), loop_name);

TEST(TicketKeys, AKeyDecryptsTicketsForTheirWholeLifetimeAndIsThenRetired) {
  using ipc::TicketKeys;
  const auto segment = ipc::Segment::create();
  TicketKeys& keys = TicketKeys::in(*segment);
  EXPECT_EQ(keys.newest(), nullptr);
  EXPECT_EQ(keys.find(ipc::TicketKey::Name{}), nullptr);
  const Instant start;
  keys.rotate_if_due(start);
  const ipc::TicketKey::Name first = keys.newest()->name;
  keys.rotate_if_due(start + TicketKeys::kRotationPeriod / 2);
  EXPECT_EQ(keys.newest()->name, first);
  for (int period = 1; period <= 3; ++period) {
    keys.rotate_if_due(start + period * TicketKeys::kRotationPeriod);
    EXPECT_NE(keys.newest()->name, first);
    EXPECT_EQ(keys.find(first) != nullptr, period < 3);
  }
}

}  // namespace
}  // namespace proxyd::test
