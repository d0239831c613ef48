#include "services/balance/shared_backend.h"

#include "services/balance/directory.h"
#include "services/balance/dispatcher.h"

namespace proxyd::balance {

void SharedBackend::format(const ipc::Segment& segment) { Directory::in(segment).format(); }

Result<std::unique_ptr<SharedBackend>> SharedBackend::open(ipc::LocalWorker& local_worker,
                                                           std::string_view name, Callback wake_self) {
  Result<ipc::Window> window = Directory::in(local_worker.segment()).open(local_worker, name);
  if (!window) return window.error();
  return std::unique_ptr<SharedBackend>(new SharedBackend(local_worker, std::move(*window), wake_self));
}

bool SharedBackend::exists(ipc::LocalWorker& local_worker, std::string_view name) {
  return Directory::in(local_worker.segment()).contains(local_worker, name);
}

Listing SharedBackend::list(ipc::LocalWorker& local_worker, size_t most_names) {
  return Directory::in(local_worker.segment()).list(local_worker, most_names);
}

void SharedBackend::sweep(ipc::LocalWorker& local_worker, const config::Config& config) {
  Directory::in(local_worker.segment()).sweep(local_worker, config);
}

SharedBackend::SharedBackend(ipc::LocalWorker& local_worker, ipc::Window window, Callback wake_self)
    : local_worker_(local_worker),
      window_(std::move(window)),
      shared_(window_.view<Layout>()),
      lane_(shared_.lane_of(local_worker.id())),
      wake_self_(wake_self) {
  local_worker.listen(wake_listener_);
}

SharedBackend::~SharedBackend() {
  if (destroyed_ != nullptr) *destroyed_ = true;
  lane_.owner = ipc::WorkerId::none;
}

Dispatcher SharedBackend::lock(Instant now) { return {shared_, local_worker_, wake_self_, now}; }

void SharedBackend::configure(uint64_t generation, const config::Backend& settings, Instant now) {
  Dispatcher dispatcher = lock(now);
  const Settings& current = shared_.plan.settings();
  if (current.configured && generation <= current.generation) return;
  const bool is_start = !current.configured;
  if (is_start) shared_.first_configured = now;
  dispatcher.change([&] {
    const bool was_awaiting = shared_.plan.awaits_primary();
    shared_.plan.configure(generation, settings);
    // The wait ends well before any request gives up on the name.
    if (!was_awaiting && shared_.plan.awaits_primary())
      shared_.name_wait = {now + settings.connect_timeout / 2, is_start};
    shared_.servers.follow(shared_.plan);
  });
}

void SharedBackend::set_addresses(const config::Address& name, std::span<const os::SocketAddress> addresses,
                                  Instant now) {
  const ShortText source(name.to_string());
  Dispatcher dispatcher = lock(now);
  // The usual answer is the last one again, perhaps in another order.
  if (shared_.plan.has_addresses(source.view(), addresses)) return;
  dispatcher.change([&] {
    shared_.plan.set_addresses(source.view(), addresses, [this](const auto& one, const auto& other) {
      return shared_.servers.outranks(one, other);
    });
    shared_.servers.follow(shared_.plan);
  });
}

NameNote SharedBackend::note_on(const config::Address& name, Instant now) {
  const Dispatcher dispatcher = lock(now);
  return shared_.notes.find(name.to_string());
}

void SharedBackend::set_note(const config::Address& name, const NameNote& note, Instant now) {
  const Dispatcher dispatcher = lock(now);
  shared_.notes.put(shared_.plan, name.to_string(), note);
}

std::optional<SlotClaim> SharedBackend::slot_to_reclaim(Instant now) { return lock(now).slot_to_reclaim(); }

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
  if (!found->is_ejected(dispatcher.now())) return found->forgive();
  if (began < found->ejected_at) return;
  dispatcher.change([&] {
    found->ejected_until = {};
    found->forgive();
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
  config::Eject eject = shared_.plan.settings().eject;
  if (is_decisive && eject.failures != kUnlimited) eject.failures = 1;
  const Duration time = shared_.servers.count_failure(*found, eject, dispatcher.now());
  if (time > Duration()) dispatcher.review();
  return time;
}

bool SharedBackend::report_check(ServerId server, bool passed, uint32_t needed, Instant now,
                                 std::string_view cause) {
  Dispatcher dispatcher = lock(now);
  Server* found = shared_.servers.find(server);
  if (found == nullptr || !shared_.plan.settings().checks_health) return false;
  passed ? found->recent_failures.note_passed_check()
         : found->recent_failures.note_failed_check(cause, dispatcher.now());
  found->contrary_checks = passed == found->healthy ? 0 : found->contrary_checks + 1;
  if (found->contrary_checks < needed) return false;
  found->contrary_checks = 0;
  if (passed) found->recent_failures.forgive();
  dispatcher.change([&] { found->healthy = passed; });
  return true;
}

bool SharedBackend::set_drained(std::string_view server, bool drained, Instant now) {
  bool found = false;
  lock(now).change([&] {
    const bool is_entry = shared_.plan.set_drained(server, drained);
    found = shared_.servers.set_drained(shared_.plan, server, drained) || is_entry;
  });
  return found;
}

}  // namespace proxyd::balance
