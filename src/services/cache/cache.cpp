#include "services/cache/cache.h"

#include <algorithm>
#include <cerrno>

#include "core/base/text.h"
#include "core/io/free_off_loop.h"
#include "services/cache/checksum.h"
#include "services/cache/store.h"
#include "services/telemetry/cache_usage.h"

namespace proxyd::cache {
namespace {

// The same for two configs that can share a store.
uint32_t identity_of(const config::Cache& settings, const os::Fd& folder) {
  if (!settings.is_used) return 0;
  struct stat status {};
  if (folder) ::fstat(folder.get(), &status);
  const std::array<uint64_t, 4> facts{settings.memory.bytes, settings.disk.bytes > 0 ? 1U : 0U, status.st_dev,
                                      status.st_ino};
  return checksum(0, bytes_of(facts)) | 1U;
}

Error store_is_gone() {
  return {"the cache is being replaced by a reload, or could not be set up: see the error log"};
}

}  // namespace

// The store may outlive this in work that the pool has not yet dropped.
Cache::~Cache() { hooks_.reset(); }

void Cache::configure(const config::Cache& settings, uint64_t generation, os::Fd folder) {
  is_used_ = settings.is_used;
  const ipc::Segment& segment = local_worker_.segment();
  const std::optional<uint32_t> epoch =
      Area::choose_epoch(segment, generation, identity_of(settings, folder));
  if (store_ && store_->epoch() == epoch) return store_->configure(settings);
  leave();
  if (!epoch) return;
  if (!settings.is_used) return telemetry::CacheUsage::in(segment).memory_limit.set(0);
  if (const Result<> opened = open(settings, *epoch, folder); !opened)
    telemetry::log(telemetry::Level::error, concat("the cache is off: ", opened.error().message));
  for (Purge& purge : std::exchange(missed_, {})) purge_when_possible(std::move(purge));
}

Result<> Cache::open(const config::Cache& settings, uint32_t epoch, const os::Fd& folder) {
  // The master's descriptor has the folder's lock, which must end with the master.
  os::SharedFd own_folder = folder ? os::share(open_in(folder.get(), ".", O_RDONLY | O_DIRECTORY)) : nullptr;
  if (own_folder && !*own_folder) return system_error("cannot open its folder", errno);
  Result<std::unique_ptr<Area>> area = Area::map(local_worker_, epoch, settings.memory);
  if (!area) return area.error();
  if (!(*area)->is_current()) return {};
  if (!hooks_) {
    hooks_ = std::make_shared<const StoreHooks>(
        StoreHooks{.on_idle =
                       [this] {
                         if (on_idle) on_idle();
                       },
                   .on_missed = [this](Purge purge) { purge_when_possible(std::move(purge)); },
                   .free_off_loop =
                       [this](std::shared_ptr<void> owned) { io::free_off_loop(disk_, std::move(owned)); }});
  }
  store_ = std::make_shared<Store>(loop_, disk_, local_worker_, std::move(*area), settings,
                                   std::move(own_folder), hooks_);
  return {};
}

void Cache::leave() {
  if (!store_) return;
  retired_.emplace_back(std::exchange(store_, nullptr))->retire();
  reap();
}

void Cache::reap() {
  constexpr Duration kInterval = std::chrono::milliseconds(100);
  std::erase_if(retired_, [](const auto& old) { return old.use_count() == 1 && old->is_idle(); });
  if (!retired_.empty()) loop_.arm(reap_, kInterval);
}

std::shared_ptr<Store> Cache::store() const { return store_ && store_->is_current() ? store_ : nullptr; }

void Cache::purge(Purge purge, std::function<void(const Result<>&)> done) {
  if (!is_used_) return done(Error{"no route has `cache`"});
  const std::shared_ptr<Store> current = store();
  if (!current) return done(store_is_gone());
  // A store that was opened meanwhile may have read the state file too early.
  current->purger().purge(std::move(purge),
                          [&used = *current, done = std::move(done)](const Result<>& result) {
                            done(used.is_current() ? result : store_is_gone());
                          });
}

void Cache::invalidate(const Url& url) {
  if (store()) return store_->purger().invalidate(url);
  purge_when_possible(Purge::of(url));
}

void Cache::purge_when_possible(Purge purge) {
  constexpr size_t kMostMissed = 256;
  if (store()) return store_->purger().purge(std::move(purge), nullptr);
  if (missed_.size() < kMostMissed) return missed_.push_back(std::move(purge));
  missed_.back() = {};  // which purges all
}

bool Cache::wind_down(bool is_quitting) {
  return (!store_ || store_->wind_down(is_quitting)) && std::ranges::all_of(retired_, &Store::is_idle);
}

}  // namespace proxyd::cache
