#include "services/cache/pin.h"

#include <cerrno>

namespace proxyd::cache {
namespace {

// Nobody signals that a worker has died, and a signal cannot reach a worker that runs as another user.
constexpr Duration kPollInterval = std::chrono::milliseconds(50);

}  // namespace

struct Pin::LoadJob {
  void run() { error = file.load(verified, largest_body, loaded); }

  EntryFile file;
  uint32_t verified;
  uint64_t largest_body;
  EntryFile::Loaded loaded;
  int error = ENOMEM;
};

Pin::Pin(PinSet& set, std::shared_ptr<void> store, RecordIndex index)
    : set_(set), store_(std::move(store)), index_(index) {
  table().pins.add(index, table().worker());
  set_.pins_[index] = this;
}

Pin::~Pin() {
  set_.pins_.erase(index_);
  const Table::Transaction transaction(table());
  table().unpin(index_);
}

void Pin::sync() {
  if (Journal::atomic(table()[index_].changes) == record_.changes) return;
  const Table::Transaction transaction(table());
  sync_locked();
}

bool Pin::has_news() const { return Journal::atomic(table()[index_].changes) != awaited_changes_; }

Slice Pin::copy(const Blocks& chain, BlockPool::Cursor& cursor, uint64_t offset, size_t size) const {
  Slice bytes = Slice::with_room(size);
  table().blocks.read(chain, cursor, offset, bytes.spare().first(size));
  bytes.grow(size);
  return table().has_kept_blocks(index_, record_) ? bytes : Slice();
}

Progress Pin::load_head() {
  while (!is_lost_) {
    sync();
    if (is_loading_) return Progress::wait;
    const bool needs_file = record_.state == State::complete && !record_.is_whole_in_memory;
    if (needs_file && !has_checked_file_) return start_load();
    if (!head_.empty() && head_version_ == record_.head_version) return Progress::ready;
    if (record_.head.size == 0) return needs_file ? start_load() : Progress::lost;
    BlockPool::Cursor cursor;
    head_ = copy(record_.head, cursor, 0, record_.head.size);
    head_version_ = record_.head_version;
    if (!head_.empty()) return Progress::ready;
    const Table::Transaction transaction(table());
    sync_locked();
  }
  return Progress::lost;
}

// The check goes on if its requests leave, or clients could have one large file read again and again.
Progress Pin::start_load() {
  if (!record_.has_readable_file()) return Progress::lost;
  io::Task load = disk().run(std::make_shared<LoadJob>(LoadJob{disk().file_of(record_), record_.verified,
                                                               set_.largest_body_in_memory}),
                             [self = shared_from_this()](const LoadJob& job) { self->on_loaded(job); });
  if (!load) return Progress::lost;
  load.detach();
  is_loading_ = true;
  return Progress::wait;
}

void Pin::on_loaded(const LoadJob& job) {
  is_loading_ = false;
  if (job.error != 0) {
    give_up_file(job.error);
    is_lost_ = true;
    return call_followers();
  }
  has_checked_file_ = true;
  {
    const Table::Transaction transaction(table());
    promote(job);
    sync_locked();
  }
  if (record_.head.size == 0) {
    head_ = Slice::copy_of(job.loaded.trailer.head);
    head_version_ = record_.head_version;
  }
  call_followers();
}

void Pin::promote(const LoadJob& job) {
  Table& shared = table();
  const Record& record = shared[index_];
  const auto& [head, purges_checked] = job.loaded.trailer;
  const std::optional<std::string>& body = job.loaded.body;
  const bool has_room = body && record.is_listed && !record.is_whole_in_memory &&
                        shared.make_room(shared.memory, units_for(head.size(), kBlockSize) +
                                                            units_for(body->size(), kBlockSize));
  shared.edit(record.file) = job.loaded.extent;
  shared.edit(record.verified) = job.loaded.fingerprint;
  // A head in memory is later than the file's.
  if (record.head.size == 0)
    shared.edit(record.purges_checked) = std::max(record.purges_checked, purges_checked);
  if (!has_room || !record.is_listed) return;
  if (record.head.size == 0) {
    shared.blocks.append(record.head, head);
    shared.memory.admit(index_);
  }
  shared.blocks.append(record.body, *body);
  shared.charge_for_blocks(index_);
  shared.edit(record.is_whole_in_memory) = true;
  shared.notify(index_);
}

void Pin::give_up_file(int error) {
  bool was_stored = false;
  {
    const Table::Transaction transaction(table());
    const Record& record = table()[index_];
    was_stored = record.is_listed && record.has_readable_file();
    if (was_stored && !is_passing(error)) table().remove(index_);
    sync_locked();
  }
  if (was_stored) disk().warn("cannot read a stored response", error);
}

// A callback may remove any other follower.
void Pin::call_followers() {
  List<Follower> due;
  due.take_all(waiting_);
  while (Follower* follower = due.pop_front()) follower->on_change_();
}

void Pin::publish_interest() {
  const bool is_unwanted = bystanders_ > 0 && bystanders_ == followers_;
  if (std::exchange(is_unwanted_, is_unwanted) == is_unwanted) return;
  const Table::Transaction transaction(table());
  table().pins.set_unwanted(index_, table().worker(), is_unwanted);
}

void Follower::follow(std::shared_ptr<Pin> pin) {
  unlink();
  if (pin) {
    ++pin->followers_;
    pin->publish_interest();
  }
  if (pin_) {
    --pin_->followers_;
    if (std::exchange(is_bystander_, false)) --pin_->bystanders_;
    pin_->publish_interest();
  }
  pin_ = std::move(pin);
}

void Follower::lose_interest() {
  if (!pin_ || std::exchange(is_bystander_, true)) return;
  ++pin_->bystanders_;
  pin_->publish_interest();
}

void Follower::await() {
  if (linked()) return;
  if (pin_->waiting_.empty()) pin_->set_.watch(*pin_);
  pin_->waiting_.push_back(*this);
}

PinSet::PinSet(io::Loop& loop, ipc::LocalWorker& local_worker, Table& table, Disk& disk)
    : loop_(loop), table_(table), disk_(disk) {
  local_worker.listen(wake_);
}

std::shared_ptr<Pin> PinSet::pin(RecordIndex index, std::shared_ptr<void> store) {
  const auto known = pins_.find(index);
  if (known == pins_.end() && table_.pins.is_full()) return nullptr;
  std::shared_ptr<Pin> pin = known != pins_.end() ? known->second->shared_from_this()
                                                  : std::make_shared<Pin>(*this, std::move(store), index);
  pin->sync_locked();
  return pin;
}

void PinSet::watch(Pin& pin) {
  pin.awaited_changes_ = pin.record_.changes;
  awaited_.push_back(pin.weak_from_this());
  if (pin.has_news()) check_soon();
  if (!poll_.armed()) loop_.arm(poll_, kPollInterval);
}

void PinSet::check() {
  // A follower may drop the last pin, and with it the store and this object.
  std::shared_ptr<void> store;
  std::vector<std::shared_ptr<Pin>> changed;
  std::erase_if(awaited_, [&](const std::weak_ptr<Pin>& entry) {
    std::shared_ptr<Pin> pin = entry.lock();
    if (!pin || pin->waiting_.empty()) return true;
    if (!pin->has_news()) return false;
    store = pin->store_;
    changed.push_back(std::move(pin));
    return true;
  });
  for (std::shared_ptr<Pin>& pin : changed) std::exchange(pin, nullptr)->call_followers();
}

void PinSet::poll() {
  if (awaited_.empty()) return;
  loop_.arm(poll_, kPollInterval);
  // Taking the lock ends the claims of dead workers.
  { const Table::Transaction transaction(table_); }
  check_soon();
}

}  // namespace proxyd::cache
