#include "request/template.h"

#include <gtest/gtest.h>

#include <fstream>
#include <sstream>

#include "core/base/text.h"
#include "support/fake_request.h"
#include "support/holds.h"

namespace proxyd::request {
namespace {

std::string expanded(std::string_view text, const Request& request,
                     Template::Use use = Template::Use::header) {
  const Result<Template> parsed = Template::parse(text);
  return parsed ? std::string(parsed->expand(request, use)) : parsed.error().message;
}

class Variables : public testing::Test {
 protected:
  test::FakeWorker worker_;
  test::FakeRequest sent_{worker_, "PUT", "/a%20b/./c%0A?x=1&y", "Example.COM:8443"};
};

TEST_F(Variables, HaveTheMeaningsThatNginxGivesThem) {
  sent_.connection.server_port = 8443;
  sent_.connection.is_tls = true;
  sent_.head.framing = {true, 12};
  sent_.head.fields.add("X-Tag", "one");
  sent_.head.fields.add("x-tag", "two");
  Request& request = sent_.begun();
  request.received_at = WallTime(std::chrono::milliseconds(1'700'000'000'007));
  const std::vector<std::pair<std::string_view, std::string_view>> cases{
      {"$host", "example.com"},
      {"$http_host", "Example.COM:8443"},
      {"$scheme", "https"},
      {"$remote_addr", "192.0.2.1"},
      {"$uri", "/a%20b/c%0A"},
      {"$request_uri", "/a%20b/c%0A?x=1&y"},
      {"$args", "x=1&y"},
      {"$request_method", "PUT"},
      {"$server_port", "8443"},
      {"$msec", "1700000000.007"},
      {"$http_x_tag", "one, two"},
      {"$http_content_length", "12"},
      {"$http_absent", ""},
      {"$ssl_client_s_dn", ""},
      {"${HOST}s", "example.coms"},
      {"$request_id", request.client.request_id},
      {"$$5 at $host", "$5 at example.com"}};
  for (const auto& [text, value] : cases) EXPECT_EQ(expanded(text, request), value) << text;
}

TEST_F(Variables, WhatAClientSentCannotChangeTheShapeOfAUrl) {
  sent_.head.fields.add("X-Next", "a b?c&d#e");
  Request& request = sent_.begun();
  request.groups.numbered[0] = "p?q\r\n";
  EXPECT_EQ(expanded("$http_x_next", request), "a b?c&d#e");
  EXPECT_EQ(expanded("/$http_x_next", request, Template::Use::url), "/a%20b%3Fc&d%23e");
  EXPECT_EQ(expanded("/?to=$http_x_next", request, Template::Use::url), "/?to=a%20b%3Fc%26d%23e");
  EXPECT_EQ(expanded("$1", request), "p%3Fq%0D%0A");
}

TEST_F(Variables, ARequestThatCouldNotBeParsedHasNoPath) {
  sent_.request.begin();
  EXPECT_EQ(expanded("$uri", sent_.request), "");
  EXPECT_EQ(expanded("$request_uri", sent_.request), sent_.head.target);
}

TEST_F(Variables, AMistakeNamesItsCause) {
  const Request& request = sent_.begun();
  EXPECT_TRUE(test::holds(expanded("$hots", request), "did you mean $host?"));
  EXPECT_TRUE(test::holds(expanded("$http_", request), "unknown variable"));
  EXPECT_TRUE(test::holds(expanded("$0", request), "unknown variable"));
  EXPECT_TRUE(test::holds(expanded("5 $", request), "write $$"));
  EXPECT_TRUE(test::holds(expanded("a\nb", request), "line break"));
}

TEST(Templates, KnowWhatTheyUse) {
  const Template text = *Template::parse("/$3/$host/$12");
  EXPECT_EQ(text.highest_capture(), 3);
  EXPECT_TRUE(text.uses("host"));
  EXPECT_FALSE(text.uses("args"));
}

TEST(Templates, TheManualListsEveryVariable) {
  std::ostringstream page;
  page << std::ifstream(PROXYD_SOURCE_DIR "/docs/routes.md").rdbuf();
  for (const Variable& variable : variables())
    EXPECT_TRUE(test::holds(page.str(), concat("`$", variable.name))) << variable.name;
}

}  // namespace
}  // namespace proxyd::request
