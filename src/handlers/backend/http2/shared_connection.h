#pragma once

#include <optional>

#include "core/io/loop.h"
#include "handlers/backend/failure.h"
#include "handlers/backend/http2/liveness.h"
#include "handlers/backend/http2/sharing.h"
#include "protocol/http2/client_session.h"

namespace proxyd::tls {
class Client;
}

namespace proxyd::backend {

class SharedConnection;
struct AttachedTag;
struct ChangedTag;
struct BlockedTag;

// A request that has a stream on a SharedConnection, or is waiting for one. A call on a user may lead to
// the detaching of any user, and to the closing of the connection.
class StreamUser : public ListNode<AttachedTag>, public ListNode<ChangedTag>, public ListNode<BlockedTag> {
 public:
  struct Wishes {
    Duration connect_timeout;
    Duration keepalive;
    Duration response_timeout;
    Sharing sharing;
    bool has_body;
    bool avoids_idle;  // an idle connection may have gone stale
  };

  virtual const Wishes& wishes() const = 0;
  // The user must now submit its request, or detach.
  virtual void on_stream_granted() = 0;
  virtual void on_stream_changed() = 0;
  // The connection may have room for more of the request's body.
  virtual void on_send_room() = 0;
  // The user must detach. `is_shared` says that another user has been told.
  virtual void on_connection_lost(const http::Fault& fault, bool is_shared) = 0;

 protected:
  ~StreamUser() = default;

  SharedConnection* connection() const { return connection_; }

 private:
  friend class SharedConnection;

  SharedConnection* connection_ = nullptr;
  bool has_stream_ = false;
};

// Chooses among the connections to one server.
class ConnectionOwner {
 public:
  // Attaches the user to some connection.
  virtual void place(StreamUser& user) = 0;
  // How many streams the server allows a connection, so that a new one need not guess.
  virtual void note_stream_limit(uint32_t limit) = 0;

 protected:
  ~ConnectionOwner() = default;
};

// One HTTP/2 connection to a server, which carries the requests of many clients. It sends none before the
// server's settings have come. So it keeps the server's limit, and a failure to start is safe to retry.
class SharedConnection final : public ListNode<SharedConnection>, io::SocketHandler, public io::Disposable {
 public:
  // More would gain little, and would lose more requests with each connection.
  static constexpr uint32_t kMostStreams = 100;

  SharedConnection(io::Loop& loop, ConnectionOwner& owner, uint32_t expected_limit)
      : loop_(loop), owner_(owner), limit_(expected_limit) {}

  // `tls` is null for a plain server.
  void connect(const os::SocketAddress& address, tls::Client* tls, Duration timeout);
  // The connection must have no users. It frees itself.
  void close();

  // Whether the connection could take this user now.
  bool suits(const StreamUser::Wishes& wishes) const;
  bool is_open() const { return phase_ == Phase::open; }
  bool is_private() const { return is_private_; }
  bool is_idle() const { return is_open() && user_count_ == 0; }
  // If the connection is open, this calls on_stream_granted().
  void attach(StreamUser& user);
  // The user must have abandoned its stream.
  void detach(StreamUser& user);

  // The users call the rest.
  http2::ClientSession& session() { return session_; }
  void note_request();
  // The server has answered a request with success, and so must get all of its body.
  void note_accepted_upload() { has_accepted_upload_ = true; }
  void note_change(StreamUser& user);
  void send_soon() { loop_.defer(process_); }
  // How many body bytes the socket could take now.
  size_t send_room(size_t wanted);
  // How much the server's kernel has, counted as RequestStream::request_end() is. This makes a system call.
  uint64_t bytes_delivered() const { return is_unix_ ? socket_->bytes_sent() : socket_->bytes_delivered(); }
  // Has on_send_room() called once the socket has drained or a window has opened.
  void await_send_room(StreamUser& user);

 private:
  // A connection is `greeting` from when it is made until the server allows it a stream.
  enum class Phase : uint8_t { connecting, greeting, open, lost, closed };

  void on_connected(int error) override;
  void on_received(Slice bytes) override;
  void on_input_ended() override { on_receive_failed(0); }
  void on_receive_failed(int error) override;
  void on_drained() override;
  void on_send_failed(int error) override;

  bool has_room() const;
  bool may_share(Sharing sharing) const;
  void check_liveness();
  void process();
  void write();
  void open();
  void report_changes();
  void offer_send_room();
  void on_timeout();
  void say_goodbye();
  void fail(const http::Fault& fault);

  io::Loop& loop_;
  ConnectionOwner& owner_;  // may be gone once the connection has closed
  io::SocketPtr socket_;
  http2::ClientSession session_;
  List<StreamUser, AttachedTag> users_;
  List<StreamUser, ChangedTag> changed_;
  List<StreamUser, BlockedTag> blocked_;
  // The socket's bytes_sent() after the last frame of a request. It is empty until that frame has been sent.
  std::optional<uint64_t> requests_end_;
  uint32_t user_count_ = 0;
  uint32_t limit_;
  Phase phase_ = Phase::connecting;
  bool is_unix_ = false;
  bool is_private_ = false;  // it has had a request that may not share it
  bool has_accepted_upload_ = false;
  bool has_drained_ = false;
  bool cannot_send_ = false;
  Duration keepalive_{};
  Liveness liveness_;
  Timer liveness_check_{Callback::to<&SharedConnection::check_liveness>(this)};
  Timer timer_{Callback::to<&SharedConnection::on_timeout>(this)};  // for connecting, and for idling
  io::Deferred process_{Callback::to<&SharedConnection::process>(this)};
};

}  // namespace proxyd::backend
