#include "services/telemetry/redactor.h"

#include <gtest/gtest.h>

#include "core/base/text.h"

namespace proxyd::telemetry {
namespace {

const std::string kId = "3f0c9b6e1d7a4c58a2e4f6b8091d3c57";

class Redaction : public testing::Test {
 protected:
  void serve_at(const std::string& path) { redactor_.learn_status_paths({{.status_path = path}}); }
  std::string logged(const std::string& text) { return std::string(redactor_.redact(text, arena_)); }

  Arena arena_;
  Redactor redactor_;
};

TEST_F(Redaction, ShortensATicketHoweverItsPathIsSpelt) {
  serve_at("/api/Tickets");
  for (const std::string front :
       {"/api/Tickets/", "//API//tickets/./", "/api/x/../%54ickets%2f", "\\api\\tickets\\",
        "/login?next=%252Fapi%252FTickets%252F", "https://a.test/api/Tickets?id="}) {
    EXPECT_EQ(logged(concat("GET ", front, kId, "/result?a=1 HTTP/1.1")),
              concat("GET ", front, "3f0c9b6e.../result?a=1 HTTP/1.1"));
  }
}

TEST_F(Redaction, ShortensAnIdHoweverItIsSpelt) {
  serve_at("/t");
  EXPECT_EQ(logged("/t/3F0C9B6E1D7A4C58A2E4F6B8091D3C57"), "/t/3F0C9B6E...");
  EXPECT_EQ(logged("/t/%33f0c9b6e1d7%614c58a2e4f%36b8091d3c57%"), "/t/%33f0c9b6e...%");
  EXPECT_EQ(logged(concat("/t/", kId, "0,", kId.substr(0, 16), ',', kId.substr(0, 15))),
            "/t/3f0c9b6e...,3f0c9b6e...,3f0c9b6e1d7a4c5");
}

TEST_F(Redaction, LeavesOtherDigestsWhole) {
  EXPECT_EQ(logged("/_jobs/" + kId), "/_jobs/" + kId);
  serve_at("/api/t");
  for (const std::string front : {"/assets/", "/api/thumbs/", "/t/api/"})
    EXPECT_EQ(logged(front + kId), front + kId);
}

TEST_F(Redaction, RemembersTheLast512Paths) {
  for (int number = 0; number <= 512; ++number) serve_at(concat("/q", number));
  serve_at("/q512");
  EXPECT_EQ(logged("/q0/" + kId), "/q0/" + kId);
  EXPECT_EQ(logged("/q1/" + kId), "/q1/3f0c9b6e...");
}

TEST_F(Redaction, DropsUserinfoAndNoOtherAtSign) {
  EXPECT_EQ(logged("GET http://me:p@ss@a.test/b@c HTTP/1.1"), "GET http://a.test/b@c HTTP/1.1");
  for (const std::string text :
       {"", "/", "://", "GET /@me HTTP/1.1", "https://a.test/@me", "https://a.test?me@b"})
    EXPECT_EQ(logged(text), text);
}

}  // namespace
}  // namespace proxyd::telemetry
