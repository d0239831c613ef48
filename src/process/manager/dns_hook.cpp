#include "process/manager/dns_hook.h"

#include <unordered_set>

#include "core/base/text.h"
#include "services/telemetry/log.h"

namespace proxyd::manager {
namespace {

constexpr size_t kHooksAtOnce = 16;

}  // namespace

DnsHook::Lease DnsHook::add(std::string program, TxtRecord record, const Listener& listener, Added added) {
  Lease lease(new Added(std::move(added)), [this](const Added* released) {
    delete released;
    loop_.defer(advance_soon_);
  });
  changes_.push_back({std::move(program), std::move(record), Change::Phase::to_add, listener, lease});
  loop_.defer(advance_soon_);
  return lease;
}

void DnsHook::remove(std::string program, TxtRecord record, const Listener& listener) {
  changes_.push_back({std::move(program), std::move(record), Change::Phase::to_remove, listener});
  loop_.defer(advance_soon_);
}

// A hook that was killed or has failed may still have added its record, so that is removed too.
void DnsHook::advance() {
  using Phase = Change::Phase;
  size_t running = 0;
  for (Change& change : changes_) {
    if (change.phase <= Phase::added && change.lease.expired()) {
      change.phase = change.phase == Phase::to_add ? Phase::over : Phase::to_remove;
      change.process.reset();
    }
    if (change.process) ++running;
  }
  changes_.remove_if([](const Change& change) { return change.phase == Phase::over; });
  std::unordered_set<std::string_view> taken;
  for (Change& change : changes_) {
    const bool is_first = taken.insert(change.record.name).second;
    const bool waits = change.phase == Phase::to_add || change.phase == Phase::to_remove;
    if (!is_first || !waits || running >= kHooksAtOnce) continue;
    ++running;
    run(change);
  }
}

void DnsHook::run(Change& change) {
  const bool adds = change.phase == Change::Phase::to_add;
  change.phase = adds ? Change::Phase::adding : Change::Phase::removing;
  change.process =
      std::make_unique<HookProcess>(loop_,
                                    std::vector<std::string>{change.program, adds ? "add" : "remove",
                                                             change.record.name, change.record.value},
                                    std::bind_front(&DnsHook::on_exited, this, std::ref(change)));
}

void DnsHook::on_exited(Change& change, const Result<>& outcome) {
  const bool has_added = change.phase == Change::Phase::adding;
  change.phase = has_added ? Change::Phase::added : Change::Phase::over;
  change.process.reset();
  loop_.defer(advance_soon_);
  const Result<> described = outcome ? outcome
                                     : Error{concat("`dns_hook ", has_added ? "add " : "remove ",
                                                    change.record.name, "` ", outcome.error().message)};
  if (!has_added && !described) telemetry::log(telemetry::Level::warn, described.error().message);
  if (const Listener listener = change.listener.lock(); listener && outcome && !has_added)
    (*listener)(change.record);
  if (const Lease lease = change.lease.lock()) (*lease)(described);
}

}  // namespace proxyd::manager
