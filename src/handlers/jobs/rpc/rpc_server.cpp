#include "handlers/jobs/rpc/rpc_server.h"

#include <set>

#include "core/io/unpaused_timer.h"
#include "handlers/jobs/rpc/fair_semaphore.h"
#include "handlers/jobs/rpc/messages.h"
#include "handlers/jobs/rpc/runner_socket.h"

namespace proxyd::jobs {
namespace {

// The memory limit for request bodies. Reply bodies have a separate limit of the same size.
constexpr uint64_t kBodyMemory = 64 * kMiB;
// Bodies up to this size need no permit, so they never wait behind large ones. The number of connections
// bounds their memory.
constexpr uint64_t kSmallBody = 16 * kKiB;
// The memory reserved for a result until its real size is known.
constexpr uint64_t kAssumedResultSize = 8 * kMiB;
constexpr Duration kStallTimeout = std::chrono::seconds(30);
constexpr int kAcceptsPerTurn = 64;

}  // namespace

// The implementation of RpcServer, kept out of the header.
class RpcServer::State : Pinned {
 public:
  State(io::Loop& loop, os::SharedFd runner_socket, JobApi& api)
      : loop_(loop),
        api_(api),
        runner_socket_(std::move(runner_socket)),
        watcher_(loop.watch(runner_socket_->get(), {.readable = true},
                            [this](io::Readiness /*ready*/) { accept_connections(); })) {}

  void close(std::function<void()> closed);

 private:
  class Connection;

  void accept_connections();
  void check_closed() {
    if (closed_ && connections_.empty()) std::exchange(closed_, {})();
  }

  io::Loop& loop_;
  JobApi& api_;
  os::SharedFd runner_socket_;
  std::unique_ptr<io::Watcher> watcher_;  // null once closing
  FairSemaphore incoming_{loop_, kBodyMemory};
  FairSemaphore outgoing_{loop_, kBodyMemory};
  std::set<std::shared_ptr<Connection>> connections_;
  std::function<void()> closed_;
  io::Deferred closed_check_{Callback::to<&State::check_closed>(this)};
};

// One client connection. It reads a request, sends the reply, and repeats.
class RpcServer::State::Connection final : Pinned,
                                           io::SocketHandler,
                                           public std::enable_shared_from_this<Connection> {
 public:
  Connection(State& server, os::Fd socket)
      : server_(server), socket_(server.loop_.adopt(std::move(socket), *this)) {
    socket_->receive(kSmallSize);
  }
  ~Connection() = default;

  // A result moves at its reader's pace and would delay the next runner, so that runner sends the rest of a
  // resumable result instead.
  bool must_finish() const { return owes_reply_ && !(result_request_ && result_request_->can_resume); }

 private:
  void on_received(Slice slice) override {
    std::string_view bytes = slice.view();
    const bool had_head = head_.is_complete();
    if (!head_.take(bytes)) return end();
    if (!head_.is_complete()) return receive(kSmallSize);
    body_ += bytes;
    if (had_head) return read_body();
    request_ = decode_request(head_.record());
    if (!request_) return end();
    if (head_.body_size() <= kSmallBody || acquire(server_.incoming_, head_.body_size())) return begin_body();
    stall_.cancel();
  }
  void on_input_ended() override { end(); }
  void on_receive_failed(int /*error*/) override { end(); }
  void on_send_failed(int /*error*/) override { end(); }
  void on_drained() override { sent_ < body_.size() ? send_body() : await_next_request(); }

  bool acquire(FairSemaphore& semaphore, uint64_t amount) {
    return permit_.acquire(semaphore, client_of(request_->operation), amount);
  }
  void on_granted() { result_request_ ? dispatch() : begin_body(); }

  void receive(size_t max_size) {
    stall_.arm(kStallTimeout);
    socket_->receive(max_size);
  }

  void begin_body() {
    body_.reserve(head_.body_size());
    read_body();
  }

  void read_body() {
    if (body_.size() < head_.body_size()) return receive(kBulkSize);
    stall_.cancel();
    if (body_.size() > head_.body_size()) return end();
    if (std::string* body = body_of(request_->operation)) *body = std::move(body_);
    const auto* get = std::get_if<op::Get>(&request_->operation);
    if (get != nullptr && get->with_answer) result_request_ = *get;
    if (!result_request_ || acquire(server_.outgoing_, kAssumedResultSize)) dispatch();
  }

  void dispatch() {
    owes_reply_ = true;
    server_.api_.perform(request_->queue, std::move(request_->operation),
                         [connection = weak_from_this()](Result<Reply> reply) {
                           if (const auto alive = connection.lock()) alive->send_reply(std::move(reply));
                         });
  }

  void send_reply(Result<Reply> reply) {
    std::string* body = reply ? body_of(*reply) : nullptr;
    permit_.resize(body != nullptr ? body->size() : 0);
    if (body != nullptr && result_request_) {
      if (result_request_->can_resume) permit_.allow_revocation(body->size());
      body->erase(0, result_request_->body_from);
    }
    socket_->output().append(encode_reply(reply));
    body_ = body != nullptr ? std::move(*body) : std::string();
    send_body();
  }

  void send_body() {
    const std::string_view piece = std::string_view(body_).substr(sent_, kBulkSize);
    socket_->output().append(piece);
    sent_ += piece.size();
    stall_.arm(kStallTimeout);
    socket_->flush();
  }

  void await_next_request() {
    if (!server_.watcher_) return end();
    stall_.cancel();
    permit_.release();
    // Assignment would keep the buffers' memory, so they are swapped out.
    std::string().swap(body_);
    std::exchange(head_, {});
    request_.reset();
    result_request_.reset();
    sent_ = 0;
    owes_reply_ = false;
    socket_->receive(kSmallSize);
  }

  void end() {
    server_.loop_.defer(server_.closed_check_);
    server_.connections_.erase(shared_from_this());
  }

  State& server_;
  io::SocketPtr socket_;
  FrameHead head_;
  std::optional<RpcRequest> request_;
  std::optional<op::Get> result_request_;  // set once a request for a result is complete
  std::string body_;                       // the request's body, and then the reply's
  size_t sent_ = 0;
  bool owes_reply_ = false;
  FairSemaphore::Permit permit_{Callback::to<&Connection::on_granted>(this),
                                Callback::to<&Connection::end>(this)};
  io::UnpausedTimer stall_{server_.loop_, Callback::to<&Connection::end>(this)};
};

void RpcServer::State::accept_connections() {
  for (int count = 0; count < kAcceptsPerTurn; ++count) {
    Result<os::Fd> socket = accept_connection(runner_socket_->get());
    if (!socket) return;
    if (*socket) connections_.insert(std::make_shared<Connection>(*this, std::move(*socket)));
  }
}

void RpcServer::State::close(std::function<void()> closed) {
  watcher_.reset();
  std::erase_if(connections_,
                [](const std::shared_ptr<Connection>& connection) { return !connection->must_finish(); });
  closed_ = std::move(closed);
  loop_.defer(closed_check_);
}

RpcServer::RpcServer(io::Loop& loop, os::SharedFd runner_socket_server, JobApi& api)
    : state_(std::make_unique<State>(loop, std::move(runner_socket_server), api)) {}

RpcServer::~RpcServer() = default;

void RpcServer::close(std::function<void()> closed) { state_->close(std::move(closed)); }

}  // namespace proxyd::jobs
