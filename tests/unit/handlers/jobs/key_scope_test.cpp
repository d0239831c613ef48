#include "handlers/jobs/front/key_scope.h"

#include <gtest/gtest.h>

#include <set>

namespace proxyd::jobs {
namespace {

using Pairs = std::vector<std::pair<std::string_view, std::string_view>>;

std::string scope_of(const Pairs& fields, std::string_view certificate = {}) {
  Arena arena;
  http::RequestHead request(arena);
  for (const auto& [name, value] : fields) request.fields.add(name, value);
  return scoped_key("k", {.idempotency_header = "X-Request-Key"}, {request.fields, request, "", certificate});
}

// Stores of format version 1 hold these digests.
TEST(KeyScope, IsTheStoredOneWithoutOtherCredentials) {
  const Pairs idle{{"User-Agent", "a"},    {"X-Amz-User-Agent", "a"}, {"Sec-Fetch-User", "?1"},
                   {"x_request_key", "k"}, {"Idempotency-Key", "a"},  {"X-Real-IP", "192.0.2.1"}};
  EXPECT_EQ(scope_of(idle), "0d54fce0324b122f6186bd1dff658eac53f4531a3721150b1f71fce46ce44480");
  EXPECT_EQ(scope_of({{"Cookie", "a"}}), "81058691c4a24424f0702169c5cab84bd2601a49a75fb06df2b6ec120496baf6");
  EXPECT_EQ(scope_of({{"Authorization", "a"}, {"Cookie", "z"}}),
            "792d8ae390ff02d987b89d8dd03451410b337b093be62315089bd24c53daf5ec");
}

TEST(KeyScope, DiffersWithEachCredential) {
  std::set<std::string> scopes{scope_of({}), scope_of({}, "a"), scope_of({}, "b")};
  for (const char* name : {"X-API-Key", "apikey", "PRIVATE-TOKEN", "Proxy-Authorization", "X-Client-Secret",
                           "x_session_id", "Username", "X-Tenant", "X-User-Agent-Token"}) {
    for (const Pairs& fields :
         {Pairs{{name, "a"}}, Pairs{{name, "b"}}, Pairs{{name, "ab"}}, Pairs{{name, "a"}, {name, "b"}},
          Pairs{{name, "b"}, {name, "a"}}, Pairs{{name, "a"}, {"Authorization", "a"}},
          Pairs{{name, "a"}, {"Cookie", "a"}}}) {
      EXPECT_TRUE(scopes.insert(scope_of(fields)).second) << name;
    }
  }
  EXPECT_NE(scope_of({{"X-Key", "ab"}}), scope_of({{"X-Keya", "b"}}));
}

TEST(KeyScope, IgnoresTheSpellingAndOrderOfNames) {
  EXPECT_EQ(scope_of({{"X-API-Key", "a"}, {"X-User", "b"}}), scope_of({{"x-user", "b"}, {"X_api_KEY", "a"}}));
}

}  // namespace
}  // namespace proxyd::jobs
