#include "support.h"

namespace proxyd::config {
namespace {

std::string with_fleet(const std::string& settings) { return kSmallest + "fleet: {" + settings + "}\n"; }

RedisServer fleet_at(const std::string& url) {
  return accepted(with_fleet("redis: '" + url + "'")).fleet.redis.value();
}

TEST(RedisUrl, ASecondSAsksForTls) {
  EXPECT_FALSE(fleet_at("redis://h").tls);
  EXPECT_EQ(fleet_at("REDISS://:p@h/1"), (RedisServer{"h", 6379, 1, "", "p", true}));
  EXPECT_EQ(fleet_at("rediss://:p@h/1").to_string(), "rediss://h:6379/1");
}

TEST(RedisUrl, NamesSentinelsAndTheirLogin) {
  const RedisServer server =
      fleet_at("rediss+sentinel://u:p@?@A,[::1],b:7,a:26379/main/2?sentinel_password=x@/%26&sentinel_user=s");
  EXPECT_EQ(server, (RedisServer{.database = 2,
                                 .user = "u",
                                 .password = "p@?",
                                 .tls = true,
                                 .sentinels = {{"a", 26379}, {"::1", 26379}, {"b", 7}},
                                 .primary_name = "main",
                                 .sentinel_user = "s",
                                 .sentinel_password = "x@/&"}));
  EXPECT_EQ(server.to_string(), "rediss+sentinel://a:26379,[::1]:26379,b:7/main/2");
  EXPECT_EQ(fleet_at("redis+sentinel://a/main").to_string(), "redis+sentinel://a:26379/main/0");
}

TEST(RedisUrl, MistakesNameTheirCause) {
  std::string many = "redis+sentinel://h";
  for (int port = 1; port <= 16; ++port) many += ",h:" + std::to_string(port);
  for (const auto& [url, cause] : std::vector<std::pair<std::string, std::string>>{
           {"h:6379", "is not `off`, and does not start with redis://"},
           {"redis://a,b/m", "only redis+sentinel:// takes"},
           {"redis://a?sentinel_password=x", "only redis+sentinel:// takes"},
           {"redis://a/0?db=1", "has a query"},
           {"redis+sentinel://a,b", "needs the primary's name"},
           {"redis+sentinel:///m", "has no host"},
           {"redis+sentinel://a,/m", "has no host"},
           {"redis+sentinel://a,,b/m", "has no host"},
           {"redis+sentinel://a:0/m", "has no valid port"},
           {"redis+sentinel://a/m m", "no valid name for the primary"},
           {"redis+sentinel://a/m/x", "the number of a database"},
           {"redis+sentinel://a/m?db=1", "only sentinel_user and sentinel_password"},
           {"redis+sentinel://a/m?sentinel_password=a&b", "%26"},
           {"redis+sentinel://a/m?sentinel_password=a&sentinel_password=b", "twice"},
           {"redis+sentinel://a/m?sentinel_user=u", "needs sentinel_password"},
           {many + "/m", "more than 16 Sentinels"},
       })
    EXPECT_TRUE(holds(refusal(with_fleet("redis: '" + url + "'")), cause)) << url;
}

TEST(RedisUrl, TheFilesForTlsNeedTlsAndEachOther) {
  const std::string file = PROXYD_SOURCE_DIR "/README.md";
  for (const auto& [settings, cause] : std::vector<std::pair<std::string, std::string>>{
           {"redis: 'redis://h', redis_ca: ", "`redis_ca` needs TLS: start `redis` with rediss://"},
           {"redis_cert: ", "`redis_cert` needs TLS"},
           {"redis: 'rediss://h', redis_cert: ", "`redis_cert` needs `redis_key`"},
           {"redis: 'rediss://h', redis_key: ", "`redis_key` needs `redis_cert`"},
           {"redis: 'rediss://h', redis_ca: ", "fleet.redis_ca: "},
           {"redis: 'rediss://h', redis_key: " + file + ", redis_cert: ", "fleet.redis_cert: "},
       })
    EXPECT_TRUE(holds(refusal(with_fleet(settings + file)), cause)) << settings;
  EXPECT_TRUE(holds(refusal(kSmallest + "jobs: {a: {backend: 'a:1', redis_ca: " + file + "}}"),
                    "`redis_ca` needs TLS: start `store` with rediss://"));
}

}  // namespace
}  // namespace proxyd::config
