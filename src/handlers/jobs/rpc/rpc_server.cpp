#include "handlers/jobs/rpc/rpc_server.h"

#include <set>

#include "core/io/unpaused_timer.h"
#include "handlers/jobs/rpc/fair_semaphore.h"
#include "handlers/jobs/rpc/messages.h"
#include "handlers/jobs/rpc/runner_socket.h"

namespace proxyd::jobs {
namespace {

// For bodies on their way in, and as much again for answers on their way out.
constexpr uint64_t kBodyMemory = 64 * kMiB;
// Bodies up to this do not wait behind large ones. The number of links bounds them.
constexpr uint64_t kSmallBody = 16 * kKiB;
// Claimed for an answer until its size is known.
constexpr uint64_t kLikelyAnswer = 8 * kMiB;
constexpr Duration kStallLimit = std::chrono::seconds(30);
constexpr int kLinksPerTurn = 64;

}  // namespace

class RpcServer::State : Pinned {
 public:
  State(io::Loop& loop, os::SharedFd door, JobApi& api)
      : loop_(loop),
        api_(api),
        door_(std::move(door)),
        watcher_(loop.watch(door_->get(), {.readable = true},
                            [this](io::Readiness /*ready*/) { let_links_in(); })) {}

  void close(std::function<void()> closed);

 private:
  class Link;

  void let_links_in();
  void check_closed() {
    if (closed_ && links_.empty()) std::exchange(closed_, {})();
  }

  io::Loop& loop_;
  JobApi& api_;
  os::SharedFd door_;
  std::unique_ptr<io::Watcher> watcher_;  // null once closing
  FairSemaphore incoming_{loop_, kBodyMemory};
  FairSemaphore outgoing_{loop_, kBodyMemory};
  std::set<std::shared_ptr<Link>> links_;
  std::function<void()> closed_;
  io::Deferred closed_check_{Callback::to<&State::check_closed>(this)};
};

// Takes one question at a time, and answers it.
class RpcServer::State::Link final : Pinned, io::SocketHandler, public std::enable_shared_from_this<Link> {
 public:
  Link(State& server, os::Fd socket)
      : server_(server), socket_(server.loop_.adopt(std::move(socket), *this)) {
    socket_->receive(kSmallSize);
  }
  ~Link() = default;

  // A result goes at its reader's pace, which would keep the next runner waiting. That one sends the rest.
  bool must_finish() const { return owes_answer_ && !(result_asked_ && result_asked_->can_resume); }

 private:
  void on_received(Slice slice) override {
    std::string_view bytes = slice.view();
    const bool had_front = front_.is_whole();
    if (!front_.take(bytes)) return end();
    if (!front_.is_whole()) return receive(kSmallSize);
    body_ += bytes;
    if (had_front) return read_on();
    question_ = decode_request(front_.record());
    if (!question_) return end();
    if (front_.body_size() <= kSmallBody || claim(server_.incoming_, front_.body_size())) return begin_body();
    stall_.cancel();
  }
  void on_input_ended() override { end(); }
  void on_receive_failed(int /*error*/) override { end(); }
  void on_send_failed(int /*error*/) override { end(); }
  void on_drained() override { sent_ < body_.size() ? send_body() : begin_again(); }

  bool claim(FairSemaphore& semaphore, uint64_t amount) {
    return claim_.ask(semaphore, client_of(question_->operation), amount);
  }
  void on_granted() { result_asked_ ? hand_in() : begin_body(); }

  void receive(size_t most) {
    stall_.arm(kStallLimit);
    socket_->receive(most);
  }

  void begin_body() {
    body_.reserve(front_.body_size());
    read_on();
  }

  void read_on() {
    if (body_.size() < front_.body_size()) return receive(kBulkSize);
    stall_.cancel();
    if (body_.size() > front_.body_size()) return end();
    if (std::string* body = body_of(question_->operation)) *body = std::move(body_);
    const auto* look = std::get_if<op::Get>(&question_->operation);
    if (look != nullptr && look->with_answer) result_asked_ = *look;
    if (!result_asked_ || claim(server_.outgoing_, kLikelyAnswer)) hand_in();
  }

  void hand_in() {
    owes_answer_ = true;
    server_.api_.perform(question_->queue, std::move(question_->operation),
                         [link = weak_from_this()](Result<Reply> answer) {
                           if (const auto alive = link.lock()) alive->send_answer(std::move(answer));
                         });
  }

  void send_answer(Result<Reply> answer) {
    std::string* body = answer ? body_of(*answer) : nullptr;
    claim_.resize(body != nullptr ? body->size() : 0);
    if (body != nullptr && result_asked_) {
      if (result_asked_->can_resume) claim_.allow_recall(body->size());
      body->erase(0, result_asked_->body_from);
    }
    socket_->output().append(encode_reply(answer));
    body_ = body != nullptr ? std::move(*body) : std::string();
    send_body();
  }

  void send_body() {
    const std::string_view piece = std::string_view(body_).substr(sent_, kBulkSize);
    socket_->output().append(piece);
    sent_ += piece.size();
    stall_.arm(kStallLimit);
    socket_->flush();
  }

  void begin_again() {
    if (!server_.watcher_) return end();
    stall_.cancel();
    claim_.release();
    // Swapped, since assigning would keep their memory.
    std::string().swap(body_);
    std::exchange(front_, {});
    question_.reset();
    result_asked_.reset();
    sent_ = 0;
    owes_answer_ = false;
    socket_->receive(kSmallSize);
  }

  void end() {
    server_.loop_.defer(server_.closed_check_);
    server_.links_.erase(shared_from_this());
  }

  State& server_;
  io::SocketPtr socket_;
  FrameHead front_;
  std::optional<RpcRequest> question_;
  std::optional<op::Get> result_asked_;  // the question, once it is whole, if it is for a result
  std::string body_;                     // of the question, and then of the answer
  size_t sent_ = 0;
  bool owes_answer_ = false;
  FairSemaphore::Permit claim_{Callback::to<&Link::on_granted>(this), Callback::to<&Link::end>(this)};
  io::UnpausedTimer stall_{server_.loop_, Callback::to<&Link::end>(this)};
};

void RpcServer::State::let_links_in() {
  for (int count = 0; count < kLinksPerTurn; ++count) {
    Result<os::Fd> socket = accept_connection(door_->get());
    if (!socket) return;
    if (*socket) links_.insert(std::make_shared<Link>(*this, std::move(*socket)));
  }
}

void RpcServer::State::close(std::function<void()> closed) {
  watcher_.reset();
  std::erase_if(links_, [](const std::shared_ptr<Link>& link) { return !link->must_finish(); });
  closed_ = std::move(closed);
  loop_.defer(closed_check_);
}

RpcServer::RpcServer(io::Loop& loop, os::SharedFd runner_socket_server, JobApi& api)
    : state_(std::make_unique<State>(loop, std::move(runner_socket_server), api)) {}

RpcServer::~RpcServer() = default;

void RpcServer::close(std::function<void()> closed) { state_->close(std::move(closed)); }

}  // namespace proxyd::jobs
