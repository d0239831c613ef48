#include "services/cache/fill.h"

#include "services/cache/store.h"

namespace proxyd::cache {
namespace {

constexpr size_t kMostVariants = 64;

}  // namespace

Fill::Fill(Store& store, std::shared_ptr<Pin> claim, Callback on_progress, ClientKey client)
    : store_(store),
      table_(claim->table()),
      pin_(std::move(claim)),
      index_(pin_->index()),
      on_progress_(on_progress),
      reader_(on_progress, client),
      purges_checked_(pin_->record().purges_checked) {
  reader_.open(pin_);
}

Fill::Refusal Fill::begin(uint32_t selector, uint64_t variant, std::string head,
                          std::optional<uint64_t> length) {
  head_ = std::move(head);
  if (const Refusal why = publish(selector, variant, length); why != Refusal::none) refuse(why);
  return refusal_;
}

Fill::Refusal Fill::publish(uint32_t selector, uint64_t variant, std::optional<uint64_t> length) {
  if (length > store_.largest_body()) return Refusal::too_large;
  const bool goes_to_disk = length > store_.largest_body_in_memory();
  const Table::Transaction transaction(table_);
  if (!shared().is_listed || !store_.is_current()) return Refusal::superseded;
  table_.edit(shared().key.selector) = selector;
  table_.edit(shared().key.variant) = variant;
  if (!table_.supersede(index_)) return Refusal::superseded;
  limit_variants();
  const uint64_t blocks =
      units_for(head_.size(), kBlockSize) + (goes_to_disk ? 0 : units_for(length.value_or(0), kBlockSize));
  if (!table_.reserve(table_.memory, index_, blocks) || !table_.append(index_, shared().head, head_) ||
      (goes_to_disk && !reserve_file(*length)))
    return Refusal::no_room;
  table_.edit(shared().state) = State::filling;
  // Any other body may fail again as the key's last one did, and its followers would be left stranded.
  if (length && !goes_to_disk) table_.edit(shared().is_solitary) = false;
  table_.notify(index_);
  pin_->sync_locked();
  if (goes_to_disk) start_file();
  return Refusal::none;
}

// Also sends the waiters of other claims to this response.
void Fill::limit_variants() {
  size_t variants = 0;
  RecordIndex least_used = 0;
  const auto rank = [this](RecordIndex index) {
    const Record& record = table_[index];
    return std::pair(record.in(TierId::memory).uses + record.in(TierId::disk).uses, record.id);
  };
  for (const RecordIndex index : table_.directory.all_of_key(shared().key.hash)) {
    const Record& other = table_[index];
    const bool is_same_variant = other.key.has_variant_of(shared().key);
    if (other.state == State::pending && index != index_ && (is_same_variant || other.key.selector == 0)) {
      table_.edit(other.is_joinable) = false;
      table_.notify(index);
      table_.commit();
    }
    if (other.state != State::complete || is_same_variant) continue;
    ++variants;
    if (least_used == 0 || rank(index) < rank(least_used)) least_used = index;
  }
  if (variants >= kMostVariants) table_.remove(least_used);
}

// Followers have had part of the body, and another request might not get the same bytes. So a response that
// cannot be kept after all is still finished for them, if there is room for that.
void Fill::append(Slice bytes) {
  if (is_over_ || bytes.empty()) return;
  size_ += bytes.size();
  if (size_ > store_.largest_body() && !keep_for_followers(Refusal::too_large)) return;
  {
    const Table::Transaction transaction(table_);
    const bool belongs_in_memory = !writer_ && (size_ <= store_.largest_body_in_memory() || has_disk_failed_);
    if (belongs_in_memory && append_to_memory(bytes.view())) return;
    if (!has_disk_failed_ && reserve_file(size_)) {
      if (!writer_) start_file();
      return writer_->add(std::move(bytes));
    }
  }
  if (!has_disk_failed_ && fall_back_on_memory()) {
    const Table::Transaction transaction(table_);
    if (append_to_memory(bytes.view())) return;
  }
  refuse(Refusal::no_room);
}

// Returns false if there are none, and the fill has ended.
bool Fill::keep_for_followers(Refusal why) {
  if (refusal_ == Refusal::none) refusal_ = why;
  if (has_followers()) {
    withdraw();
  } else {
    refuse(why);
  }
  return !is_over_;
}

// Memory holds only the start of a body, so this works only while the file has no more than that.
bool Fill::fall_back_on_memory() {
  has_disk_failed_ = true;
  if ((writer_ && writer_->extent().size > pin_->record().body.size) || !keep_for_followers(Refusal::no_room))
    return false;
  if (!writer_) return true;
  Chain unwritten = writer_->take_backlog();
  unwritten.drop_front(stored_size_ - writer_->extent().size);
  writer_.reset();
  const Table::Transaction transaction(table_);
  table_.edit(shared().file) = {};
  while (!unwritten.empty()) {
    if (!append_to_memory(unwritten.take_front(kBulkSize).view())) return false;
  }
  return true;
}

bool Fill::append_to_memory(std::string_view bytes) {
  if (stored_size_ + bytes.size() > kLargestChain || !table_.append(index_, shared().body, bytes))
    return false;
  stored_size_ += bytes.size();
  table_.notify(index_);
  pin_->sync_locked();
  return true;
}

bool Fill::reserve_file(uint64_t body_size) {
  return table_.header().has_disk && store_.is_current() &&
         table_.reserve(table_.disk, index_,
                        units_for(EntryFile::size_for(body_size, head_.size()), kPageSize));
}

// What is in memory so far stays there for the readers, until the file is whole.
void Fill::start_file() {
  writer_ = std::make_unique<FileWriter>(store_.loop(), pin_, Callback::to<&Fill::on_written>(this));
  BlockPool::Cursor cursor;
  for (uint64_t offset = 0; offset < stored_size_; offset += kBulkSize)
    writer_->add(
        pin_->copy(shared().body, cursor, offset, std::min<uint64_t>(kBulkSize, stored_size_ - offset)));
}

void Fill::finish() {
  has_all_ = true;
  if (is_over_) return;
  if (!writer_) return complete();
  writer_->finish({head_, std::min(purges_checked_, store_.latest_durable_purge())});
}

void Fill::on_written() {
  if (const int error = writer_->error(); error != 0) {
    pin_->disk().warn("cannot store a response", error);
    if (!fall_back_on_memory()) refuse(Refusal::no_room);
    if (has_all_) finish();
    return on_progress_();
  }
  stored_size_ = std::max(stored_size_, writer_->extent().size);
  {
    const Table::Transaction transaction(table_);
    table_.edit(shared().file) = writer_->extent();
    table_.notify(index_);
    pin_->sync_locked();
  }
  if (writer_->is_finished()) complete();
  on_progress_();
}

void Fill::complete() {
  is_over_ = is_complete_ = true;
  const bool is_on_disk = std::exchange(writer_, nullptr) != nullptr;
  const Table::Transaction transaction(table_);
  table_.edit(shared().state) = State::complete;
  table_.edit(shared().owner) = ipc::WorkerId::none;
  table_.edit(shared().is_solitary) = false;
  table_.edit(shared().file.size) = size_;
  if (is_on_disk) {
    table_.drop_from_memory(index_);
    table_.settle_in(table_.disk, index_);
  } else {
    table_.edit(shared().is_whole_in_memory) = true;
    table_.settle_in(table_.memory, index_);
    table_.disown_file(index_);
    if (shared().is_listed) table_.set_dirty(index_, true);
  }
  table_.notify(index_);
  table_.commit();
  if (shared().is_listed && (!store_.is_current() || !table_.supersede(index_))) table_.remove(index_);
  pin_->sync_locked();
}

// The new head is written under the claim's record, which is then left with the old one to free.
bool Fill::renew(const Version& stored, std::string_view head) {
  is_over_ = true;
  const Table::Transaction transaction(table_);
  const Record& renewed = table_[stored.index];
  const bool can_renew = shared().is_listed && table_.append(index_, shared().head, head) &&
                         table_.is_current(stored) && renewed.state == State::complete;
  table_.commit();
  if (can_renew) {
    ++Journal::atomic(renewed.block_stamp);
    std::swap(table_.edit(renewed.head), table_.edit(shared().head));
    if (renewed.in(TierId::memory).place == Place::none) table_.memory.admit(stored.index);
    table_.charge_for_blocks(stored.index);
    table_.charge_for_blocks(index_);
    ++table_.edit(renewed.head_version);
    // The new head may have other tags.
    table_.edit(renewed.purges_checked) = std::min(renewed.purges_checked, purges_checked_);
    table_.set_dirty(stored.index, true);
    table_.notify(stored.index);
  }
  table_.abandon(index_, State::answered);
  return can_renew;
}

void Fill::end(State ending) {
  if (std::exchange(is_over_, true)) return;
  writer_.reset();
  const Table::Transaction transaction(table_);
  table_.abandon(index_, ending);
  pin_->sync_locked();
}

void Fill::refuse(Refusal why) {
  if (refusal_ == Refusal::none) refusal_ = why;
  end(State::answered);
}

void Fill::step_aside() {
  const Table::Transaction transaction(table_);
  table_.edit(shared().is_joinable) = false;
  table_.notify(index_);
}

void Fill::withdraw() {
  const Table::Transaction transaction(table_);
  table_.remove(index_);
}

bool Fill::has_followers() const {
  if (pin_->followers() > 1) return true;
  const Table::Transaction transaction(table_);
  return table_.pins.is_wanted_by_others(index_, table_.worker());
}

}  // namespace proxyd::cache
