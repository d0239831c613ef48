#pragma once

#include <algorithm>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "core/base/text.h"
#include "services/cache/entry_file.h"
#include "services/cache/layout.h"
#include "services/cache/state_file.h"

namespace proxyd::test {

// Works out afresh all that a cache's store keeps twice: lists, sums, free lists and pins. No worker may be
// changing the store meanwhile. Each function describes the first flaw, or returns empty.
class CacheAudit {
 public:
  explicit CacheAudit(const cache::Layout& layout) : layout_(layout), header_(layout.header) {}

  std::string find_flaw() const {
    return first_flaw_of([this] { check_structure(); });
  }
  // For a store that nobody is using, and that has done its chores.
  std::string find_flaw_at_rest(const std::filesystem::path& folder) const {
    return first_flaw_of([&] {
      check_structure();
      check_nothing_is_held();
      check_folder(folder);
    });
  }

 private:
  using Index = cache::RecordIndex;
  using Place = cache::Place;
  using Record = cache::Record;
  using State = cache::State;
  using TierId = cache::TierId;

  struct Flaw {
    std::string text;
  };

  template <class Checks>
  static std::string first_flaw_of(const Checks& checks) {
    try {
      checks();
      return {};
    } catch (const Flaw& flaw) {
      return flaw.text;
    }
  }

  static void require(bool holds, const char* flaw, uint64_t number = 0) {
    if (!holds) throw Flaw{concat("in the store, ", flaw, ": ", number)};
  }

  std::span<const Record> records() const { return layout_.records.subspan(1, header_.records.ever_used); }
  Index index_of(const Record& record) const { return static_cast<Index>(&record - layout_.records.data()); }
  const Record& at(Index index) const {
    require(index != 0 && index <= header_.records.ever_used, "a link leads to no record", index);
    return layout_.records[index];
  }

  template <class Predicate>
  size_t count_records(Predicate predicate) const {
    return std::ranges::count_if(records(), predicate);
  }

  template <class LinksOf>
  std::vector<Index> walk(const cache::ListHead& list, LinksOf links_of) const {
    std::vector<Index> members;
    Index previous = 0;
    for (Index index = list.first; index != 0; index = links_of(at(index)).next) {
      require(links_of(at(index)).previous == previous, "a list differs backwards", index);
      members.push_back(previous = index);
    }
    require(list.last == previous, "a list has the wrong end", list.last);
    return members;
  }

  void check_structure() const {
    require(header_.log.size == 0, "the journal is not empty", header_.log.size);
    for (const Record& record : records()) check_record(record);
    check_directory();
    check_tier(TierId::memory);
    check_tier(TierId::disk);
    check_blocks();
    check_pins();
  }

  void check_record(const Record& record) const {
    const Index index = index_of(record);
    const cache::Placement& memory = record.in(TierId::memory);
    const cache::Placement& disk = record.in(TierId::disk);
    const bool is_placed = memory.place != Place::none || disk.place != Place::none;
    // A fill is charged in advance for a length that is known.
    const uint64_t blocks = blocks_in(record.head) + blocks_in(record.body);
    require(memory.place == Place::filling ? memory.units >= blocks : memory.units == blocks,
            "a charge is wrong", index);
    if (record.state == State::unused)
      return require(!record.is_listed && !is_placed && record.first_pin == 0, "a free record is used",
                     index);
    const bool is_arriving = record.state == State::pending || record.state == State::filling;
    const bool has_chore = disk.place == Place::filling || disk.place == Place::unlinking;
    require((record.owner != ipc::WorkerId::none) == (is_arriving || has_chore), "an owner is wrong", index);
    require(memory.place != Place::filling || is_arriving, "an ended fill is still charged", index);
    require(!record.is_whole_in_memory || (record.head.size > 0 && record.body.size == record.file.size),
            "a response is not whole in memory", index);
    if (!record.is_listed) {
      require(!memory.is_stored() && !disk.is_stored() && (!record.is_dirty || disk.place != Place::none),
              "a removed record is stored", index);
      return require(record.first_pin != 0 || (disk.place == Place::doomed && memory.place == Place::none),
                     "a removed record was not freed", index);
    }
    require(memory.place != Place::lingering && disk.place != Place::lingering, "a listed record lingers",
            index);
    require(
        is_arriving || (record.state == State::complete && (record.is_whole_in_memory || disk.is_stored())),
        "a listed record has no response", index);
  }

  void check_directory() const {
    const size_t listed = count_records([](const Record& record) { return record.is_listed; });
    require(listed == header_.listed, "the count of entries is wrong", header_.listed);
    size_t by_key = 0;
    size_t by_url = 0;
    for (size_t bucket = 0; bucket < layout_.key_buckets.size(); ++bucket) {
      for (Index index = layout_.key_buckets[bucket]; index != 0; index = at(index).next) {
        require(++by_key <= listed && at(index).is_listed &&
                    at(index).key.hash % layout_.key_buckets.size() == bucket,
                "a bucket of keys has a stranger", index);
      }
      const cache::ListHead& urls = layout_.url_buckets[bucket];
      if (urls.first == 0 && urls.last == 0) continue;
      for (const Index index : walk(urls, [](const Record& record) { return record.url_links; })) {
        require(++by_url <= listed && at(index).is_listed &&
                    at(index).key.url % layout_.url_buckets.size() == bucket,
                "a bucket of URLs has a stranger", index);
      }
    }
    require(by_key == listed && by_url == listed, "a listed record cannot be found");
    size_t unused = count_records([](const Record& record) { return record.state == State::unused; });
    for (Index index = header_.records.first; index != 0; index = at(index).next)
      require(unused-- > 0 && at(index).state == State::unused, "a used record is free", index);
    require(unused == 0, "records have leaked", unused);
    const std::vector<Index> dirty =
        walk(header_.dirty, [](const Record& record) { return record.dirty_links; });
    for (const Index index : dirty) require(at(index).is_dirty, "a clean record is to be written", index);
    require(dirty.size() == count_records([](const Record& record) { return record.is_dirty; }),
            "a dirty record is not to be written");
  }

  void check_tier(TierId id) const {
    const cache::TierState& tier = header_.tiers[static_cast<size_t>(id)];
    size_t placed = 0;
    uint64_t staying = 0;
    for (size_t number = 0; number < cache::kPlaceCount; ++number) {
      const cache::TierState::Queue& queue = tier.queues[number];
      const auto place = static_cast<Place>(number);
      const std::vector<Index> members =
          walk(queue.list, [id](const Record& each) { return each.in(id).links; });
      uint64_t units = 0;
      for (const Index index : members) {
        require(at(index).in(id).place == place, "a record is in the wrong queue", index);
        units += at(index).in(id).units;
      }
      require(units == queue.units && members.size() == queue.count, "a queue's sums are wrong", number);
      placed += members.size();
      // What is arriving keeps its room when a reload lowers the limit.
      if (place < Place::doomed && (id == TierId::memory || place != Place::filling)) staying += units;
    }
    require(
        placed == count_records([id](const Record& record) { return record.in(id).place != Place::none; }),
        "a record is in no queue");
    require(staying <= tier.limit, "a tier is over its limit", staying);
  }

  static uint64_t blocks_in(const cache::Blocks& chain) {
    return cache::units_for(chain.size, cache::kBlockSize);
  }

  void check_blocks() const {
    std::string is_seen(header_.blocks.ever_used + 1, 0);
    size_t seen = 0;
    const auto follow = [&](uint32_t block, uint64_t count) {
      for (; count > 0; block = --count > 0 ? layout_.next_block[block] : block) {
        require(block != 0 && block < is_seen.size() && is_seen[block]++ == 0, "a block has two uses", block);
        ++seen;
      }
      return block;
    };
    follow(header_.blocks.first, header_.blocks.count);
    for (const Record& record : records()) {
      for (const cache::Blocks& chain : {record.head, record.body})
        require(follow(chain.first, blocks_in(chain)) == chain.last, "a chain has the wrong end",
                index_of(record));
    }
    require(seen == header_.blocks.ever_used, "blocks have leaked", header_.blocks.ever_used - seen);
  }

  void check_pins() const {
    size_t left = header_.pins.ever_used;
    const auto follow = [&](uint32_t slot, Index index, ipc::WorkerId owner) {
      bool has_owner = owner == ipc::WorkerId::none;
      for (; slot != 0; slot = layout_.pins[slot].next) {
        require(left-- > 0 && slot <= header_.pins.ever_used && layout_.pins[slot].record == index,
                "a pin is in the wrong list", slot);
        has_owner |= layout_.pins[slot].worker == owner;
      }
      require(has_owner, "an owner has no pin", index);
    };
    follow(header_.pins.first, 0, ipc::WorkerId::none);
    for (const Record& record : records()) follow(record.first_pin, index_of(record), record.owner);
    require(left == 0, "pins have leaked", left);
  }

  void check_nothing_is_held() const {
    require(header_.phase == cache::Phase::ready, "loading has not ended");
    for (const Record& record : records()) {
      const Index index = index_of(record);
      require(record.first_pin == 0, "a record is still pinned", index);
      require(!record.is_dirty, "a record is still to be written", index);
      require(record.in(TierId::disk).place != Place::doomed, "a file is still to be deleted", index);
    }
  }

  void check_folder(const std::filesystem::path& folder) const {
    std::map<uint64_t, uint64_t> pages_by_id;
    for (const Record& record : records()) {
      if (record.in(TierId::disk).is_stored()) pages_by_id[record.id] = record.in(TierId::disk).units;
    }
    for (const std::filesystem::directory_entry& file : std::filesystem::directory_iterator(folder)) {
      const std::string name = file.path().filename();
      if (name == cache::StateFile::kName) continue;
      const uint64_t id = cache::EntryName::parse(name).value_or(cache::EntryName()).id;
      const auto charge = pages_by_id.extract(id);
      require(!charge.empty(), "a file is not in the index", id);
      require(file.file_size() <= charge.mapped() * cache::kPageSize, "a file is larger than its charge", id);
    }
    // A store that was replaced deletes what it was still writing, even if this one has indexed it.
    for (const auto& [id, pages] : pages_by_id) require(id < header_.first_id, "a file is missing", id);
  }

  const cache::Layout& layout_;
  const cache::Header& header_;
};

}  // namespace proxyd::test
