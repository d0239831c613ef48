#include "request/routing/route_table.h"

#include <gtest/gtest.h>

#include "core/base/text.h"
#include "support/fake_site.h"
#include "support/holds.h"

namespace proxyd::routing {
namespace {

class Site : test::FakeSite {
 public:
  using FakeSite::FakeSite;

  // The body of the answer, or the status if there is none.
  std::string ask(std::string_view target, std::string_view host = "example.com",
                  std::string_view method = "GET") {
    const test::FakeRequest& sent = send(prepare(method, target, host));
    if (sent.fault) return concat(sent.fault->status());
    return sent.text.empty() ? concat(sent.status, sent.fields.joined("location")) : sent.text;
  }

  const request::Route& route_for(std::string_view target) {
    return table().find(prepare("GET", target).begun());
  }
};

TEST(RouteTable, TheFirstRouteInTheFileWinsWhateverItsKindOfHost) {
  Site site(R"(routes:
- {path: /first, respond: {status: 200, body: any}}
- {host: '*.example.com', path: /wide, respond: {status: 200, body: wildcard}}
- {host: www.example.com, respond: {status: 200, body: exact}}
- {host: '*.com', respond: {status: 200, body: com}}
- {methods: GET, respond: {status: 200, body: rest}})");
  EXPECT_EQ(site.ask("/first", "www.example.com"), "any");
  EXPECT_EQ(site.ask("/wide", "www.example.com"), "wildcard");
  EXPECT_EQ(site.ask("/", "WWW.example.com.:80"), "exact");
  EXPECT_EQ(site.ask("/", "a.example.com"), "com");
  EXPECT_EQ(site.ask("/", "example.org"), "rest");
  EXPECT_EQ(site.ask("/", "example.org", "HEAD"), "200");
  EXPECT_EQ(site.ask("/", "example.org", "POST"), "404");
}

TEST(RouteTable, CapturesReachTheAction) {
  Site site("routes: [{path_regex: '^/old/(.*)/(.*)', redirect: {to: /new/$2/$1, status: 302}}]");
  EXPECT_EQ(site.ask("/old/a%20b/c"), "302/new/c/a%20b");
}

TEST(RouteTable, AGuardRefusesTheSpellingsThatServersReadAsItsPath) {
  Site site(R"(routes:
- {path: /admin, allow: 10.0.0.0/8, respond: {status: 200, body: admin}}
- {path_exact: /secret, respond: 404}
- {respond: {status: 200, body: public}})");
  for (const std::string_view target : {"/admin", "/ADMIN/x", "/admin;x", "//admin", "/%61dmin", "/admin\\x"})
    EXPECT_EQ(site.ask(target), "403") << target;
  for (const std::string_view target : {"/secret", "/Secret", "/secret/"})
    EXPECT_EQ(site.ask(target), "404") << target;
  for (const std::string_view target : {"/administrator", "/x/admin", "/secret/x"})
    EXPECT_EQ(site.ask(target), "public") << target;
}

TEST(RouteTable, AGuardThatAdmitsTheClientTakesNoOtherSpelling) {
  Site site(R"(routes:
- {path: /admin, allow: 192.0.2.1, respond: {status: 200, body: admin}}
- {respond: {status: 200, body: public}})");
  EXPECT_EQ(site.ask("/admin"), "admin");
  EXPECT_EQ(site.ask("/ADMIN"), "public");
}

TEST(RouteTable, AnOptionAddsAHandlerOnlyToTheRoutesThatHaveIt) {
  Site site(R"(route_defaults: {compress: off}
routes:
- {path: /plain, respond: 200}
- {path: /guarded, respond: 200, deny: 10.0.0.1}
- {path: /marked, respond: 200, response_headers: {set: {X-A: b}}}
- {path: /quiet, respond: 200, access_log: false})");
  const request::Route& plain = site.route_for("/plain");
  EXPECT_EQ(site.route_for("/guarded").handlers.size(), plain.handlers.size() + 1);
  EXPECT_EQ(site.route_for("/guarded").error_handlers.size(), plain.error_handlers.size());
  EXPECT_EQ(site.route_for("/marked").handlers.size(), plain.handlers.size() + 1);
  EXPECT_EQ(site.route_for("/marked").error_handlers.size(), plain.error_handlers.size() + 1);
  EXPECT_EQ(site.route_for("/quiet").handlers.size(), plain.handlers.size());
  EXPECT_TRUE(plain.is_logged);
  EXPECT_FALSE(site.route_for("/quiet").is_logged);
}

TEST(RouteTable, TheRoutesForJobTicketsComeBeforeThoseInTheFile) {
  Site site("jobs: {work: {backend: 'a:1'}}\nroutes: [{path: /work, job: work}, {respond: 200}]");
  EXPECT_NE(&site.route_for("/_jobs/x"), &site.route_for("/"));
  EXPECT_EQ(&site.route_for("/_jobsx"), &site.route_for("/"));
}

std::vector<std::string> warnings_for(std::string_view first, std::string_view second) {
  return test::load_site(concat("routes:\n- {", first, ", respond: 200}\n- {", second, ", respond: 200}"))
      .warnings;
}

TEST(ShadowedRoutes, AreReportedOnlyIfNoRequestCanReachThem) {
  using Pairs = std::vector<std::pair<std::string_view, std::string_view>>;
  for (const auto& [first, second] : Pairs{{"path: /a", "path: /a/b"},
                                           {"path: /a", "path_exact: /a/"},
                                           {"host: '*.a.com'", "host: x.y.a.com, path: /b"},
                                           {"host: '*.a.com'", "host: '*.b.a.com'"},
                                           {"host: [a.com, b.com]", "host: [b.com, a.com], path_regex: x"},
                                           {"path_regex: x", "host: a.com, path_regex: x"},
                                           {"methods: GET", "methods: HEAD"}}) {
    const std::vector<std::string> warnings = warnings_for(first, second);
    ASSERT_EQ(warnings.size(), 1) << second;
    EXPECT_TRUE(test::holds(warnings[0], "can never match, because the one on line 3"));
  }
  for (const auto& [first, second] : Pairs{{"path: /a", "path: /ab"},
                                           {"path_exact: /a", "path: /a"},
                                           {"host: '*.a.com'", "host: [x.a.com, a.com]"},
                                           {"host: a.com", "host: '*.a.com'"},
                                           {"path_regex: /a", "path_exact: /a"},
                                           {"methods: HEAD", "methods: GET"}})
    EXPECT_TRUE(warnings_for(first, second).empty()) << second;
}

}  // namespace
}  // namespace proxyd::routing
