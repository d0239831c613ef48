#include "request/routing/matcher.h"

#include <gtest/gtest.h>

#include "support/fake_site.h"

namespace proxyd::routing {
namespace {

// `keys` are a route's matchers, as in "path: /a". The client sends X-Plan: gold.
std::string why_not(std::string_view keys, std::string_view target, std::string_view host = "example.com") {
  test::FakeSite site(concat("routes: [{respond: 200, ", keys, "}]"));
  test::FakeRequest& sent = site.prepare("GET", target, host);
  sent.head.fields.add("X-Plan", "gold");
  const std::span<const RouteEntry> entries = site.table().entries();
  const auto matches = [&sent](const RouteEntry& entry) {
    return entry.matchers.why_not(sent.begun()).empty();
  };
  const bool has_match = std::ranges::any_of(entries, matches);
  EXPECT_EQ(site.send(sent).status == 200, has_match) << "the router disagrees on " << keys;
  return has_match ? "" : entries.front().matchers.why_not(sent.request);
}

// Whether proxyd warns that the last of these routes can never match.
bool is_hidden(const std::vector<std::string_view>& routes) {
  std::string text = "routes:\n";
  for (const std::string_view keys : routes) text += concat("- {respond: 200, ", keys, "}\n");
  return std::ranges::any_of(test::load_site(text).warnings, [&routes](const std::string& warning) {
    return warning.find(concat("site.yaml:", routes.size() + 2, ':')) != kNowhere &&
           warning.find("can never match") != kNowhere;
  });
}

TEST(Matchers, APathEndsAtASlash) {
  for (const std::string_view target : {"/api", "/api/", "/api/v1?x", "/%61pi", "/x/../api"})
    EXPECT_EQ(why_not("path: /api", target), "") << target;
  for (const std::string_view target : {"/apis", "/API", "/", "/x/api"})
    EXPECT_EQ(why_not("path: /api", target), "the path is not under /api") << target;
}

TEST(Matchers, AWildcardTakesSubdomainsAndNotTheDomainItself) {
  for (const std::string_view host : {"a.example.com", "a.b.example.com", "A.Example.com:8080"})
    EXPECT_EQ(why_not("host: '*.example.com'", "/", host), "") << host;
  for (const std::string_view host : {"example.com", "badexample.com", ""})
    EXPECT_NE(why_not("host: '*.example.com'", "/", host), "") << host;
}

TEST(Matchers, AHostMayEndInAWildcardOrBeAnExpression) {
  constexpr std::string_view kHosts = R"(host: [one.test, 'auth.*', '~^Shop\d+\.test$'])";
  for (const std::string_view host : {"one.test", "auth.a", "AUTH.a.b:1", "shop12.test."})
    EXPECT_EQ(why_not(kHosts, "/", host), "") << host;
  for (const std::string_view host : {"auth", "auth.", "oauth.a", "shop.test", "shop1.test.a", ""})
    EXPECT_NE(why_not(kHosts, "/", host), "") << host;
}

TEST(Matchers, EachSaysWhyItFailed) {
  const std::vector<std::pair<std::string_view, std::string_view>> cases{
      {"name: any", ""},
      {"scheme: https", "the scheme is not https"},
      {"host: [a, b], path: /x", "the host is not a or b"},
      {"path: [/a, /b]", "the path is not under /a or /b"},
      {"path: [/a, /page]", ""},
      {"path_exact: /page/", "the path is not /page/"},
      {"path_prefix: /pa", ""},
      {"path_prefix: /page/", "the path does not start with /page/"},
      {"path_regex: '[.]php$'", "the path does not match [.]php$"},
      {"path: /page, methods: [POST, PUT]", "the method is not POST or PUT"},
      {"client: private", "the client 192.0.2.1 is not in `client`"},
      {"client: 192.0.2.0/24", ""},
      {"internal: true", "it is internal, and the request was not rerouted"},
      {"when_file: /no/such/file", "/no/such/file does not exist"},
      {"when_file: /", ""},
      {"when: {$http_x_plan: gold, $arg_v: ['2', '~^3']}", ""},
      {"when: {$http_x_plan: Gold}", R"(`when` fails: $http_x_plan is "gold", not "Gold")"},
      {"when: {$http_x_plan: '~*^GOLD$'}", ""},
      {"when: {$http_x_plan: true, $cookie_a: true}", "`when` fails: $cookie_a is empty, not set"},
      {"when: {$http_x_plan: 'true'}", R"(`when` fails: $http_x_plan is "gold", not "true")"},
      {"when: {$cookie_a: false}", ""},
      {"when: [{$cookie_a: true}, {$arg_v: '31'}]", ""},
      {"when: {'$request_method $uri': 'GET /page'}", ""},
      {"unless: {$http_x_plan: gold}", R"(`unless` holds: $http_x_plan is "gold")"},
      {"unless: {$http_x_plan: gold, $cookie_a: true}", ""},
      {"path_regex: '^/(?<first>.)(.)', when: {$first: p, $2: a}", ""}};
  for (const auto& [keys, reason] : cases) EXPECT_EQ(why_not(keys, "/page?v=31"), reason) << keys;
}

TEST(Matchers, OnlyTheRouteThatMatchesSetsGroups) {
  test::FakeSite site(R"(
routes:
  - {path_regex: '^/(?<kind>u)(s)', when: {$2: x}, respond: 200}
  - {host: '~^(?<site>\w+)\.(\w+)', path_regex: '/(\d+)', when: {$arg_a: '~(?<letter>[a-z])'},
     redirect: '/$1/$2/$site/$letter/$kind'}
)");
  EXPECT_EQ(site.get("/users/7?a=1b").fields.joined("Location"), "/7/com/example/b/");
}

// Each pair's first hides its second, and not the other way round.
TEST(HiddenRoutes, AreThoseThatAWiderRouteComesBefore) {
  const std::vector<std::pair<std::string_view, std::string_view>> cases{
      {"name: any", "path: /a"},
      {"name: any", "path_regex: x"},
      {"path: /a", "path: /a/b"},
      {"path: /a", "path_exact: /a"},
      {"path: /a", "path: /a, methods: GET"},
      {"path: /a", "path_prefix: /a/"},
      {"path_prefix: /a", "path: /a"},
      {"path_prefix: /a", "path_prefix: /ab"},
      {"path: [/a, /b]", "path: /b"},
      {"methods: [GET, PUT]", "methods: PUT"},
      {"host: 'a.*'", "host: a.test"},
      {"host: 'a.*'", "host: 'a.b.*'"},
      {"host: '~^a'", "host: a.test"},
      {"client: private", "client: 10.1.0.0/16"},
      {"client: loopback", "client: [127.0.0.0/8, '::1']"},
      {"name: any", "when_file: /x"},
      {"when: {$arg_a: true}", "when: {$arg_a: x}"},
      {"when: {$arg_a: '~^x'}", "when: {$arg_a: [x1, x2]}"},
      {"when: {$arg_a: x}", "when: {$arg_a: x, $arg_b: y}"},
      {"when: [{$arg_a: x}, {$arg_b: y}]", "when: {$arg_b: y}"},
      {"unless: {$arg_a: x}", "unless: {$arg_a: [x, y]}"}};
  for (const auto& [wide, narrow] : cases) {
    EXPECT_TRUE(is_hidden({wide, narrow})) << wide;
    EXPECT_TRUE(is_hidden({narrow, narrow})) << narrow;
    EXPECT_FALSE(is_hidden({narrow, wide})) << narrow;
  }
  EXPECT_TRUE(is_hidden({"path: /a", "path: /b", "path: [/a/1, /b/1]"}));
  EXPECT_TRUE(is_hidden({"when: {$arg_a: x}, unless: {$arg_a: true}"}));
}

TEST(HiddenRoutes, AreNotThoseThatOnlyLookAlike) {
  const std::vector<std::pair<std::string_view, std::string_view>> cases{
      {"path: /a", "path: /ab"},
      {"path_regex: a", "path_regex: b"},
      {"path: [/a, /b]", "path: [/b, /c]"},
      {"host: 'a.*'", "host: '*.a'"},
      {"internal: true", "internal: false"},
      {"when: {$arg_a: x}", "when: {$arg_b: x}"},
      {"when: {$arg_a: x}", "unless: {$arg_a: x}"},
      {"when: {$arg_a: true}", "when: {$arg_a: false}"},
      {"when_file: /x", "when_file: /y"},
      {"path_regex: '(a)', host: '~(.)(.)', when: {$2: x}",
       "path_regex: '(a)', host: '~(.).(.)', when: {$2: x}"}};
  for (const auto& [one, other] : cases) {
    EXPECT_FALSE(is_hidden({one, other})) << one;
    EXPECT_FALSE(is_hidden({other, one})) << other;
  }
}

}  // namespace
}  // namespace proxyd::routing
