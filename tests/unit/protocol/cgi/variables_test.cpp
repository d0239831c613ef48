#include "protocol/cgi/variables.h"

#include <gtest/gtest.h>

namespace proxyd::cgi {
namespace {

class CgiVariables : public testing::Test {
 protected:
  // Gives the variables whose names start with `prefix`, in order.
  std::string collected(std::string_view prefix, Upgrade upgrade = Upgrade::drop) {
    http::Fields all(arena_);
    collect_variables(head_, *given_, "default:81", upgrade, all);
    std::string text;
    for (const http::Field& variable : all) {
      if (variable.name.starts_with(prefix)) text += concat('[', variable.name, '=', variable.value, ']');
    }
    return text;
  }

  void add_headers(std::initializer_list<http::Field> headers) {
    for (const http::Field& header : headers) head_.fields.add(header.name, header.value);
  }

  Arena arena_;
  http::RequestHead head_{arena_};
  http::Fields* given_ = &make_variables({}, arena_);
};

TEST_F(CgiVariables, ComeFromTheHead) {
  EXPECT_EQ(collected("SERVER_NAME") + collected("HTTP_"), "[SERVER_NAME=default][HTTP_HOST=default:81]");
  EXPECT_EQ(collected("QUERY") + collected("CONTENT"), "[QUERY_STRING=]");
  head_.target = "/a?b=%20?c";
  head_.framing = {true, 5};
  add_headers({{"content-type", "a/b"}});
  EXPECT_EQ(collected("QUERY"), "[QUERY_STRING=b=%20?c]");
  EXPECT_EQ(collected("CONTENT"), "[CONTENT_LENGTH=5][CONTENT_TYPE=a/b]");
}

TEST_F(CgiVariables, JoinRepeatedHeadersAndDropLookalikes) {
  add_headers({{"X_A", "0"}, {"X-A", "1"}, {"Cookie", "a"}, {"x-a", "2"}, {"X.A", "0"}, {"cookie", "b"}});
  add_headers({{"X-a", "3"}, {"Content_Type", "0"}});
  EXPECT_EQ(collected("HTTP_"), "[HTTP_HOST=default:81][HTTP_X_A=1, 2, 3][HTTP_COOKIE=a; b]");
  EXPECT_EQ(collected("CONTENT"), "");
}

TEST_F(CgiVariables, ThatAreGivenReplaceTheHeads) {
  add_headers({{"X-A", "client"}});
  for (const char* name : {"HTTP_X_A", "HTTP_HOST", "QUERY_STRING", "SCRIPT_NAME"}) {
    set_variable(*given_, name, "route");
    EXPECT_EQ(collected(name), concat('[', name, "=route]"));
  }
}

TEST_F(CgiVariables, OfferAnUpgradeOnlyWhereItCanBeCarried) {
  add_headers({{"Upgrade", "websocket"}});
  EXPECT_EQ(collected("HTTP_"), "[HTTP_HOST=default:81]");
  EXPECT_EQ(collected("HTTP_", Upgrade::pass),
            "[HTTP_HOST=default:81][HTTP_CONNECTION=Upgrade][HTTP_UPGRADE=websocket]");
}

TEST_F(CgiVariables, HaveAnEmptyPathInfoExceptForPhp) {
  EXPECT_EQ(collected("PATH_INFO") + collected("REDIRECT") + collected("HTTPS"), "[PATH_INFO=]");
  given_ = &make_variables({.script_name = "/a.php", .document_root = "/srv", .scheme = "https"}, arena_);
  EXPECT_EQ(collected("PATH_INFO") + collected("REDIRECT") + collected("HTTPS"),
            "[REDIRECT_STATUS=200][HTTPS=on]");
}

TEST(CgiPort, IsTheAuthoritysOrTheSchemes) {
  EXPECT_EQ(port_of("a:81", "https"), "81");
  EXPECT_EQ(port_of("[::1]:81", "http"), "81");
  EXPECT_EQ(port_of("[::1]", "https"), "443");
  EXPECT_EQ(port_of("a:", "http"), "80");
}

}  // namespace
}  // namespace proxyd::cgi
