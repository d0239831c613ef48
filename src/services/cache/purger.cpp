#include "services/cache/purger.h"

namespace proxyd::cache {
namespace {

constexpr Duration kSeedPollInterval = std::chrono::milliseconds(2);
constexpr size_t kMostEarlyOrders = 1024;
constexpr RecordIndex kRecordsPerSweep = 2048;
constexpr uint64_t kPurgesPerRewrite = kPurgesKept / 4;

}  // namespace

struct Purger::WriteJob {
  void run() { written = file.record(record, durability); }

  StateFile file;
  PurgeRecord record;
  StateFile::Durability durability;
  Result<> written = Error{"out of memory"};
};

void Purger::purge(Purge purge, Done done) { submit({std::move(purge), std::move(done)}); }

void Purger::invalidate(const Url& url) {
  if (Journal::atomic(table_.header().phase) == Phase::ready) return remove_url(url);
  submit({Purge::of(url), nullptr});
}

void Purger::submit(Order order) {
  if (Journal::atomic(table_.header().phase) != Phase::unseeded) return run(order);
  if (!seed_poll_.armed()) loop_.arm(seed_poll_, kSeedPollInterval);
  if (early_.size() < kMostEarlyOrders) return early_.push_back(std::move(order));
  // The last order is widened to cover one that has no room.
  early_.back().purge = {};
  if (order.done) order.done(Error{"the cache is still being opened"});
}

void Purger::run_early_orders() {
  const bool is_seeded = Journal::atomic(table_.header().phase) != Phase::unseeded;
  if (!is_seeded && disk_.is_current()) return loop_.arm(seed_poll_, kSeedPollInterval);
  for (const Order& order : std::exchange(early_, {})) {
    if (is_seeded) {
      run(order);
    } else if (order.done) {
      order.done(Error{"the cache was replaced while it was being opened"});
    } else {
      on_missed(order.purge);
    }
  }
  if (!is_busy()) on_idle();
}

void Purger::run(const Order& order) {
  const Header& header = table_.header();
  const Purge& purge = order.purge;
  PurgeRecord record = PurgeRecord::of(purge, header.seed);
  {
    const Table::Transaction transaction(table_);
    record.number = header.latest_purge + 1;
    Journal::unlogged(header.purges[record.number % kPurgesKept]) = record;
    Journal::atomic(header.latest_purge) = record.number;
    if (purge.kind == Purge::Kind::all) sweep_up_to_id_ = header.last_id;
  }
  if (purge.kind == Purge::Kind::url && !purge.host.empty()) remove_url(purge.url());
  if (purge.kind == Purge::Kind::all) {
    swept_ = 0;
    sweep();
  }
  if (header.has_disk && disk_.is_current()) return write(record, order.done);
  if (order.done) order.done({});
}

// A key with a cookie in it gives one URL any number of responses, so the lock is let go now and then.
void Purger::remove_url(const Url& url) {
  for (const uint64_t hash : url.stored_hashes(table_.header().seed)) {
    while (!remove_some(hash)) {
    }
  }
}

// Returns true if no record of the URL is left.
bool Purger::remove_some(uint64_t url) {
  const Table::Transaction transaction(table_);
  RecordIndex index = table_.directory.find_url(url, 0);
  for (RecordIndex count = 0; index != 0 && count < kRecordsPerSweep; ++count) {
    const RecordIndex next = table_[index].url_links.next;
    table_.remove(index);
    table_.commit();
    index = next != 0 ? table_.directory.find_url(url, next) : 0;
  }
  return index == 0;
}

// The log already hides these responses. Removing them frees their space.
void Purger::sweep() {
  const Table::Transaction transaction(table_);
  const RecordIndex last = table_.header().records.ever_used;
  for (const RecordIndex stop = std::min(last, swept_ + kRecordsPerSweep); swept_ < stop;) {
    if (table_[++swept_].id <= sweep_up_to_id_) table_.remove(swept_);
    table_.commit();
  }
  if (swept_ < last) loop_.defer(next_sweep_);
}

void Purger::write(const PurgeRecord& record, const Done& done) {
  const auto durability = done ? StateFile::Durability::now : StateFile::Durability::eventual;
  const auto position = writes_.emplace(writes_.end());
  const auto on_written = [this, position, done](const WriteJob& job) {
    writes_.erase(position);
    if (job.written && done) {
      const Table::Transaction transaction(table_);
      const uint64_t& durable = table_.header().latest_durable_purge;
      Journal::atomic(durable) = std::max(durable, job.record.number);
    }
    if (!is_busy()) on_idle();
    if (done) done(job.written);
  };
  *position =
      disk_.run(std::make_shared<WriteJob>(WriteJob{disk_.state_file(), record, durability}), on_written);
  if (*position) return;
  writes_.erase(position);
  if (done) done(Error{"the purge holds, but the disk is too busy to record it for a restart: purge again"});
}

// The log is read without the lock. What was overwritten meanwhile is caught by the second look at its end.
bool Purger::is_purged(const Version& version, uint64_t checked, const Url& url, std::string_view tags) {
  const Header& header = table_.header();
  const uint64_t latest = Journal::atomic(header.latest_purge);
  const PurgeMatcher matcher(url, tags, header.seed);
  bool is_named = latest - checked >= kPurgesKept;
  for (uint64_t number = checked + 1; number <= latest && !is_named; ++number) {
    const PurgeRecord purge = header.purges[number % kPurgesKept];
    is_named = purge.number == number && matcher.matches(purge);
  }
  const Table::Transaction transaction(table_);
  is_named = is_named || header.latest_purge - checked >= kPurgesKept;
  if (!table_.is_current(version)) return is_named;
  if (is_named) {
    table_.remove(version.index);
    return true;
  }
  const Record& record = table_[version.index];
  table_.edit(record.purges_checked) = latest;
  // The file's own number must not fall out of the log, or a restart would lose the response.
  if (latest / kPurgesPerRewrite != checked / kPurgesPerRewrite && record.head.size > 0 &&
      record.in(TierId::disk).is_stored())
    table_.set_dirty(version.index, true);
  return false;
}

}  // namespace proxyd::cache
