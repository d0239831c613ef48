#include "services/cache/store.h"

#include "core/base/arithmetic.h"
#include "services/cache/waiter.h"
#include "services/telemetry/cache_usage.h"

namespace proxyd::cache {
namespace {

constexpr Duration kLongestStart = std::chrono::seconds(2);
constexpr Duration kLongestCatchUp = std::chrono::seconds(5);
constexpr Duration kLongestWaitForPurges = std::chrono::milliseconds(250);
// Busy workers may make chores for ever.
constexpr Duration kLongestWindDown = std::chrono::milliseconds(200);
// With its variants, this bounds what a lookup walks through.
constexpr size_t kMostRecordsOfKey = 128;
constexpr uint64_t kLargestBodyBesideDisk = kMiB;

}  // namespace

Store::Store(io::Loop& loop, io::ThreadPool& pool, ipc::LocalWorker& local_worker, std::unique_ptr<Area> area,
             const config::Cache& settings, os::SharedFd folder, std::weak_ptr<const StoreHooks> hooks)
    : loop_(loop),
      segment_(local_worker.segment()),
      hooks_(std::move(hooks)),
      area_(std::move(area)),
      table_(area_->memory(), settings.disk.bytes > 0 && folder, local_worker, *this),
      disk_(loop, pool, *area_, table_, std::move(folder)),
      pins_(loop, local_worker, table_, disk_),
      loader_(loop, local_worker.worker_table(), table_, disk_, settings.disk.bytes > 0),
      memory_(settings.memory),
      opened_at_(loop.now()) {
  purger_.on_idle = Callback::to<&Store::report_idle>(this);
  purger_.on_missed = [this](Purge purge) {
    if (const auto live = hooks_.lock()) live->on_missed(std::move(purge));
  };
  area_->format_once(Callback::to<&Store::format>(this));
  configure(settings);
  loader_.start();
}

Store::~Store() {
  if (const auto hooks = hooks_.lock()) hooks->free_off_loop(std::move(area_));
}

void Store::format() {
  table_.format();
  Journal::unlogged(table_.header().empty_at) = loop_.now();
  if (!disk_.folder()) Loader::seed_without_folder(table_);
}

void Store::configure(const config::Cache& settings) {
  max_object_ = settings.max_object;
  pins_.largest_body_in_memory = std::min(kLargestBodyBesideDisk, memory_.bytes / 16);
  const Table::Transaction transaction(table_);
  table_.edit(table_.header().wanted_disk_limit) =
      subtract_or_zero(settings.disk.bytes / kPageSize, units_for(StateFile::size(), kPageSize));
  janitor_.approach_disk_limit();
}

bool Store::wind_down(bool is_quitting) {
  if (!winding_down_since_) winding_down_since_ = loop_.now();
  if (!is_quitting && loop_.now() > *winding_down_since_ + kLongestWindDown) janitor_.stop();
  return is_idle();
}

void Store::report_idle() {
  if (const auto hooks = hooks_.lock()) hooks->on_idle();
}

bool Store::is_starting() const {
  return phase() != Phase::ready && loop_.now() < opened_at_ + kLongestStart;
}

bool Store::awaits_purges() const {
  return is_in_fleet_ && loop_.now() < opened_at_ + kLongestCatchUp && !empty_at() &&
         !Journal::atomic(table_.header().is_caught_up);
}

bool Store::expects_purges_soon() const { return loop_.now() < opened_at_ + kLongestWaitForPurges; }

void Store::stop_awaiting_purges() { Journal::atomic(table_.header().is_caught_up) = true; }

uint64_t Store::largest_body() const {
  const uint64_t in_memory = std::min(largest_body_in_memory(), table_.memory.limit() * kBlockSize / 2);
  const uint64_t on_disk = table_.header().has_disk ? table_.disk.limit() * kPageSize / 2 : 0;
  return std::min(max_object_.bytes, std::max(in_memory, on_disk));
}

uint64_t Store::largest_body_in_memory() const {
  return table_.header().has_disk ? pins_.largest_body_in_memory : kLargestChain;
}

void Store::on_table_changed() {
  janitor_.look_for_chores();
  if (!is_current()) return;
  const Header& header = table_.header();
  const uint64_t state_pages = header.has_disk ? units_for(StateFile::size(), kPageSize) : 0;
  telemetry::CacheUsage& usage = telemetry::CacheUsage::in(segment_);
  usage.entries.set(header.listed);
  usage.memory_bytes.set(table_.memory.used() * kBlockSize +
                         header.listed * Layout::index_bytes_per_record());
  usage.memory_limit.set(memory_.bytes);
  usage.disk_bytes.set((table_.disk.used() + state_pages) * kPageSize);
  usage.disk_limit.set(header.has_disk ? (header.wanted_disk_limit + state_pages) * kPageSize : 0);
  usage.evictions.add(std::exchange(Journal::unlogged(header.evictions), 0));
}

Store::Lookup Store::find(const Key& key, const Query& query, Reader& reader) {
  reader.close();
  Lookup opened{Lookup::Kind::opened};
  std::shared_ptr<Pin> pin;
  RecordIndex index = 0;
  Record snapshot;
  // The copy is made without the lock. If its blocks are reused meanwhile, the response is pinned instead.
  for (size_t largest_copy = query.largest_copy;; largest_copy = 0) {
    {
      const Table::Transaction transaction(table_);
      const Directory::Match match = table_.directory.find(key);
      if (match.index == 0) return {Lookup::Kind::absent};
      if (match.has_other_selector && !query.takes_any_variant)
        return {Lookup::Kind::varies, table_[match.index].key.selector};
      index = query.prefers_complete && match.complete != 0 ? match.complete : match.index;
      opened.has_later = index != match.index;
      if (query.counts_as_use) {
        table_.memory.note_use(index);
        table_.disk.note_use(index);
      }
      snapshot = table_[index];
      if (!snapshot.is_whole_in_memory || size_t{snapshot.head.size} + snapshot.body.size > largest_copy) {
        pin = pins_.pin(index, shared_from_this());
        break;
      }
    }
    if (reader.open_copy(table_, index, snapshot)) return opened;
  }
  if (!pin) return {Lookup::Kind::unavailable};
  reader.open(std::move(pin));
  return opened;
}

// A claim from before a purge may bring what was purged, so it takes no more waiters.
RecordIndex Store::claim_to_join(const Key& key, Company company) {
  for (const RecordIndex index : table_.directory.all_of_key(key.hash)) {
    const Record& other = table_[index];
    const bool is_unanswered =
        other.state == State::pending || (other.state == State::filling && other.is_solitary);
    if (is_unanswered && other.is_joinable && (company == Company::solitary || !other.is_solitary) &&
        (other.key.selector == 0 || other.key.has_variant_of(key)) &&
        other.purges_checked == table_.header().latest_purge &&
        age_of_claim(other, loop_.now()) < kLongestJoinable)
      return index;
  }
  return 0;
}

Store::Turn Store::claim(const Key& key, const Version& seen, Company company) {
  const Table::Transaction transaction(table_);
  const Directory::Match match = table_.directory.find(key);
  if (match.index != 0 && (match.has_other_selector || Version::of(match.index, table_[match.index]) != seen))
    return {Turn::Kind::changed};
  if (const RecordIndex other = claim_to_join(key, company); other != 0) {
    const bool may_wait = company == Company::shared || company == Company::passive;
    std::shared_ptr<Pin> pin = may_wait ? pins_.pin(other, shared_from_this()) : nullptr;
    return {pin ? Turn::Kind::wait : Turn::Kind::alone, std::move(pin)};
  }
  if (company == Company::passive || !is_current() || table_.pins.is_full() ||
      table_.directory.all_of_key(key.hash).size() >= kMostRecordsOfKey)
    return {Turn::Kind::alone};
  const Header& header = table_.header();
  const RecordIndex index = table_.add(key, ++Journal::unlogged(header.last_id), State::pending);
  if (index == 0) return {Turn::Kind::alone};
  Record& record = table_.edit(table_[index]);
  record.owner = table_.worker();
  record.purges_checked = header.latest_purge;
  record.claimed_at_ms = claim_clock(loop_.now());
  record.is_joinable = true;
  record.is_solitary = company == Company::solitary;
  return {Turn::Kind::claimed, pins_.pin(index, shared_from_this())};
}

std::shared_ptr<Pin> Store::pin(const Version& version) {
  const Table::Transaction transaction(table_);
  const Record& record = table_[version.index];
  return record.is_listed && record.id == version.id ? pins_.pin(version.index, shared_from_this()) : nullptr;
}

void Store::remove(const Version& version) {
  const Table::Transaction transaction(table_);
  if (table_.is_current(version)) table_.remove(version.index);
}

}  // namespace proxyd::cache
