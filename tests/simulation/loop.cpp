#include "simulation/loop.h"

#include <sys/eventfd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>

#include "simulation/stand_ins.h"

namespace proxyd::sim {

// The loop's one listener. Destroying it resets the connections in its backlog.
class Loop::Acceptor final : public io::Acceptor {
 public:
  Acceptor(Loop& loop, io::AcceptHandler& accept_handler) : handler(accept_handler), loop_(loop) {
    loop_.acceptor_ = this;
  }
  ~Acceptor() override {
    loop_.acceptor_ = nullptr;
    for (QueuedClient& queued : std::exchange(loop_.backlog_, {})) queued.tcp.reset();
  }

  void resume() override { paused_ = false; }
  void pause() override { paused_ = true; }
  bool quiet() const override { return paused_; }

  io::AcceptHandler& handler;

 private:
  Loop& loop_;
  bool paused_ = true;
};

os::Fd open_placeholder() { return os::Fd(eventfd(0, EFD_CLOEXEC)); }

size_t count_descriptors() { return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {}); }

Loop::Loop(World& world) : io::Loop(world.now()), world_(world) {}

Loop::~Loop() { drop_unfinished_work(); }

TcpEnd Loop::connect_client(const os::IpAddress& client, std::string_view name) {
  auto [own, theirs] = TcpEnd::make_pair(world_, name);
  acceptor_ != nullptr ? backlog_.push_back({own, client}) : own.reset();
  return theirs;
}

size_t Loop::open_sockets() const {
  return std::ranges::count_if(sockets_, [](const auto& socket) { return !socket->is_closed(); });
}

io::SocketPtr Loop::adopt(os::Fd socket, io::SocketHandler& handler) {
  world_.require(static_cast<bool>(being_accepted_), "a socket was adopted that is not being accepted");
  sockets_.push_back(std::make_unique<Socket>(world_, *this, handler, std::exchange(being_accepted_, {}),
                                              std::move(socket)));
  return io::SocketPtr(sockets_.back().get());
}

io::SocketPtr Loop::connect(const os::SocketAddress& address, io::SocketHandler& handler) {
  const Duration delay = world_.injects(kConnectSlow) ? world_.long_delay() : world_.short_delay();
  Socket::PendingConnect pending_connect{
      .until = world_.now() + delay,
      .start_server = [this, port = address.port()] { return start_server(port); }};
  if (world_.injects(kConnectRefused)) pending_connect.error = ECONNREFUSED;
  if (world_.injects(kNoDescriptor)) pending_connect.error = EMFILE;
  world_.after(delay, [] {});  // wakes the loop when the connect is due
  sockets_.push_back(std::make_unique<Socket>(world_, *this, handler, std::move(pending_connect)));
  return io::SocketPtr(sockets_.back().get());
}

std::unique_ptr<io::Acceptor> Loop::accept(int /*listener*/, io::AcceptHandler& handler) {
  return std::make_unique<Acceptor>(*this, handler);
}

std::unique_ptr<io::Watcher> Loop::watch(int /*fd*/, io::Readiness /*interest*/,
                                         std::function<void(io::Readiness)> /*on_ready*/) {
  world_.require(false, "watching a descriptor is not simulated");
  return nullptr;
}

bool Loop::can_accept() const { return acceptor_ != nullptr && !acceptor_->quiet() && !backlog_.empty(); }

bool Loop::has_socket_work() const {
  return can_accept() || std::ranges::any_of(sockets_, &Socket::has_work);
}

void Loop::run_completions() {
  run_posted();
  while (can_accept()) call([this] { accept_one(); });
}

void Loop::accept_one() {
  if (world_.injects(kNoDescriptor)) {
    acceptor_->pause();
    return acceptor_->handler.on_accept_failed(EMFILE);
  }
  being_accepted_ = backlog_.front().tcp;
  set_peer_address(being_accepted_.is_reset() ? std::nullopt : std::optional(backlog_.front().client));
  backlog_.pop_front();
  acceptor_->handler.on_accepted(open_placeholder());
  if (being_accepted_) std::exchange(being_accepted_, {}).close();
}

std::vector<Socket*> Loop::pick_sockets() {
  std::vector<Socket*> picked;
  for (const std::unique_ptr<Socket>& socket : sockets_) {
    if (!socket->has_work() || world_.rng.one_in(8)) continue;
    picked.push_back(socket.get());
    std::swap(picked.back(), picked[world_.rng.between(0, picked.size() - 1)]);
  }
  return picked;
}

void Loop::serve_ready_sockets() {
  for (Socket* socket : pick_sockets()) {
    socket->serve(limit_receive(kBulkSize));
    call(between_callbacks);
  }
}

void Loop::send_flushed() {
  for (Socket* socket : pick_sockets()) {
    socket->send_output();
    call(between_callbacks);
  }
  std::erase_if(sockets_, [](const auto& socket) { return socket->is_closed(); });
}

}  // namespace proxyd::sim
