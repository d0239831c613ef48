// Shares, hashing, retries by status, keys of rates, and the header that names the client.
#include "handlers/backend/module.h"
#include "support.h"

namespace proxyd::config {
namespace {

std::string site_with(const std::string& backend, const std::string& route, const std::string& rest = "") {
  return "listeners: 80\nbackends: {app: {servers: 'a:1', " + backend + "}}\nroutes: [{" + route + "}]\n" +
         rest;
}

TEST(BackendChoice, SharesTakeNamesAddressesAndPercentages) {
  const Config config = accepted(
      site_with("", "backend: {'b:1': 5%, app: 93 %, 'c:1': 0, 'http://b:1': 2}, split_by: $cookie_s"));
  const auto& settings = config.routes.at(0).get<backend::Settings>();
  ASSERT_EQ(settings.shares.size(), 2);
  EXPECT_EQ(config.backends.at(settings.shares[0].backend).name, "b:1");
  EXPECT_EQ(settings.shares[0].weight, 7);
  EXPECT_EQ(config.backends.at(settings.backend.value()).name, "app");
}

TEST(BackendChoice, MistakesNameTheirCause) {
  const std::string plain = "backend: app";
  const std::vector<std::pair<std::string, std::string>> cases{
      {site_with("", "backend: {app: 0, 'b:1': 0}"), "at least one backend needs a share above 0"},
      {site_with("", "backend: {}"), "at least one backend needs a share above 0"},
      {site_with("", "backend: {app: 99.5}"), "write 995 and 5"},
      {site_with("", "backend: {app: -1}"), "is not a whole number"},
      {site_with("", "backend: {apq: 1}"), "did you mean \"app\""},
      {site_with("", "backend: {app: 1}, split_by: cookie_s"), "has no variable"},
      {site_with("", "backend: {app: 1}, split_by: $status"), "no value until the response"},
      {site_with("", "backend: {app: 1}, split_by: $2"), "this route uses $2"},
      {site_with("", "backend: app, rate: 1/s, rate_key: $1"), "this route uses $1"},
      {site_with("", "backend: app, rate: 1/s, rate_key: off"), "is not a key"},
      {site_with("balance: {hash: $3}", plain), "this route uses $3"},
      {site_with("balance: hash", plain), "needs a key"},
      {site_with("balance: {}", plain), "the key \"hash\" is missing"},
      {site_with("slots: atuo", plain), "is not `auto`, a number or `off`"},
      {site_with("slots: {min: 2000}", plain), "more than `max`, 1024"},
      {site_with("queue: {fair_by: remote_addr}", plain), "has no variable"},
      {site_with("queue: {fair_by: $4}", plain), "this route uses $4"},
      {site_with("retry_on: [200]", plain), "is not a status from 400 to 599"},
      {site_with("", plain, "clients: {real_ip_header: Forwarded}"), "holds plain addresses"},
      {site_with("", plain, "clients: {real_ip_header: X_Real_IP}"), "spell it with hyphens"},
      {site_with("", plain, "clients: {real_ip_header: proxy_protocol}"), "on the listener"},
  };
  for (const auto& [text, cause] : cases) EXPECT_PRED2(holds, refusal(text), cause) << text;
}

TEST(BackendChoice, SettingsWithoutEffectGetAWarning) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {site_with("", "backend: app, split_by: $cookie_s"), "no effect without shares"},
      {site_with("", "backend: app, rate_key: $cookie_s"), "no effect without `rate`"},
      {site_with("", "backend: {app: 95%, 'b:1': 10%}"), "do not add up to 100"},
      {site_with("retry_on: 503, retries: 0", "backend: app"), "`retries` is 0"},
      {site_with("", "backend: app", "clients: {real_ip_header: X-Real-IP}"), "believed from no one"},
      {kSmallest + "backends: {idle: {servers: [{address: 'a:1', weight: 0}]}}", "every request gets 503"},
  };
  for (const auto& [text, cause] : cases) {
    const Result<Loaded> loaded = load_text(schema(), text, kPath);
    ASSERT_TRUE(loaded) << loaded.error().message;
    ASSERT_EQ(loaded->warnings.size(), 1) << text;
    EXPECT_PRED2(holds, loaded->warnings[0], cause);
  }
}

}  // namespace
}  // namespace proxyd::config
