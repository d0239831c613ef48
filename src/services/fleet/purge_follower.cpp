#include "services/fleet/purge_follower.h"

#include <unistd.h>

#include <climits>

#include "core/base/text.h"
#include "services/cache/store.h"

namespace proxyd::fleet {
namespace {

constexpr Duration kStorePollInterval = std::chrono::milliseconds(2);
constexpr Duration kCursorRenewal = std::chrono::hours(1);
// A purge that the disk keeps refusing holds in memory, and must not keep later ones waiting for ever.
constexpr uint32_t kMostAttempts = 3;

}  // namespace

// The store's seed is random, and is kept with its files. The host's name tells apart machines that were
// cloned with those files.
uint64_t id_of(const cache::Cache& cache) {
  const std::shared_ptr<cache::Store> store = cache.store();
  if (!store || !store->is_seeded()) return 0;
  std::array<char, HOST_NAME_MAX + 1> host{};
  ::gethostname(host.data(), host.size() - 1);
  return store->hash(concat("fleet ", std::string_view(host.data()))) | 1U;
}

void stop_awaiting_purges(const cache::Cache& cache) {
  if (const std::shared_ptr<cache::Store> store = cache.store()) store->stop_awaiting_purges();
}

void PurgeFollower::catch_up() {
  is_due_again_ = page_ != nullptr;
  const std::shared_ptr<cache::Store> store = cache_.store();
  if (page_) return;
  if (!store) return on_read_({});
  const uint64_t id = id_of(cache_);
  if (id == 0) return loop_.arm(store_poll_, kStorePollInterval);
  if (id != reader_.cache_id) reader_ = {id, store->empty_at()};
  page_ = std::make_shared<PurgeLog::Page>();
  const auto read = [reader = reader_, page = page_](redis::Connection& connection) -> Result<> {
    Result<PurgeLog::Page> found = PurgeLog(connection).read(reader);
    if (!found) return found.error();
    *page = std::move(*found);
    return {};
  };
  task_ = session_.attempt(read, [this](const Result<>& outcome) {
    on_read_(outcome);
    if (outcome) return carry_out();
    stop_awaiting_purges(cache_);
    finish();
  });
}

void PurgeFollower::carry_out() {
  if (id_of(cache_) != reader_.cache_id) return finish();
  progress_ = std::make_shared<Progress>(Progress{.unfinished = page_->purges.size()});
  if (page_->purges.empty()) return on_carried_out();
  for (cache::Purge& purge : page_->purges) {
    cache_.purge(std::move(purge), [this, weak = std::weak_ptr(progress_)](const Result<>& result) {
      const std::shared_ptr<Progress> progress = weak.lock();
      if (!progress) return;
      if (!result) progress->has_failed = true;
      if (--progress->unfinished == 0) loop_.defer(carried_out_);
    });
  }
}

void PurgeFollower::on_carried_out() {
  if (progress_->has_failed && ++failures_ < kMostAttempts) return finish();
  failures_ = 0;
  if (!page_->has_more && id_of(cache_) == reader_.cache_id) stop_awaiting_purges(cache_);
  is_due_again_ = is_due_again_ || page_->has_more;
  const bool has_moved = std::exchange(reader_.cursor, page_->cursor) != page_->cursor;
  if (reader_.cursor.empty() || (!has_moved && loop_.now() < cursor_saved_at_ + kCursorRenewal))
    return finish();
  cursor_saved_at_ = loop_.now();
  task_ = session_.run(
      [reader = reader_](redis::Connection& connection) {
        return PurgeLog(connection).save_cursor(reader.cache_id, reader.cursor);
      },
      [this] { finish(); });
}

void PurgeFollower::finish() {
  page_.reset();
  if (is_due_again_) catch_up();
}

}  // namespace proxyd::fleet
