#include <gtest/gtest.h>

#include <map>

#include "request/explanation.h"
#include "support/fake_site.h"

namespace proxyd::test {
namespace {

using Notes = std::map<std::string, std::string, std::less<>>;

// Runs the daemon's own handlers, in a worker that has no backend pools.
class NoteTaker final : request::Explanation {
 public:
  explicit NoteTaker(std::string_view text) : worker_(load_site(text).config) {}

  Notes explain(std::string_view target) {
    FakeRequest sent(worker_, "GET", target);
    sent.request.explanation = this;
    sent.run(table_.find(sent.begun()));
    return std::exchange(notes_, {});
  }

 private:
  void note(std::string_view key, std::string text) override { notes_[std::string(key)] = std::move(text); }
  void on_routed(const request::Request& /*request*/) override {}
  http::ResponderPtr stop_before_sending(request::Request& request, http::Stream& stream,
                                         std::string_view action, std::string destination) override {
    note(action, std::move(destination));
    return respond(request, stream, 204, {}, {});
  }

  FakeWorker worker_;
  routing::RouteTable table_{worker_.config, handlers::modules()};
  Notes notes_;
};

TEST(ExplainNotes, DescribeTheBackendAndTheLimitsWithoutCounting) {
  NoteTaker site(R"(clients: {per_ip: {rate: 1/m, spool: off}}
backends:
  blue: {servers: ['a:1', {address: 'b:1', weight: 0}], balance: {hash: $arg_id}, slots: 4, retry_on: [429, 5xx]}
routes: [{backend: {'c:1': 5, blue: 95}, response_timeout: 5s, rate: 2/m, rate_key: 'x$arg_id'}])");
  const Notes expected{
      {"clients.per_ip", "connections 512; requests 512; spool off; rate 1 in 1m, with a burst of 1"},
      {"rate", "2 in 1m, with a burst of 1, by $arg_id"},
      {"shares", "c:1 5, blue 95; chosen at random, and the largest is shown"},
      {"servers", "a:1, b:1 (weight 0)"},
      {"balance", "hash of $arg_id"},
      {"slots", "4 for each server, with a queue of 1024"},
      {"response_timeout", "5s"},
      {"retry_on", "429, 5xx"},
      {"max_body", "100MiB (104857600 bytes), buffered"},
      {"backend", "blue"}};
  for (int count = 0; count < 3; ++count) EXPECT_EQ(site.explain("/?id=7"), expected);
}

TEST(ExplainNotes, NameTheBackendThatTheKeyChooses) {
  NoteTaker site(R"(clients: {per_ip: {exempt: 192.0.2.1}}
routes: [{backend: {'a:1': 3, 'b:1': 1}, split_by: $arg_id}])");
  std::map<std::string, int> counts;
  for (int id = 0; id < 400; ++id) ++counts[site.explain(concat("/?id=", id)).at("backend")];
  EXPECT_NEAR(counts["b:1"], 100, 30);
  EXPECT_EQ(site.explain("/").at("clients.per_ip"), "exempt");
}

}  // namespace
}  // namespace proxyd::test
