#pragma once

#include <vector>

#include "services/cache/layout.h"

namespace proxyd::cache {

// Allocates records, and finds the listed ones by key and by URL.
class Directory {
 public:
  struct Match {
    RecordIndex index = 0;     // the latest response
    RecordIndex complete = 0;  // the same, or else an earlier one that it will replace, if there is one
    bool has_other_selector = false;  // the key's responses vary by other fields than the lookup assumed
  };

  explicit Directory(Layout& layout) : layout_(layout) {}

  // Some records stay free, since one that is removed is not free until its file has been deleted.
  bool is_crowded() const { return layout_.header.listed >= layout_.records.size() / 16 * 15; }

  // Returns a listed record, or 0 if none is free.
  RecordIndex add(const Key& key, uint64_t id, State state);
  void unlist(RecordIndex index);
  void free(RecordIndex index);

  Match find(const Key& key) const;
  // Every record of the key, whatever its variant and state. The result lasts until the next call.
  const std::vector<RecordIndex>& all_of_key(uint64_t hash);
  // The first record with this URL, starting at `from`. If that is 0, it starts at the beginning.
  RecordIndex find_url(uint64_t url, RecordIndex from) const;

 private:
  const RecordIndex& key_bucket(uint64_t hash) const {
    return layout_.key_buckets[hash % layout_.key_buckets.size()];
  }
  const ListHead& url_bucket(uint64_t url) const {
    return layout_.url_buckets[url % layout_.url_buckets.size()];
  }

  Layout& layout_;
  std::vector<RecordIndex> of_key_;
};

}  // namespace proxyd::cache
