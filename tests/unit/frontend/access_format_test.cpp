#include "frontend/access_format.h"

#include <gtest/gtest.h>

#include "config/load.h"
#include "handlers/modules.h"
#include "request/route_report.h"
#include "services/telemetry/output.h"
#include "support/fake_request.h"

namespace proxyd::frontend {
namespace {

using FormatKind = config::LogFormat::Kind;

TEST(AccessFormat, NoLineIsTooLongForAPipe) {
  const std::string text(20'000, 'x');
  const std::string line = text + ' ' + text + ' ' + text;
  const std::string credentials = "Basic " + std::string(160, 'A') + "Ong=";
  test::FakeWorker worker;
  test::FakeRequest sent(worker, text, "/", text);
  sent.head.line = line;
  sent.head.fields.add("Authorization", credentials);
  sent.head.fields.add("Referer", text);
  sent.head.fields.add("User-Agent", text);
  request::Request& request = sent.begun();
  request.client.request_id = text;
  request.cache = {telemetry::CacheStatus::revalidated, telemetry::CacheReason::stale_while_revalidate};
  request.report = std::make_shared<request::RouteReport>(request::RouteReport{text});
  const auto name = std::make_shared<const std::string>(text);
  request.backend = {.backend = name, .server = name, .queued = kForever / 2, .at_backend = kForever / 2};
  request.outcome = {.status = 999,
                     .body_bytes_received = UINT64_MAX,
                     .body_bytes_sent = UINT64_MAX,
                     .total_time = kForever,
                     .fault = http::Fault{http::FaultKind::internal, text, text}};

  const telemetry::Redactor redactor;
  AccessFormat format(redactor);
  for (const FormatKind kind : {FormatKind::combined, FormatKind::json}) {
    EXPECT_LE(
        format.render({kind}, request, {}, /*keeps_long_lines=*/false).size() + sizeof(os::IpAddress::Text),
        telemetry::kLongestAtomicLine);
  }
}

TEST(AccessFormat, OnlyJsonHasTheCachesResultAndOnlyIfThereIsOne) {
  test::FakeWorker worker;
  test::FakeRequest sent(worker, "GET", "/");
  request::Request& request = sent.begun();
  const telemetry::Redactor redactor;
  AccessFormat format(redactor);
  const auto line = [&](FormatKind kind) {
    return std::string(format.render({kind}, request, {}, /*keeps_long_lines=*/false));
  };
  const std::string combined = line(FormatKind::combined);
  EXPECT_EQ(line(FormatKind::json).find("cache"), kNowhere);

  request.cache = {telemetry::CacheStatus::miss, telemetry::CacheReason::is_private};
  EXPECT_NE(line(FormatKind::json).find(R"(,"cache":{"status":"MISS","reason":"private"},)"), kNowhere);
  EXPECT_EQ(line(FormatKind::combined), combined);
}

class TemplateFormatTest : public testing::Test {
 protected:
  std::string line_for(const std::string& yaml, bool keeps_long_lines = false) {
    const auto loaded = config::load_text(
        handlers::schema(), "listeners: ':80'\nroutes: [{respond: 200}]\nlog:\n  format: " + yaml, "/c.yaml");
    if (!loaded) return loaded.error().message;
    return std::string(format_.render(loaded->config.log.format, sent_.begun(), {}, keeps_long_lines));
  }

  test::FakeWorker worker_;
  test::FakeRequest sent_{worker_, "GET", "/a?n=7"};
  telemetry::Redactor redactor_;
  AccessFormat format_{redactor_};
};

TEST_F(TemplateFormatTest, TextEscapesValuesButNotItself) {
  sent_.head.fields.add("X-Note", "a\"b\\\xe9");
  EXPECT_EQ(line_for(R"('"$http_x_note" $$ $http_missing $uri')"), "\"a\\x22b\\x5C\\xE9\" $ - /a\n");
}

TEST_F(TemplateFormatTest, JsonHasNumbersOnlyForNumericVariables) {
  sent_.request.outcome.status = 204;
  EXPECT_EQ(line_for(R"({s: $status, 'q"': '"$status"', n: $arg_n, none: $upstream_status, c: web})"),
            R"({"s":204,"q\"":"\"204\"","n":"7","none":null,"c":"web"})"
            "\n");
}

TEST_F(TemplateFormatTest, OnlyTheLongestValuesAreCutAndAnyAcceptedFormatFits) {
  const std::string long_text(20'000, '\t');
  sent_.head.fields.add("A", long_text);
  const std::string line = line_for("$http_a $request_uri");
  EXPECT_TRUE(line.ends_with("... /a?n=7\n")) << line;
  EXPECT_GT(line.size(), 2000U);
  EXPECT_LE(line.size(), telemetry::kLongestAtomicLine);
  EXPECT_GT(line_for("$http_a $request_uri", /*keeps_long_lines=*/true).size(), 16'000U);

  std::string fields = "f: $http_a";
  for (int count = 0; count < 115; ++count) fields += concat(", f", count, ": $http_a");
  const std::string fullest = line_for(concat('{', fields, '}'));
  EXPECT_TRUE(fullest.ends_with("...\"}\n")) << fullest;
  EXPECT_LE(fullest.size(), telemetry::kLongestAtomicLine);
  EXPECT_NE(line_for(concat('{', fields, ", more: $http_a}")).find("this format is too long"), kNowhere);
}

}  // namespace
}  // namespace proxyd::frontend
