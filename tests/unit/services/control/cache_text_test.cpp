#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "services/control/commands.h"
#include "services/control/purge_command.h"

namespace proxyd::control {
namespace {

std::string summary_of(std::string_view text) { return summarise_cache(json::parse(text).value_or(Json())); }

TEST(CacheSummary, ListsTheLargestCountsFirstAndNeverRoundsUp) {
  EXPECT_EQ(summary_of(R"({"hits": 9999, "misses": 1, "entries": 3, "evictions": 4,
                           "statuses": {"MISS": 1, "STALE": 0, "HIT": 9999}, "reasons": {"fresh": 9999},
                           "memory_bytes": 1572864, "memory_limit": 67108864,
                           "disk_bytes": 21474836479, "disk_limit": 21474836480})"),
            "\n"
            "CACHE HITS  MISSES  HIT RATIO  ENTRIES       MEMORY          DISK  EVICTED\n"
            "9999             1      99.9%        3  1.5/64.0MiB  19.9/20.0GiB        4\n"
            "by status: 9999 HIT, 1 MISS\n"
            "by reason: 9999 fresh\n");
}

TEST(CacheSummary, HasNoRatioBeforeTheFirstRequest) {
  EXPECT_EQ(summary_of(R"({"memory_limit": 1048576, "statuses": {"HIT": 0}})"),
            "\n"
            "CACHE HITS  MISSES  HIT RATIO  ENTRIES      MEMORY  DISK  EVICTED\n"
            "0                0          -        0  0.0/1.0MiB   off        0\n");
}

TEST(CacheSummary, IsEmptyWithoutACache) { EXPECT_EQ(summarise_cache(Json()), ""); }

TEST(PurgeCommand, TheLongestFitsInARequestEvenIfEveryByteIsEscaped) {
  const PurgeCommand purge{"prefix", std::string(PurgeCommand::kLongestValue, '"')};
  const Request request{.command = std::ranges::find(kCommands, CommandId::cache, &Command::id),
                        .details = json::share(purge.to_json())};
  EXPECT_LE(json::dump(*encode_request(request).fields).size(), kRequestLimits.bytes);
}

}  // namespace
}  // namespace proxyd::control
