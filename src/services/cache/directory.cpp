#include "services/cache/directory.h"

namespace proxyd::cache {
namespace {

const Links& url_links_of(const Record& record) { return record.url_links; }

}  // namespace

RecordIndex Directory::add(const Key& key, uint64_t id, State state) {
  Journal& journal = layout_.journal;
  FreeList& free = journal.edit(layout_.header.records);
  if (free.first == 0 && free.ever_used + 1 == layout_.records.size()) return 0;
  const RecordIndex index = free.first != 0 ? free.first : ++free.ever_used;
  Record& record = journal.edit(layout_.records[index]);
  if (free.first != 0) free.first = record.next;
  record = {.key = key,
            .id = id,
            .next = key_bucket(key.hash),
            .block_stamp = record.block_stamp,
            .changes = record.changes,
            .state = state,
            .is_listed = true};
  journal.edit(key_bucket(key.hash)) = index;
  push_back(layout_, url_bucket(key.url), index, url_links_of);
  ++journal.edit(layout_.header.listed);
  return index;
}

void Directory::unlist(RecordIndex index) {
  Journal& journal = layout_.journal;
  const Record& record = layout_.records[index];
  const RecordIndex* link = &key_bucket(record.key.hash);
  while (*link != index) link = &layout_.records[*link].next;
  journal.edit(*link) = record.next;
  unlink(layout_, url_bucket(record.key.url), index, url_links_of);
  journal.edit(record.is_listed) = false;
  --journal.edit(layout_.header.listed);
}

void Directory::free(RecordIndex index) {
  Journal& journal = layout_.journal;
  const Record& record = layout_.records[index];
  journal.edit(record.state) = State::unused;
  journal.edit(record.next) = layout_.header.records.first;
  journal.edit(layout_.header.records.first) = index;
}

Directory::Match Directory::find(const Key& key) const {
  Match match;
  for (RecordIndex index = key_bucket(key.hash); index != 0; index = layout_.records[index].next) {
    const Record& record = layout_.records[index];
    if (record.key.hash != key.hash || !record.has_response()) continue;
    if (record.key.selector != key.selector) return {.index = index, .has_other_selector = true};
    if (record.key.variant != key.variant) continue;
    if (match.index == 0 || record.id > layout_.records[match.index].id) match.index = index;
    if (record.state == State::complete) match.complete = index;
  }
  return match;
}

const std::vector<RecordIndex>& Directory::all_of_key(uint64_t hash) {
  of_key_.clear();
  for (RecordIndex index = key_bucket(hash); index != 0; index = layout_.records[index].next) {
    if (layout_.records[index].key.hash == hash) of_key_.push_back(index);
  }
  return of_key_;
}

RecordIndex Directory::find_url(uint64_t url, RecordIndex from) const {
  RecordIndex index = from != 0 ? from : url_bucket(url).first;
  while (index != 0 && layout_.records[index].key.url != url) index = layout_.records[index].url_links.next;
  return index;
}

}  // namespace proxyd::cache
