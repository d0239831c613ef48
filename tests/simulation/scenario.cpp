#include "simulation/scenario.h"

#include <algorithm>

#include "simulation/random_config.h"
#include "simulation/server.h"
#include "simulation/worker.h"
#include "unit/support/fake_master.h"

namespace proxyd::sim {
namespace {

// This is far longer than all the timeouts together.
constexpr Duration kTimeLimit = 20min;
constexpr size_t kTurnLimit = 1'000'000;
// This is longer than any delay before proxyd retries work.
constexpr Duration kSettlingTime = 200ms;

// Runs one seed. It starts the clients and servers, and reloads, drains or stops the worker between
// callbacks.
class Scenario : Pinned {
 public:
  explicit Scenario(World& world) : world_(world) {
    reload();
    loop_.start_server = [this](uint16_t port) { return start_server(port); };
    loop_.between_callbacks = [this] { maybe_send_command(); };
    for (size_t client = 0; client < client_count_; ++client)
      world_.after(world_.rng.up_to(world_.rng.pick({1ms, 30ms, 300ms})), [this] { start_client(); });
  }

  void run() {
    const size_t descriptors = count_descriptors();
    turn_until("a client is still waiting", [this] { return is_stopping_ || are_clients_done(); });
    loop_.between_callbacks = [] {};
    if (!is_stopping_) check_for_leaks(descriptors);
    worker_.reset();
    turn_until("a client outlived the worker", [this] { return are_clients_done(); });
    turn_until("a tunnel outlived the worker", [this] { return !is_any_server_in_tunnel(); });
    world_.require(loop_.open_sockets() == 0, "a socket outlived the worker");
    ledger_.audit();
  }

 private:
  void reload() { worker_->apply(draw_config(world_), ++generation_); }

  void start_client() {
    const os::IpAddress& address = addresses_[world_.rng.between(0, addresses_.size() - 1)];
    TcpEnd tcp = loop_.connect_client(address, concat("client ", clients_.size() + 1));
    // Only HTTP/2 clients make gRPC calls.
    const size_t odds = world_.protocol == Protocol::http2 ? 2 : 3;
    const auto make = world_.rng.one_in(odds) ? make_http2_client : make_http1_client;
    clients_.push_back(make(world_, ledger_, std::move(tcp)));
  }

  TcpEnd start_server(uint16_t port) {
    std::vector<std::unique_ptr<Server>>& servers = servers_[port];
    auto [own, theirs] = TcpEnd::make_pair(world_, concat("server ", port, '.', servers.size() + 1));
    servers.push_back(make_server(world_, ledger_, std::move(theirs)));
    return own;
  }

  bool are_clients_done() const {
    return clients_.size() == client_count_ && std::ranges::all_of(clients_, &Peer::is_done);
  }

  bool is_any_server_in_tunnel() const {
    return std::ranges::any_of(
        servers_, [](const auto& entry) { return std::ranges::any_of(entry.second, &Peer::is_in_tunnel); });
  }

  void maybe_send_command() {
    if (commands_wait_for_response_ && !ledger_.has_response_in_progress()) return;
    if (is_stopping_ || world_.rng.between(0, callbacks_between_commands_) != 0 || commands_left_ == 0)
      return;
    --commands_left_;
    if (world_.injects(kWorkerStops)) {
      is_stopping_ = true;
    } else if (!world_.draining && world_.rng.one_in(4)) {
      world_.count_event("worker drains");
      ledger_.count_during_responses("drain");
      world_.draining = true;
      worker_->drain();
    } else if (!world_.draining) {
      world_.count_event("worker reloads");
      ledger_.count_during_responses("reload");
      reload();
    }
  }

  template <class Condition>
  void turn_until(std::string_view message, const Condition& is_met) {
    while (!is_met()) {
      world_.require(world_.age() < kTimeLimit, message);
      world_.require(++turns_ < kTurnLimit, "the loop spins, and ", message);
      loop_.turn(kTimeLimit);
      if (worker_ && worker_->slots()) check_slots(*worker_->slots());
    }
  }

  void check_slots(size_t slots) const {
    for (const auto& [port, servers] : servers_) {
      size_t working = 0;
      for (const std::unique_ptr<Server>& server : servers) working += server->count_working();
      world_.require(working <= slots, "server ", port, " has more requests than slots");
    }
  }

  // Looks for leaks while the worker is alive, because its destructors would free whatever it had leaked.
  void check_for_leaks(size_t descriptors) {
    turn_until("the worker does not become idle", [this] { return worker_->is_idle(); });
    const Instant idle_since = world_.now();
    turn_until("the worker does not settle", [&] {
      return world_.now() >= std::max(idle_since, world_.pools_full_until) + kSettlingTime &&
             worker_->is_idle();
    });
    worker_->audit(addresses_);
    world_.require(block_bytes_in_use() == 0, block_bytes_in_use(), " bytes of buffers are still in use");
    world_.require(count_descriptors() == descriptors - (world_.draining ? 1 : 0),
                   "a descriptor is still open");
  }

  World& world_;
  const std::array<os::IpAddress, 2> addresses_{*os::IpAddress::parse("192.0.2.1"),
                                                *os::IpAddress::parse("2001:db8::1")};
  size_t client_count_ = world_.rng.between(1, 4);
  size_t commands_left_ = world_.rng.between(0, 3);
  bool commands_wait_for_response_ = world_.rng.one_in(3);
  size_t callbacks_between_commands_ =
      commands_wait_for_response_ ? 5 : world_.rng.pick<size_t>({10, 40, 150});
  size_t turns_ = 0;
  bool is_stopping_ = false;
  Ledger ledger_{world_};
  std::vector<std::unique_ptr<Peer>> clients_;
  std::map<uint16_t, std::vector<std::unique_ptr<Server>>> servers_;  // by port
  uint64_t generation_ = 0;
  test::FakeMaster master_;
  Loop loop_{world_};
  std::unique_ptr<Worker> worker_ =
      std::make_unique<Worker>(world_, loop_, master_.segment, master_.add_worker(0));
};

}  // namespace

void run_scenario(World& world) { Scenario(world).run(); }

}  // namespace proxyd::sim
