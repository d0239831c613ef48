#include "core/base/text.h"
#include "support.h"

namespace proxyd::config {
namespace {

TEST(LogFormat, MistakesNameTheirCause) {
  const auto refusal_of = [](const std::string& format) {
    return refusal(kSmallest + "log: {format: " + format + "}");
  };
  EXPECT_TRUE(holds(refusal_of("jsn"), "has no variable such as $status; did you mean \"json\"?"));
  EXPECT_TRUE(holds(refusal_of("'costs $$5'"), "has no variable"));
  EXPECT_TRUE(holds(refusal_of("$stauts"), "did you mean $status?"));
  EXPECT_TRUE(holds(refusal_of("{}"), "has no variable"));
  EXPECT_TRUE(holds(refusal_of("{a: {b: $status}}"), "expected text with variables, but found a map"));
  EXPECT_TRUE(holds(refusal_of("[$status]"), "but found a list"));
  EXPECT_TRUE(holds(refusal_of(R"("$status\n$host")"), "line break"));
  EXPECT_EQ(accepted(kSmallest + "log:\n  format: >\n    $status\n    $host\n").log.format.kind,
            LogFormat::Kind::text_template);
  EXPECT_TRUE(holds(refusal_of(std::string(4096, 'x') + "$status"), "this format is too long"));
  EXPECT_EQ(accepted(kSmallest + "log: {format: JSON}").log.format.kind, LogFormat::Kind::json);
}

TEST(RouteLog, EachFileIsListedOnceAndTheirNumberIsBounded) {
  std::string text =
      "listeners: ':80'\nlog: {access: main.log}\nroutes:\n- {path: /m, respond: 200, access_log: "
      "main.log}\n";
  for (size_t number = 0; number < 2 * kMostRouteLogs; ++number)
    text += concat("- {path: /", number, ", respond: 200, access_log: ", number / 2, ".log}\n");
  const Config config = accepted(text);
  ASSERT_EQ(config.log.route_targets.size(), kMostRouteLogs);
  EXPECT_EQ(config.log.route_targets.front()->path, "/etc/site/0.log");
  EXPECT_TRUE(holds(refusal(text + "- {respond: 200, access_log: more.log}"), "routes may name 256 at most"));
}

TEST(RouteLog, AFormatWithNowhereToGoIsWarnedOf) {
  const auto loaded = load_text(
      schema(), kSmallest + "log: {access: off}\nroute_defaults: {access_log: {format: json}}", kPath);
  ASSERT_EQ(loaded->warnings.size(), 1U);
  EXPECT_TRUE(holds(loaded->warnings.front(), "`format` has no effect without `path`"));
}

}  // namespace
}  // namespace proxyd::config
