#include "core/ipc/job_figures.h"

#include "core/ipc/job_ledger.h"

namespace proxyd::ipc {
namespace {

constexpr size_t kLongestName = 64;
// Twice the queues of a config: removed ones keep their entries while they finish their deliveries.
constexpr size_t kEntries = 512;
constexpr size_t kMostRunners = 64;

// One runner's deliveries. It is free if there are none, or if that runner has gone.
struct alignas(uint64_t) Share {
  Owner owner = Owner::none;
  uint32_t count = 0;
};

}  // namespace

// Only the current runner names an entry and shows its store. Retired ones still count.
struct JobEntry {
  bool is_named(std::string_view queue) const {
    return name_size == queue.size() && queue.size() <= kLongestName &&
           std::equal(queue.begin(), queue.end(), name.begin());
  }

  uint64_t deliveries(const Roster& roster) const {
    uint64_t total = 0;
    for (const Share share : shares) total += roster.is_alive(share.owner) ? share.count : 0;
    return total;
  }

  void start_afresh(std::string_view queue) {
    name_size = 0;
    for (auto* figure : {&queued, &running, &dead, &bytes}) *figure = 0;
    for (auto& total : totals) total = 0;
    oldest = Duration();
    const std::string_view kept = queue.substr(0, kLongestName);
    std::copy(kept.begin(), kept.end(), name.begin());
    name_size = kept.size();
  }

  std::atomic<uint64_t>& total(JobLedger::Total which) { return totals[static_cast<size_t>(which)]; }

  std::atomic<size_t> name_size;
  std::array<std::atomic<char>, kLongestName> name;
  std::atomic<Owner> holder;
  std::atomic<bool> is_up;
  std::atomic<SyncDefect> sync_defect;
  std::atomic<uint64_t> queued;
  std::atomic<uint64_t> running;
  std::atomic<uint64_t> dead;
  std::atomic<uint64_t> bytes;
  std::atomic<Duration> oldest;
  std::array<std::atomic<uint64_t>, 4> totals;
  std::array<std::atomic<Share>, kMostRunners> shares;
};

namespace {

struct Table {
  static Table& in(const Segment& segment) { return segment.view<Table, kJobRegion>(); }

  std::span<JobEntry> used_entries() { return std::span(entries).first(std::min(used.load(), kEntries)); }

  JobEntry* find(std::string_view queue) {
    for (JobEntry& entry : used_entries()) {
      if (entry.is_named(queue)) return &entry;
    }
    return nullptr;
  }

  // A new entry comes first, since a runner that has just started holds none of those that it will want.
  JobEntry* find_free(const Roster& roster) {
    if (const size_t next = used; next < kEntries) {
      used = next + 1;
      return &entries[next];
    }
    for (JobEntry& entry : entries) {
      if (!roster.is_alive(entry.holder) && entry.deliveries(roster) == 0) return &entry;
    }
    return nullptr;
  }

  std::atomic<size_t> used;
  std::array<JobEntry, kEntries> entries;
};

}  // namespace

std::optional<JobFigures> read_job_figures(const Segment& segment, std::string_view queue) {
  JobEntry* entry = Table::in(segment).find(queue);
  if (entry == nullptr) return std::nullopt;
  const Roster& roster = Roster::in(segment);
  const bool is_up = entry->is_up && roster.is_alive(entry->holder);
  return JobFigures{.is_up = is_up,
                    .sync_defect = is_up ? entry->sync_defect.load() : SyncDefect::none,
                    .queued = entry->queued,
                    .running = entry->running,
                    .dead = entry->dead,
                    .bytes = entry->bytes,
                    .oldest = std::clamp(entry->oldest.load(), Duration::zero(), kForever),
                    .consumers = entry->deliveries(roster),
                    .accepted_total = entry->total(JobLedger::Total::accepted),
                    .done_total = entry->total(JobLedger::Total::done),
                    .retried_total = entry->total(JobLedger::Total::retried),
                    .dead_total = entry->total(JobLedger::Total::dead)};
}

JobLedger::JobLedger(Member& member, std::string_view queue)
    : member_(member), entry_(Table::in(member.segment()).find(queue)) {
  if (entry_ == nullptr) {
    entry_ = Table::in(member.segment()).find_free(member.roster());
    if (entry_ == nullptr) {
      unshown_ = std::make_unique<JobEntry>();
      entry_ = unshown_.get();
    }
    entry_->start_afresh(queue);
  }
  entry_->is_up = false;
  entry_->holder = member.owner();
}

JobLedger::~JobLedger() {
  show_deliveries(0);
  Owner self = member_.owner();
  entry_->holder.compare_exchange_strong(self, Owner::none);
}

void JobLedger::show_store(const JobFigures& figures) {
  entry_->queued = figures.queued;
  entry_->running = figures.running;
  entry_->dead = figures.dead;
  entry_->bytes = figures.bytes;
  entry_->oldest = figures.oldest;
  entry_->sync_defect = figures.sync_defect;
  entry_->is_up = true;
}

void JobLedger::show_down() { entry_->is_up = false; }

void JobLedger::count(Total total) { ++entry_->total(total); }

uint64_t JobLedger::deliveries() const {
  return std::max<uint64_t>(entry_->deliveries(member_.roster()), own_deliveries_);
}

void JobLedger::show_deliveries(uint32_t count) {
  const Share wanted = count > 0 ? Share{member_.owner(), count} : Share{};
  for (std::atomic<Share>& share : entry_->shares) {
    if (share.load().owner == member_.owner()) return share.store(wanted);
  }
  for (std::atomic<Share>& share : entry_->shares) {
    Share seen = share;
    if (!member_.roster().is_alive(seen.owner) && share.compare_exchange_strong(seen, wanted)) return;
  }
}

}  // namespace proxyd::ipc
