#include "support.h"

namespace proxyd::config {
namespace {

std::string with_queue(const std::string& settings) {
  return "listeners: 80\nroutes: [{job: work}]\njobs:\n  work: {backend: 'a:1', " + settings + "}\n";
}

RedisServer redis_at(const std::string& url) {
  return accepted(with_queue("store: '" + url + "'")).jobs[0].redis.value();
}

TEST(Jobs, ARedisUrlTakesCredentialsAndDefaults) {
  EXPECT_EQ(redis_at("redis://Cache"), (RedisServer{"cache", 6379}));
  EXPECT_EQ(redis_at("redis://:p%40s/s@[::1]:7/3"), (RedisServer{"::1", 7, 3, "", "p@s/s"}));
  EXPECT_EQ(redis_at("redis://word@h/"), (RedisServer{"h", 6379, 0, "", "word"}));
  EXPECT_EQ(redis_at("redis://me:word@h").user, "me");
  EXPECT_EQ(redis_at("redis://me:word@h").to_string(), "redis://h:6379/0");
}

TEST(Jobs, ARefusalShowsNoPassword) {
  for (const std::string url :
       {"redis://:hunter2@h:0", "rediss://:hunter2@h:x", "redis://:hunter2@h/x", "redis://:hunter2@"}) {
    const std::string message = refusal(with_queue("store: '" + url + "'"));
    EXPECT_TRUE(holds(message, "jobs.work.store: the value "));
    EXPECT_FALSE(holds(message, "hunter2")) << message;
  }
}

TEST(Jobs, MistakesNameTheirCause) {
  EXPECT_TRUE(
      holds(refusal(with_queue("store: postgres")), "is not `sqlite`, and does not start with redis://"));
  EXPECT_TRUE(holds(refusal(with_queue("status_path: /")), "would take every request"));
  EXPECT_TRUE(holds(refusal(with_queue("idempotency_header: 'a b'")), "is not a header's name"));
  EXPECT_TRUE(holds(refusal(kSmallest + "jobs: {../x: {backend: 'a:1'}}"), "cannot be a name"));
  EXPECT_TRUE(holds(refusal(kSmallest + "jobs: {work: {}}"), "\"backend\" is missing"));
  EXPECT_TRUE(holds(refusal("listeners: 80\nroutes: [{job: wrok}]\njobs: {work: {backend: 'a:1'}}"),
                    "did you mean \"work\"?"));
}

TEST(Jobs, SuccessTakesStatusesAndClasses) {
  using Ranges = std::vector<StatusRange>;
  EXPECT_EQ(accepted(with_queue("")).jobs[0].success, (Ranges{{200, 299}, {303, 303}}));
  EXPECT_EQ(accepted(with_queue("success: 302")).jobs[0].success, (Ranges{{302, 302}}));
  EXPECT_EQ(accepted(with_queue("success: [3XX, 599]")).jobs[0].success, (Ranges{{300, 399}, {599, 599}}));
  for (const std::string wrong : {"1xx", "6xx", "199", "600", "20x", "xxx", "200-299", "off", "65736"})
    EXPECT_TRUE(holds(refusal(with_queue("success: " + wrong)), "is neither a status")) << wrong;
  EXPECT_TRUE(holds(refusal(with_queue("success: []")), "no job could ever be done"));
}

TEST(Jobs, AScopeIsAListOfHeaders) {
  using Names = std::vector<std::string>;
  const auto with_scope = [](const std::string& scope) { return with_queue("idempotency_scope: " + scope); };
  EXPECT_EQ(accepted(with_queue("")).jobs[0].idempotency_scope, std::nullopt);
  EXPECT_EQ(accepted(with_scope("Host")).jobs[0].idempotency_scope, Names{"Host"});
  EXPECT_EQ(accepted(with_scope("[]")).jobs[0].idempotency_scope, Names{});
  for (const std::string wrong : {"['a b']", "X-*"})
    EXPECT_TRUE(holds(refusal(with_scope(wrong)), "is not a header's name")) << wrong;
  EXPECT_TRUE(holds(refusal(with_scope("[Connection]")), "cannot say who a client is"));
  for (const std::string wrong : {"", "off", "auto"})
    EXPECT_TRUE(holds(refusal(with_scope(wrong)), "write []")) << wrong;
}

TEST(Jobs, AnIncludedFileMayAddQueues) {
  const ScratchFolder folder;
  const std::string included = folder.write("jobs: {more: {backend: 'b:1', status_path: off}}");
  const Config config = accepted(with_queue("keep: off") + "include: " + included);
  ASSERT_EQ(config.jobs.size(), 2);
  EXPECT_EQ(config.jobs[0].status_path, "/_jobs");
  EXPECT_EQ(config.jobs[1].status_path, std::nullopt);
  EXPECT_EQ(config.backends[config.jobs[1].backend].name, "b:1");
}

}  // namespace
}  // namespace proxyd::config
