#include "services/control/server.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "services/control/message_socket.h"

namespace proxyd::control {
namespace {

constexpr size_t kMaxSessions = 128;
// A client has this long to send its request, and as long again to read the reply.
constexpr Duration kClientTimeout = std::chrono::seconds(5);
constexpr Duration kAcceptPause = std::chrono::milliseconds(100);

bool is_owner(int socket) {
  const auto peer = os::peer_credentials(socket);
  return peer && (peer->uid == 0 || peer->uid == ::geteuid());
}

void reject(int socket, std::string reason) {
  static_cast<void>(FrameWriter(encode_reply(Error{std::move(reason)})).write_to(socket));
}

}  // namespace

// One client connection. It is kept while its command runs, even if the client has disconnected, so
// kMaxSessions also bounds the commands in progress.
class Server::Session final : MessageSocketHandler {
 public:
  Session(Server& server, os::Fd socket)
      : server_(server), connection_(server.loop_, std::move(socket), kRequestLimits, *this) {
    server_.loop_.arm(timeout_, kClientTimeout);
  }

  bool busy() const { return stage_ == Stage::running; }
  bool finished() const { return closed_ && !busy(); }

  bool is_between_messages() const { return connection_.is_between_messages(); }
  bool can_be_saved() const { return !closed_ && stage_ != Stage::replied && is_between_messages(); }

  void mark_under_way(CommandId command) {
    if (busy() && request_.command->id == command) request_.under_way = true;
  }

  Json save(HandoverWriter& handover) const {
    return Json::object({{"socket", handover.keep_descriptor(connection_.socket())},
                         {"request", busy() ? *encode_request(request_).fields : Json()},
                         {"under_way", request_.under_way}});
  }

  void run(const Message& message, bool under_way) {
    stage_ = Stage::running;
    timeout_.cancel();
    auto request = decode_request(message);
    if (!request) return reply(request.error());
    request_ = std::move(*request);
    request_.under_way = under_way;
    server_.handler_(
        request_, [this](const Result<Json>& result) { reply(result); }, [this] { return !closed_; });
  }

 private:
  enum class Stage : uint8_t { reading, running, replied };

  void on_message(Message message) override {
    if (stage_ != Stage::reading) return close();
    run(message, /*under_way=*/false);
  }

  void on_closed(const Error& /*reason*/) override { close(); }

  void reply(const Result<Json>& result) {
    stage_ = Stage::replied;
    connection_.send(encode_reply(result));
    // Uses the real clock, since a slow command leaves the loop's clock behind.
    server_.loop_.arm_at(timeout_, std::chrono::steady_clock::now() + kClientTimeout);
    if (closed_) close();
  }

  void close() {
    closed_ = true;
    connection_.close();
    server_.loop_.defer(server_.remove_finished_);
  }

  Server& server_;
  MessageSocket connection_;
  Timer timeout_{Callback::to<&Session::close>(this)};
  Request request_;
  Stage stage_ = Stage::reading;
  bool closed_ = false;
};

Server::Server(io::Loop& loop, Endpoint endpoint, Handler handler)
    : loop_(loop),
      handler_(std::move(handler)),
      endpoint_(std::move(endpoint)),
      acceptor_(loop.accept(endpoint_.socket(), *this)) {}

Server::~Server() = default;

void Server::start() { acceptor_->resume(); }

void Server::mark_under_way(CommandId command) {
  for (const auto& session : sessions_) session->mark_under_way(command);
}

bool Server::is_between_messages() const {
  return std::all_of(sessions_.begin(), sessions_.end(),
                     [](const auto& session) { return session->is_between_messages(); });
}

Json Server::save(HandoverWriter& handover) const {
  Json clients = Json::array();
  for (const auto& session : sessions_) {
    if (session->can_be_saved()) clients.push_back(session->save(handover));
  }
  return Json::object({{"endpoint", endpoint_.save(handover)}, {"clients", std::move(clients)}});
}

void Server::resume_clients(const Json& saved, const HandoverReader& handover) {
  for (const Json& client : json::items(saved, "clients")) {
    Session& session = *sessions_.emplace_back(
        std::make_unique<Session>(*this, handover.take(json::field(client, "socket"))));
    if (!json::field(client, "request").is_null())
      session.run({json::share(json::field(client, "request"))}, json::flag(client, "under_way"));
  }
}

void Server::on_accepted(os::Fd socket) {
  if (!is_owner(socket.get())) return reject(socket.get(), "only the daemon's owner may control it");
  if (!make_room()) return reject(socket.get(), "the daemon has too many commands in progress");
  sessions_.push_back(std::make_unique<Session>(*this, std::move(socket)));
}

void Server::on_accept_failed(int /*error*/) { loop_.arm(accept_again_, kAcceptPause); }

// Evicts the oldest client that has no command running, so that stalled clients cannot lock the operator out.
bool Server::make_room() {
  remove_finished();
  if (sessions_.size() < kMaxSessions) return true;
  const auto idle =
      std::find_if(sessions_.begin(), sessions_.end(), [](const auto& session) { return !session->busy(); });
  if (idle == sessions_.end()) return false;
  sessions_.erase(idle);
  return true;
}

void Server::remove_finished() {
  sessions_.remove_if([](const auto& session) { return session->finished(); });
}

}  // namespace proxyd::control
