#include <sys/stat.h>

#include <map>

#include "services/balance/support.h"

namespace proxyd::balance {
namespace {

using Order = std::vector<int>;
using Counts = std::map<int, int>;

const config::Address kName{"app.test", 80};

struct SharedBackendTest : testing::Test, Scene {
  void use(std::vector<config::Server> servers, uint32_t slots = kUnlimited) {
    settings.servers = std::move(servers);
    settings.slots = config::Slots::fixed(slots);
    configure();
  }
  void resolve(const std::vector<os::SocketAddress>& addresses) {
    shared(1).set_addresses(kName, addresses, now);
    poll();
  }
  Counts key_counts(int count) {
    Counts ports;
    while (count-- > 0) ++ports[visit()];
    return ports;
  }
  SlotRequest avoiding(uint16_t port) {
    SlotRequest slot_request;
    slot_request.avoid.set(server(port).id.index);
    return slot_request;
  }
  Duration fail(uint16_t port) { return shared(1).report_failure(server(port).id, now); }
  Duration eject(uint16_t port) { return fail(port) + fail(port); }
  size_t memory() const {
    struct stat status {};
    fstat(master.segment.fd(), &status);
    return status.st_blocks * 512;
  }
};

using Queueing = SharedBackendTest;
using Choosing = SharedBackendTest;
using Ejection = SharedBackendTest;
using Names = SharedBackendTest;
using Reloading = SharedBackendTest;
using SharedState = SharedBackendTest;

TEST_F(Queueing, SlotsAndPlacesAreExactOverWorkers) {
  settings.queue.size = 48;
  use({literal(1), literal(2)}, 8);
  std::map<State, int> states;
  for (int count = 0; count < 200; ++count) ++states[ask().state()];
  EXPECT_EQ(states,
            (std::map<State, int>{{State::granted, 16}, {State::waiting, 48}, {State::queue_full, 136}}));
  EXPECT_EQ(server(1).in_use, 8);
  requests.clear();
  EXPECT_EQ(stats().in_use + stats().waiting, 0);
}

TEST_F(Queueing, WithNoQueueOnlyARetryWaits) {
  settings.queue.size = 0;
  configure();
  ask();
  EXPECT_EQ(ask({Priority::high}).state(), State::queue_full);
  EXPECT_EQ(ask({.is_retry = true}).state(), State::waiting);
}

TEST_F(Queueing, ServesByPriorityWithRetriesAtTheHeadOfTheirOwn) {
  configure();
  for (const Priority priority :
       {Priority::low, Priority::low, Priority::normal, Priority::high, Priority::normal, Priority::high})
    ask({priority});
  ask({.is_retry = true});
  now += 5s;
  EXPECT_EQ(order_of_service(), (Order{0, 3, 5, 6, 2, 4, 1}));
}

TEST_F(Queueing, AdaptiveStaysInOrderHoweverLongTheWait) {
  settings.queue.order = config::QueueOrder::adaptive;
  configure();
  for (int count = 0; count < 5; ++count) ask();
  now += 5s;
  EXPECT_FALSE(stats().newest_first);
  EXPECT_EQ(order_of_service(), (Order{0, 1, 2, 3, 4}));
}

TEST_F(Queueing, BackgroundWaitsBehindAll) {
  settings.queue.order = config::QueueOrder::adaptive;
  configure();
  ask();
  ask({Priority::background});
  ask({Priority::background});
  now += 5s;
  ask({Priority::low});
  ask({Priority::low});
  EXPECT_EQ(order_of_service(), (Order{0, 3, 4, 1, 2}));
}

TEST_F(Queueing, EvictsTheWaiterThatWouldBeServedLast) {
  settings.queue = {.size = 4, .order = config::QueueOrder::adaptive};
  configure();
  ask();
  ask();
  for (int count = 0; count < 3; ++count) ask({Priority::low});
  EXPECT_EQ(ask({Priority::low}).state(), State::queue_full);
  ask({Priority::high});
  poll();
  EXPECT_EQ(requests[4].state(), State::evicted);
  now += 1s;
  ask();
  poll();
  EXPECT_EQ(requests[3].state(), State::evicted);
  EXPECT_EQ(order_of_service(), (Order{0, 6, 1, 7, 2}));
}

TEST_F(Queueing, AnUnacknowledgedGrantPassesOnAndIsNotOvertaken) {
  configure();
  for (int count = 0; count < 3; ++count) ask();
  requests[0].handle.release(now);
  EXPECT_EQ(ask().state(), State::waiting);
  requests[1].handle.release(now);
  EXPECT_EQ(requests[2].calls, 0);
  EXPECT_EQ(order_of_service(), (Order{2, 3}));
  EXPECT_EQ(requests[1].calls, 0);
  EXPECT_EQ(requests[2].calls, 1);
}

TEST_F(Queueing, WakesItselfOrSignalsTheOtherWorker) {
  configure();
  ipc::WorkerEntry& other = workers[1].local_worker.entry();
  other.pid = getpid();  // the wake-up signal is ignored by default
  ask_at(0);
  ask_at(0);
  ask_at(1);
  requests[0].handle.release(now);
  EXPECT_EQ(workers[0].wakes, 1);
  EXPECT_FALSE(other.wake_pending);
  requests[1].handle.release(now);
  EXPECT_TRUE(other.wake_pending);
  EXPECT_FALSE(shared(0).has_waiters());
  EXPECT_TRUE(shared(1).has_waiters());
  workers[1].local_worker.handle_wake_up();
  EXPECT_EQ(workers[1].wakes, 1);
}

TEST_F(Queueing, ACallbackMayDestroyEveryHandleAndTheBackend) {
  configure();
  ask_at(0);
  std::optional<SlotHandle> first;
  auto leave = [&] {
    first.reset();
    requests.pop_back();
    workers[1].shared.reset();
  };
  shared(1).request(first.emplace(Callback::calling(&leave)), {}, now);
  ask_at(1);
  use({literal(1)}, 3);
  shared(1).poll(now);
  EXPECT_EQ(workers[1].shared, nullptr);
  EXPECT_EQ(stats().in_use, 1);
}

TEST_F(Queueing, AStalledWorkerLosesItsGrantButNotItsPlace) {
  configure();
  for (const int worker : {0, 1, 1, 0, 0}) ask_at(worker);
  requests[0].handle.release(now);
  now += 600ms;
  shared(0).poll(now);
  EXPECT_EQ(requests[3].state(), State::granted);
  EXPECT_EQ(stats().in_use, 1);
  EXPECT_EQ(order_of_service(), (Order{3, 1, 2, 4}));
}

TEST_F(Queueing, RefusesWhenRecordsRunOut) {
  use({literal(1), literal(2)});
  while (ask().state() == State::granted) ASSERT_LE(requests.size(), RecordTable::kCapacity);
  EXPECT_EQ(requests.back().state(), State::queue_full);
  finish(requests[0]);
  EXPECT_EQ(ask().state(), State::granted);
}

TEST_F(Queueing, StatsCoverAllWorkersAndExpire) {
  settings.queue.size = 1;
  configure();
  for (int count = 0; count < 4; ++count) ask();
  now += 2s;
  EXPECT_EQ(stats().oldest_wait, 2s);
  finish(requests[0]);
  ask({.is_retry = true});
  const BackendStats seen = stats();
  EXPECT_EQ(seen.slots, 1);
  EXPECT_EQ(seen.waiting, 1);
  EXPECT_EQ(seen.mean_wait, 1s);
  EXPECT_DOUBLE_EQ(seen.arrivals_per_second, 2);
  requests.clear();
  EXPECT_EQ(stats().service_time, 2s);
  now += 11s;
  EXPECT_EQ(stats().arrivals_per_second, 0);
  EXPECT_EQ(stats().service_time, 0s);
}

TEST_F(Choosing, LeastBusyFollowsWeightsIdleOrLoaded) {
  use({literal(1, 3), literal(2)});
  EXPECT_EQ(key_counts(40), (Counts{{1, 30}, {2, 10}}));
  for (int count = 0; count < 4; ++count) ask(avoiding(1));
  for (int count = 0; count < 12; ++count) EXPECT_EQ(port_of(ask()), 1);
}

TEST_F(Choosing, RoundRobinIsSmoothAndSkipsFullServers) {
  settings.balance.method = config::Balance::round_robin;
  use({literal(1, 5), literal(2), literal(3)}, 1);
  Order ports;
  for (int count = 0; count < 7; ++count) ports.push_back(visit());
  EXPECT_EQ(ports, (Order{1, 1, 2, 1, 3, 1, 1}));
  ask();
  EXPECT_EQ(key_counts(10), (Counts{{2, 5}, {3, 5}}));
}

TEST_F(Choosing, HashFollowsWeightsAndMovesOnlyTheClientsOfARemovedServer) {
  settings.balance.method = config::Balance::ip_hash;
  use({literal(1, 2), literal(2), literal(3)});
  Scene restarted;
  restarted.settings = settings;
  restarted.settings.servers = {literal(2), literal(1, 2)};
  restarted.configure();
  Counts ports;
  for (uint64_t client = 0; client < 4000; ++client) {
    const uint16_t port = visit({.hash = client});
    ++ports[port];
    ASSERT_TRUE(port == 3 || restarted.visit({.hash = client}) == port);
  }
  EXPECT_NEAR(ports[1], 2000, 120);
  EXPECT_NEAR(ports[2], 1000, 120);
}

TEST_F(Choosing, AHashedRequestWaitsForItsOwnServerAndBlocksNobody) {
  settings.balance.method = config::Balance::ip_hash;
  use({literal(1), literal(2)}, 1);
  std::map<int, SlotRequest> slot_requests;
  for (uint64_t client = 0; slot_requests.size() < 2; ++client)
    slot_requests[visit({.hash = client})] = {.hash = client};
  Request& first = ask(slot_requests[1]);
  Request& blocked = ask(slot_requests[1]);
  Request& second = ask(slot_requests[2]);
  Request& behind = ask(slot_requests[2]);
  finish(second);
  EXPECT_EQ(port_of(behind), 2);
  finish(behind);
  EXPECT_EQ(blocked.state(), State::waiting);
  finish(first);
  EXPECT_EQ(port_of(blocked), 1);
}

TEST_F(Choosing, BackupsServeOnlyWhenNoPrimaryIsInService) {
  use({literal(1), literal(2, 1, true)}, 1);
  ask();
  EXPECT_EQ(visit(), 0);
  EXPECT_EQ(stats().slots, 1);
  EXPECT_EQ(visit(avoiding(1)), 2);
  for (const bool out : {true, false}) {
    shared().report_check(server(1).id, !out, 1, now);
    EXPECT_EQ(visit(), out ? 2 : 0);
  }
  for (const bool out : {true, false}) {
    shared().set_drained("127.0.0.1:1", out, now);
    EXPECT_EQ(visit(), out ? 2 : 0);
  }
  Request& waiter = ask();
  eject(1);
  poll();
  EXPECT_EQ(port_of(waiter), 2);
}

TEST_F(Choosing, WaitersThatNothingCanServeAreToldAtOnce) {
  configure();
  ask();
  Request& waiter = ask();
  EXPECT_EQ(ask(avoiding(1)).state(), State::no_server);
  EXPECT_FALSE(shared().set_drained("127.0.0.1:9", true, now));
  EXPECT_TRUE(shared().set_drained("127.0.0.1:1", true, now));
  poll();
  EXPECT_EQ(waiter.state(), State::no_server);
  EXPECT_EQ(server(1).in_use, 1);
}

TEST_F(Ejection, DoublesUpToSixteenTimesUntilASuccess) {
  use({literal(1), literal(2)});
  fail(1);
  shared().report_success(server(1).id, now, now);
  EXPECT_EQ(fail(1), 0s);
  for (const Duration expected : {10s, 20s, 40s, 80s, 160s, 160s}) {
    EXPECT_EQ(fail(1), expected);
    EXPECT_EQ(fail(1), 0s);
    EXPECT_EQ(key_counts(2), (Counts{{2, 2}}));
    now += expected;
    EXPECT_FALSE(server(1).ejected);
  }
  shared().report_success(server(1).id, now, now);
  EXPECT_EQ(fail(1), 0s);
  EXPECT_EQ(fail(1), 10s);
}

TEST_F(Ejection, SparesTheLastAndUsesTheEjectedAsALastResort) {
  use({literal(1), literal(2)});
  EXPECT_EQ(eject(1), 10s);
  EXPECT_EQ(eject(2), 0s);
  EXPECT_EQ(visit(avoiding(2)), 1);
  shared().report_check(server(2).id, false, 1, now);
  EXPECT_EQ(visit(), 1);
}

TEST_F(Ejection, EndsWithTheSuccessOfAnAttemptThatBeganDuringIt) {
  use({literal(1), literal(2)}, 1);
  const Instant before = now;
  now += 1s;
  eject(1);
  ask();
  Request& waiter = ask();
  shared().report_success(server(1).id, before, now);
  EXPECT_TRUE(server(1).ejected);
  shared().report_success(server(1).id, now, now);
  EXPECT_FALSE(server(1).ejected);
  poll();
  EXPECT_EQ(port_of(waiter), 1);
}

TEST_F(Ejection, ItsEndServesWaitersAheadOfNewcomers) {
  use({literal(1), literal(2)}, 1);
  eject(1);
  ask();
  Request& waiter = ask();
  now += 10s;
  EXPECT_EQ(ask().state(), State::waiting);
  poll();
  EXPECT_EQ(port_of(waiter), 1);
}

TEST_F(Names, RequestsWaitForTheFirstAnswerAndThenNeedAPlace) {
  settings.queue.size = 1;
  use({{kName, 1}}, 1);
  for (int count = 0; count < 4; ++count) EXPECT_EQ(ask().state(), State::resolving);
  resolve({address(1), address(2)});
  EXPECT_EQ(port_of(requests[0]) + port_of(requests[1]), 3);
  EXPECT_EQ(requests[2].state(), State::waiting);
  EXPECT_EQ(requests[3].state(), State::queue_full);
  resolve({});
  EXPECT_EQ(requests[2].state(), State::unresolved);
  EXPECT_EQ(ask().state(), State::unresolved);
}

TEST_F(Names, AnAddressCountsOnceAndAnUnansweredNameHoldsNobodyUp) {
  settings.connect_timeout = 5s;
  use({literal(1), {kName, 7}, literal(1)});
  EXPECT_EQ(visit(), 1);
  resolve({address(1), address(2), address(2)});
  configure();
  EXPECT_EQ(shared().servers(now).size(), 2);
  EXPECT_EQ(server(2).weight, 7);
  EXPECT_EQ(server(2).source, "app.test:80");
}

TEST_F(Names, ABackupDoesNotStandInForANameThatIsBeingLookedUp) {
  settings.connect_timeout = 5s;
  use({literal(1)});
  use({{kName, 1}, {literal(2).address, 1, true}});
  Request& early = ask();
  EXPECT_EQ(early.state(), State::resolving);
  resolve({address(3)});
  EXPECT_EQ(port_of(early), 3);
}

TEST_F(Names, ABackupStandsInOnceTheLookupFails) {
  settings.connect_timeout = 5s;
  use({{kName, 1}, {literal(2).address, 1, true}});
  Request& early = ask();
  resolve({});
  EXPECT_EQ(port_of(early), 2);
}

TEST_F(Names, ABackupStandsInForASlowLookupThoughReloadsComeBetween) {
  settings.connect_timeout = 5s;
  use({{kName, 1}, {literal(2).address, 1, true}});
  Request& early = ask();
  now += 2s;
  configure();
  poll();
  EXPECT_EQ(early.state(), State::resolving);
  now += 500ms;
  poll();
  EXPECT_EQ(port_of(early), 2);
  EXPECT_EQ(visit(), 2);
}

TEST_F(Names, IpHashWaitsForEveryNameOnlyAtTheStart) {
  settings.connect_timeout = 5s;
  settings.balance.method = config::Balance::ip_hash;
  use({literal(1), {kName, 1}});
  Request& early = ask();
  EXPECT_EQ(early.state(), State::resolving);
  resolve({address(2)});
  EXPECT_EQ(port_of(early), visit());
  use({literal(1), {{"other.test", 80}, 1}});
  EXPECT_EQ(visit(), 1);
}

TEST_F(Names, AnAddressInEachFamilyIsOneServer) {
  const auto at = [](std::string_view ip) { return os::SocketAddress(*os::IpAddress::parse(ip), 80); };
  use({{kName, 1}}, 1);
  resolve({at("2001:db8::1"), at("192.0.2.1")});
  const ServerId id = server(80).id;
  EXPECT_EQ(stats().slots, 1);
  EXPECT_EQ(server(80).twin, at("2001:db8::1"));
  resolve({at("192.0.2.1"), at("2001:db8::2")});
  configure();
  EXPECT_EQ(shared().twin_of(id, now), at("2001:db8::2"));
  resolve({at("192.0.2.1"), at("2001:db8::1"), at("2001:db8::2")});
  EXPECT_EQ(stats().slots, 3);
  EXPECT_EQ(shared().twin_of(id, now), std::nullopt);
  resolve({at("127.0.0.2"), at("::1"), at("127.0.0.1")});
  EXPECT_EQ(stats().slots, 2);
}

TEST_F(Names, TwinsKeepTheServerThatWorks) {
  const auto at = [](std::string_view ip) { return os::SocketAddress(*os::IpAddress::parse(ip), 80); };
  use({{kName, 1}});
  resolve({at("192.0.2.1"), at("192.0.2.2"), at("2001:db8::1")});
  const std::vector<ServerInfo> apart = shared().servers(now);
  shared().report_failure(apart[0].id, now);
  resolve({at("192.0.2.1"), at("2001:db8::1")});
  EXPECT_EQ(server(80).id, apart[2].id);
  EXPECT_EQ(server(80).twin, at("192.0.2.1"));
  shared().report_failure(apart[2].id, now);
  resolve({at("192.0.2.1"), at("2001:db8::1")});
  EXPECT_EQ(server(80).id, apart[2].id);
}

TEST_F(Names, TwinsThatBothWorkKeepTheEarlierServer) {
  const auto at = [](std::string_view ip) { return os::SocketAddress(*os::IpAddress::parse(ip), 80); };
  use({{kName, 1}});
  resolve({at("2001:db8::1")});
  const ServerId id = server(80).id;
  resolve({at("192.0.2.1"), at("192.0.2.2"), at("2001:db8::1")});
  resolve({at("192.0.2.1"), at("2001:db8::1")});
  EXPECT_EQ(server(80).id, id);
}

TEST_F(Names, TheDnsStateOfARemovedNameIsReused) {
  for (uint16_t port = 1; port <= kMostServers + 1; ++port) {
    const config::Address name{"other.test", port};
    use({{kName, 1}, {name, 1}});
    if (port == 1) shared().set_dns_state(kName, {.source_hash = 1000}, now);
    shared().set_dns_state(name, {.source_hash = port}, now);
    EXPECT_EQ(shared(1).dns_state(name, now).source_hash, port);
  }
  EXPECT_EQ(shared(1).dns_state(kName, now).source_hash, 1000);
}

TEST_F(Names, DrainingANameCoversItsLaterAddresses) {
  use({{kName, 1}});
  EXPECT_TRUE(shared().set_drained("app.test:80", true, now));
  resolve({address(1), address(2)});
  EXPECT_EQ(ask().state(), State::no_server);
  shared().set_drained("127.0.0.1:2", false, now);
  EXPECT_EQ(key_counts(2), (Counts{{2, 2}}));
  shared().set_drained("app.test:80", false, now);
  EXPECT_EQ(key_counts(2), (Counts{{1, 1}, {2, 1}}));
}

TEST_F(Names, ANewAddressWaitsForAnIndexWhileAllAreHeld) {
  use({{kName, 1}}, 1);
  std::vector<os::SocketAddress> many;
  for (uint16_t port = 1; port <= 300; ++port) many.push_back(address(port));
  resolve(many);
  while (ask().state() == State::granted) ASSERT_LE(requests.size(), kMostServers);
  resolve({address(999)});
  finish(requests[7]);
  EXPECT_EQ(port_of(requests.back()), 999);
}

TEST_F(Reloading, LoweringDropsNobodyAndRaisingServes) {
  use({literal(1)}, 2);
  for (int count = 0; count < 5; ++count) ask();
  settings.queue.size = 1;
  use({literal(1)}, 1);
  finish(requests[0]);
  EXPECT_EQ(stats().waiting, 3);
  EXPECT_EQ(ask().state(), State::queue_full);
  use({literal(1)}, 3);
  EXPECT_EQ(stats().waiting, 1);
  settings.slots = config::Slots::fixed(9);
  shared(1).configure(generation, settings, now);
  EXPECT_EQ(stats().slots, 3);
}

TEST_F(Reloading, ServersThatStayKeepTheirStateAndOthersFinish) {
  use({literal(1), literal(2), literal(3)});
  Request& held = ask();
  const ServerId first = server(1).id;
  const ServerId second = server(2).id;
  const ServerId third = server(3).id;
  shared().report_check(second, false, 1, now);
  shared().set_drained("127.0.0.1:2", true, now);
  use({literal(4), literal(2)});
  EXPECT_EQ(shared().servers(now)[1].id, second);
  EXPECT_TRUE(server(2).drained && !server(2).healthy);
  EXPECT_EQ(port_of(held), 1);
  EXPECT_EQ(server(4).id.index, third.index);
  shared().report_check(third, false, 1, now);
  EXPECT_TRUE(server(4).healthy);
  settings.health.reset();
  use({literal(1), literal(2)});
  EXPECT_TRUE(server(2).healthy);
  EXPECT_EQ(server(1).id, first);
  EXPECT_EQ(server(1).in_use, 1);
}

TEST_F(Reloading, CountsHoldAcrossTheLockFreePath) {
  use({literal(1)});
  const uint32_t steps = workers[1].local_worker.entry().lock_steps;
  Request& free_one = ask_at(1);
  ask_at(1).handle.release(now);
  shared(1).report_success(free_one.handle.server(), now, now);
  EXPECT_EQ(workers[1].local_worker.entry().lock_steps, steps);
  EXPECT_EQ(server(1).in_use, 1);
  use({literal(1)}, 1);
  Request& waiter = ask();
  EXPECT_EQ(waiter.state(), State::waiting);
  finish(free_one);
  EXPECT_EQ(waiter.state(), State::granted);
  use({literal(1)});
  ask();
  shared().set_drained("127.0.0.1:1", true, now);
  EXPECT_EQ(ask().state(), State::no_server);
  EXPECT_EQ(server(1).in_use, 2);
  requests.clear();
  EXPECT_EQ(server(1).in_use, 0);
}

TEST_F(SharedState, CostAFewPagesAndAreSweptOnceUnnamedAndClosed) {
  ipc::LocalWorker& local_worker = workers[0].local_worker;
  const Callback wake = Callback::to<&Worker::wake>(&workers[0]);
  const size_t before = memory();
  std::unique_ptr<SharedBackend> other = std::move(*SharedBackend::open(local_worker, "other", wake));
  other->configure(1, settings, now);
  other->request(requests.emplace_back().handle, {}, now);
  requests.clear();
  EXPECT_LE(memory() - before, 6 * getpagesize());
  SharedBackend::sweep(local_worker, {});
  other.reset();
  SharedBackend::sweep(local_worker, {.backends = {{.name = "other"}}});
  EXPECT_TRUE(SharedBackend::exists(local_worker, "other"));
  const size_t used = memory();
  SharedBackend::sweep(local_worker, {});
  EXPECT_FALSE(SharedBackend::exists(local_worker, "other"));
  EXPECT_TRUE(SharedBackend::exists(local_worker, "app"));
  EXPECT_LT(memory(), used);
  EXPECT_TRUE((*SharedBackend::open(local_worker, "other", wake))->servers(now).empty());
  EXPECT_FALSE(SharedBackend::open(local_worker, std::string(400, 'x'), wake));
}

}  // namespace
}  // namespace proxyd::balance
