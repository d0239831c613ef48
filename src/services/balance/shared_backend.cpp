#include "services/balance/shared_backend.h"

#include <algorithm>

#include "services/balance/backend_directory.h"
#include "services/balance/dispatcher.h"

namespace proxyd::balance {
namespace {

ServerInfo info_of(BackendState& shared, uint32_t index, const Dispatcher& dispatcher) {
  const Instant now = dispatcher.now();
  const Server& server = shared.servers[index];
  return {.id = shared.servers.id_of(index),
          .address = server.address,
          .twin = shared.resolved.twin_of(server.address),
          .source = std::string(server.source.view()),
          .weight = server.weight,
          .backup = server.backup,
          .tls = server.tls,
          .protocol = server.protocol,
          .healthy = server.healthy,
          .ejected = server.is_ejected(now),
          .drained = server.drained,
          .failing = server.recent_failures.is_failing(now) || (server.healthy && server.contrary_checks > 0),
          .in_use = server.in_use(),
          .last_error = server.recent_failures.last_error(now),
          .slots = shared.resolved.settings().has_slots() ? std::optional(server.slots) : std::nullopt,
          .capacity = dispatcher.sizer().capacity(index)};
}

void add_traffic(BackendStats& stats, BackendState& shared, Instant now) {
  TrafficMeter::Totals totals;
  for (const PerWorker& worker : shared.used_workers()) {
    worker.meter.add_to(totals, now);
    stats.requests += worker.requests;
    stats.retries += worker.retries;
  }
  const std::chrono::duration<double> span =
      now - std::max(TrafficMeter::window_start(now), shared.first_configured);
  stats.arrivals_per_second = static_cast<double>(totals.arrivals) / std::max(span.count(), 1.0);
  stats.mean_wait = totals.wait.value();
  stats.service_time = totals.service.value();
}

}  // namespace

void SharedBackend::format(const ipc::Segment& segment) { BackendDirectory::in(segment).format(); }

Result<std::unique_ptr<SharedBackend>> SharedBackend::open(ipc::LocalWorker& local_worker,
                                                           std::string_view name, Callback wake_self) {
  Result<ipc::Window> window = BackendDirectory::in(local_worker.segment()).open(local_worker, name);
  if (!window) return window.error();
  return std::unique_ptr<SharedBackend>(new SharedBackend(local_worker, std::move(*window), wake_self));
}

bool SharedBackend::exists(ipc::LocalWorker& local_worker, std::string_view name) {
  return BackendDirectory::in(local_worker.segment()).contains(local_worker, name);
}

BackendList SharedBackend::list(ipc::LocalWorker& local_worker, size_t most_names) {
  return BackendDirectory::in(local_worker.segment()).list(local_worker, most_names);
}

void SharedBackend::sweep(ipc::LocalWorker& local_worker, const config::Config& config) {
  BackendDirectory::in(local_worker.segment()).sweep(local_worker, config);
}

SharedBackend::SharedBackend(ipc::LocalWorker& local_worker, ipc::Window window, Callback wake_self)
    : local_worker_(local_worker),
      window_(std::move(window)),
      shared_(window_.view<BackendState>()),
      own_(shared_.worker_of(local_worker.id())),
      wake_self_(wake_self) {
  local_worker.listen(wake_listener_);
}

SharedBackend::~SharedBackend() {
  if (destroyed_ != nullptr) *destroyed_ = true;
  own_.owner = ipc::WorkerId::none;
}

Dispatcher SharedBackend::lock(Instant now) { return {shared_, local_worker_, wake_self_, now}; }

void SharedBackend::configure(uint64_t generation, const config::Backend& settings, Instant now,
                              WallTime date) {
  Dispatcher dispatcher = lock(now);
  const Settings& current = shared_.resolved.settings();
  if (current.configured && generation <= current.generation) return;
  const bool is_start = !current.configured;
  if (is_start) shared_.first_configured = now;
  shared_.wall_clock_offset = date.time_since_epoch() - now.time_since_epoch();
  dispatcher.change([&] {
    const bool was_awaiting = shared_.resolved.awaits_primary();
    shared_.resolved.configure(generation, settings);
    // The wait for a primary ends well before any request times out on the lookup.
    if (!was_awaiting && shared_.resolved.awaits_primary())
      shared_.dns_wait = {now + settings.connect_timeout / 2, is_start};
    shared_.servers.sync_with(shared_.resolved);
  });
}

void SharedBackend::set_addresses(const config::Address& name, std::span<const os::SocketAddress> addresses,
                                  Instant now) {
  const ShortText source(name.to_string());
  Dispatcher dispatcher = lock(now);
  // Most DNS answers repeat the last one, perhaps in another order.
  if (shared_.resolved.has_addresses(source.view(), addresses)) return;
  dispatcher.change([&] {
    shared_.resolved.set_addresses(source.view(), addresses, [this](const auto& one, const auto& other) {
      return shared_.servers.prefers(one, other);
    });
    shared_.servers.sync_with(shared_.resolved);
  });
}

DnsState SharedBackend::dns_state(const config::Address& name, Instant now) {
  const Dispatcher dispatcher = lock(now);
  return shared_.dns_states.find(name.to_string());
}

void SharedBackend::set_dns_state(const config::Address& name, const DnsState& state, Instant now) {
  const Dispatcher dispatcher = lock(now);
  shared_.dns_states.put(shared_.resolved, name.to_string(), state);
}

std::optional<ReclaimRequest> SharedBackend::slot_to_reclaim(Instant now) {
  return lock(now).slot_to_reclaim();
}

bool SharedBackend::confirm_reclaim(Instant now) {
  constexpr Duration kTimeToRelease = std::chrono::milliseconds(250);
  Dispatcher dispatcher = lock(now);
  if (dispatcher.now() < shared_.next_reclaim || !dispatcher.slot_to_reclaim()) return false;
  shared_.next_reclaim = dispatcher.now() + kTimeToRelease;
  return true;
}

void SharedBackend::report_success(ServerId server, Instant began, Instant now) {
  if (server.index >= kMostServers) return;
  Server& unlocked = shared_.servers[server.index];
  unlocked.recent_failures.note_answer(now);
  if (unlocked.failures == 0 && !unlocked.recent_failures.any()) return;
  Dispatcher dispatcher = lock(now);
  Server* found = shared_.servers.find(server);
  if (found == nullptr) return;
  found->recent_failures.note_head(dispatcher.now());
  if (!found->is_ejected(dispatcher.now())) return found->clear_failures();
  if (began < found->ejected_at) return;
  dispatcher.change([&] {
    found->ejected_until = {};
    found->clear_failures();
  });
}

void SharedBackend::note_whole_response(ServerId server, Instant now) {
  if (server.index >= kMostServers || !shared_.servers[server.index].recent_failures.any()) return;
  const Dispatcher dispatcher = lock(now);
  if (Server* found = shared_.servers.find(server)) found->recent_failures.note_whole_response();
}

void SharedBackend::note_error(ServerId server, const FailedAttempt& attempt, Instant now) {
  const Dispatcher dispatcher = lock(now);
  if (Server* found = shared_.servers.find(server))
    found->recent_failures.note_failed_attempt(attempt, dispatcher.now());
}

Duration SharedBackend::report_failure(ServerId server, Instant now) {
  return count_failure(server, /*is_decisive=*/false, now);
}

Duration SharedBackend::report_unreachable(ServerId server, Instant now) {
  return count_failure(server, /*is_decisive=*/true, now);
}

Duration SharedBackend::count_failure(ServerId server, bool is_decisive, Instant now) {
  Dispatcher dispatcher = lock(now);
  Server* found = shared_.servers.find(server);
  if (found == nullptr) return {};
  config::Eject eject = shared_.resolved.settings().eject;
  if (is_decisive && eject.failures != kUnlimited) eject.failures = 1;
  const Duration time = shared_.servers.count_failure(*found, eject, dispatcher.now());
  if (time > Duration()) dispatcher.review();
  return time;
}

bool SharedBackend::report_check(ServerId server, bool passed, uint32_t needed, Instant now,
                                 std::string_view cause) {
  Dispatcher dispatcher = lock(now);
  Server* found = shared_.servers.find(server);
  if (found == nullptr || !shared_.resolved.settings().checks_health) return false;
  passed ? found->recent_failures.note_passed_check()
         : found->recent_failures.note_failed_check(cause, dispatcher.now());
  found->contrary_checks = passed == found->healthy ? 0 : found->contrary_checks + 1;
  if (found->contrary_checks < needed) return false;
  found->contrary_checks = 0;
  if (passed) found->recent_failures.clear_failures();
  dispatcher.change([&] { found->healthy = passed; });
  return true;
}

bool SharedBackend::set_drained(std::string_view server, bool drained, Instant now) {
  bool found = false;
  lock(now).change([&] {
    const bool is_entry = shared_.resolved.set_drained(server, drained);
    found = shared_.servers.set_drained(shared_.resolved, server, drained) || is_entry;
  });
  return found;
}

void SharedBackend::request(SlotHandle& handle, const SlotRequest& slot_request, Instant now) {
  PROXYD_CHECK(handle.backend_ == nullptr);
  if (!slot_request.is_retry) {
    own_.meter.count_arrival(now);
    ipc::single_writer_add(own_.requests);
  }
  handle.is_retry_ = slot_request.is_retry;
  handle.since_ = now;
  handle.result_ = SlotUse::Result::other;
  handle.turns_at_arrival_.reset();
  if (!enter_without_lock(handle, slot_request)) {
    const Dispatcher::Outcome outcome = lock(now).admit(handle, slot_request);
    handle.state_ = outcome.state;
    handle.record_ = outcome.record;
    handle.server_ = outcome.server;
    handle.turns_at_arrival_ = outcome.turns;
    if (outcome.record == 0) return;
  }
  handle.backend_ = this;
  if (handle.is_pending()) {
    ++waiters_;
  } else {
    begin_service(handle, now);
  }
}

// Pairs with Dispatcher::close_lock_free_path().
bool SharedBackend::enter_without_lock(SlotHandle& handle, const SlotRequest& slot_request) {
  const ServerId sole = shared_.sole_server;
  if (sole.serial == 0 || slot_request.avoid[sole.index]) return false;
  ++own_.lock_free[sole.index];
  if (shared_.sole_server.load() != sole) {
    leave_without_lock(sole, handle.since_);
    return false;
  }
  handle.state_ = SlotHandle::State::granted;
  handle.record_ = 0;
  handle.server_ = sole;
  return true;
}

void SharedBackend::leave_without_lock(ServerId server, Instant now) {
  --own_.lock_free[server.index];
  if (shared_.sole_server.load() != server) lock(now).release_lock_free(server.index);
}

void SharedBackend::begin_service(SlotHandle& handle, Instant now) {
  if (handle.is_retry_) ipc::single_writer_add(own_.retries);
  own_.meter.count_wait(now - std::exchange(handle.since_, now), now);
}

void SharedBackend::release(SlotHandle& handle, Instant now) {
  if (handle.is_pending()) --waiters_;
  handle.backend_ = nullptr;
  handle.state_ = SlotHandle::State::empty;
  if (handle.record_ == 0) return leave_without_lock(handle.server_, now);
  lock(now).release(handle.record_, {handle.result_, handle.since_});
}

void SharedBackend::poll(Instant now) {
  bool destroyed = false;
  bool more = true;
  // Take one decision at a time, since a callback may release any handle. The count is bounded, since a
  // callback may queue another request.
  for (size_t turns = waiters_; more && turns > 0; --turns) {
    const SlotHandle* handle = next_decided(now, more);
    if (handle == nullptr) return;
    destroyed_ = &destroyed;
    handle->on_decided_();
    if (destroyed) return;
    destroyed_ = nullptr;
  }
  if (more && has_waiters()) wake_self_();
}

SlotHandle* SharedBackend::next_decided(Instant now, bool& more) {
  Dispatcher dispatcher = lock(now);
  if (own_.decided.empty()) return nullptr;
  SlotHandle& handle = *shared_.records[own_.decided.first].handle;
  const Dispatcher::Outcome outcome = dispatcher.take_decision();
  more = !own_.decided.empty();
  --waiters_;
  handle.state_ = outcome.state;
  handle.server_ = outcome.server;
  if (outcome.state == SlotHandle::State::granted) {
    begin_service(handle, now);
  } else {
    handle.backend_ = nullptr;
  }
  return &handle;
}

void SharedBackend::on_wake_up() {
  if (has_waiters()) wake_self_();
}

ServerInfo SharedBackend::describe(ServerId server, Instant now) {
  Dispatcher dispatcher = lock(now);
  if (shared_.servers.find(server) == nullptr) return {};
  dispatcher.count_sole_server();
  return info_of(shared_, server.index, dispatcher);
}

std::vector<std::string> SharedBackend::drained_entries(Instant now) {
  const Dispatcher dispatcher = lock(now);
  std::vector<std::string> entries;
  for (uint32_t index = 0; index < shared_.resolved.size(); ++index) {
    const ResolvedConfig::Endpoint& endpoint = shared_.resolved[index];
    if (endpoint.drained && std::ranges::count(entries, endpoint.source.view()) == 0)
      entries.emplace_back(endpoint.source.view());
  }
  return entries;
}

std::optional<os::SocketAddress> SharedBackend::twin_of(ServerId server, Instant now) {
  const Dispatcher dispatcher = lock(now);
  const Server* found = shared_.servers.find(server);
  return found != nullptr ? shared_.resolved.twin_of(found->address) : std::nullopt;
}

std::vector<ServerInfo> SharedBackend::servers(Instant now) {
  Dispatcher dispatcher = lock(now);
  dispatcher.count_sole_server();
  std::vector<ServerInfo> all;
  for (const uint8_t index : shared_.servers.listed()) all.push_back(info_of(shared_, index, dispatcher));
  return all;
}

BackendStats SharedBackend::stats(Instant now) {
  Dispatcher dispatcher = lock(now);
  dispatcher.count_sole_server();
  BackendStats stats{.waiting = shared_.queue.size(),
                     .oldest_wait = shared_.queue.oldest_wait(shared_.records, dispatcher.now()),
                     .newest_first = dispatcher.is_newest_first()};
  if (const Settings& settings = shared_.resolved.settings(); settings.has_slots()) {
    const std::bitset<kMostServers> in_service = candidates_for(shared_.servers, {}, dispatcher.now());
    for (const uint8_t index : shared_.servers.listed()) {
      if (!in_service[index]) continue;
      const uint32_t slots = shared_.servers[index].slots;
      stats.slots += slots;
      stats.possible_slots += dispatcher.sizer().may_grow(index) ? settings.slots.max : slots;
    }
  }
  for (const Server& server : shared_.servers.all()) stats.in_use += server.in_use();
  add_traffic(stats, shared_, dispatcher.now());
  return stats;
}

}  // namespace proxyd::balance
