#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "services/fleet/outbox.h"
#include "services/redis/connection.h"

namespace proxyd::fleet {

// The fleet's latest purges, which are a stream in Redis. Each cache has a cursor there too: the ID of the
// last entry that it has carried out. So a Redis that loses its data loses the two together. Every call
// blocks.
class PurgeLog {
 public:
  static constexpr size_t kKept = 4096;
  static constexpr size_t kMostAtOnce = 64;

  struct Reader {
    uint64_t cache_id = 0;
    std::optional<Instant> empty_at;  // earlier purges cannot concern the cache
    std::string cursor;               // if this is empty, the saved one is used
  };
  struct Page {
    std::vector<cache::Purge> purges;
    std::string cursor;  // to use once they hold; empty if the log is
    bool has_more = false;
  };

  explicit PurgeLog(redis::Connection& connection) : connection_(connection) {}

  // An entry that this release cannot read purges everything, since it may name any response.
  static SharedPurge decode(std::span<const redis::Value> fields);

  Result<> append(std::span<const SharedPurge> purges);
  // Leaves out the purges that the cache began itself. If it has missed some that are no longer kept, the
  // page purges everything.
  Result<Page> read(const Reader& reader);
  // A Redis that is full may refuse, which is no error: an old cursor only makes a later session repeat
  // purges.
  Result<> save_cursor(uint64_t cache_id, const std::string& cursor);

 private:
  Result<Page> read_without_cursor(const Reader& reader, const std::string& newest);
  Result<Page> read_from(const std::string& first, const Reader& reader, std::string_view known);

  redis::Connection& connection_;
};

}  // namespace proxyd::fleet
