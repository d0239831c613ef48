#pragma once

#include <gtest/gtest.h>

#include <deque>

#include "services/balance/shared_backend.h"
#include "support/fake_master.h"

namespace proxyd::balance {

using namespace std::chrono_literals;
using config::Priority;
using State = SlotHandle::State;

inline config::Server literal(uint16_t port, uint32_t weight = 1, bool backup = false) {
  return {{"127.0.0.1", port}, weight, backup};
}
inline os::SocketAddress address(uint16_t port) { return {*os::IpAddress::parse("127.0.0.1"), port}; }

struct Worker {
  Worker(test::MinimalFakeMaster& master, uint32_t worker_index)
      : local_worker(master.segment, master.add_worker(worker_index)),
        shared(std::move(*SharedBackend::open(local_worker, "app", Callback::to<&Worker::wake>(this)))) {}
  void wake() { ++wakes; }

  ipc::LocalWorker local_worker;
  std::unique_ptr<SharedBackend> shared;
  int wakes = 0;
};

struct Request {
  void decided() { ++calls; }
  State state() const { return handle.state(); }

  SlotHandle handle{Callback::to<&Request::decided>(this)};
  int calls = 0;
};

// Three workers that share one backend, which has one server with one slot once it is configured.
struct Scene {
  Scene() {
    for (uint32_t worker_index = 0; worker_index < 3; ++worker_index)
      workers.emplace_back(master, worker_index);
  }

  SharedBackend& shared(size_t worker = 0) { return *workers[worker].shared; }
  void configure() { shared().configure(++generation, settings, now); }
  void poll() {
    for (Worker& worker : workers) worker.shared->poll(now);
  }
  BackendStats stats() { return shared().stats(now); }
  ServerInfo server(uint16_t port) {
    for (const ServerInfo& info : shared().servers(now)) {
      if (info.address.port() == port) return info;
    }
    return {};
  }

  // Requests a slot through each worker in turn.
  Request& ask(const SlotRequest& slot_request = {}) {
    return ask_at(requests.size() % workers.size(), slot_request);
  }
  Request& ask_at(size_t worker, const SlotRequest& slot_request = {}) {
    Request& request = requests.emplace_back();
    shared(worker).request(request.handle, slot_request, now);
    return request;
  }
  void finish(Request& request) {
    request.handle.release(now);
    poll();
  }
  // Returns 0 unless the request has a slot.
  uint16_t port_of(const Request& request) {
    return request.state() == State::granted ? shared().describe(request.handle.server(), now).address.port()
                                             : 0;
  }
  uint16_t visit(const SlotRequest& slot_request = {}) {
    Request& request = ask(slot_request);
    const uint16_t port = port_of(request);
    request.handle.release(now);
    return port;
  }
  // Finishes the one granted request again and again. Returns their indexes in `requests`.
  std::vector<int> order_of_service() {
    std::vector<int> order;
    for (poll();;) {
      const auto granted = std::ranges::find(requests, State::granted, &Request::state);
      if (granted == requests.end()) return order;
      EXPECT_EQ(std::ranges::count(requests, State::granted, &Request::state), 1);
      order.push_back(static_cast<int>(granted - requests.begin()));
      finish(*granted);
    }
  }

  test::MinimalFakeMaster master;
  std::deque<Worker> workers;
  std::deque<Request> requests;
  config::Backend settings{.name = "app",
                           .servers = {literal(1)},
                           .slots = config::Slots::fixed(1),
                           .queue = {.size = 100, .order = config::QueueOrder::fifo},
                           .health = config::Health{},
                           .eject = {.failures = 2, .time = 10s}};
  uint64_t generation = 0;
  Instant now{1000s};
};

}  // namespace proxyd::balance
