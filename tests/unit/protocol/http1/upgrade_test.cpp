#include <gtest/gtest.h>

#include "protocol/http1/request_parser.h"
#include "protocol/http1/response_parser.h"

namespace proxyd::http1 {
namespace {

// As NAME=VALUE; for each field that is left.
std::string offered(std::string_view upgrade, std::string_view connection = "Upgrade",
                    std::string_view version = "1.1") {
  Slice input = Slice::copy_of(concat("POST / HTTP/", version, "\r\nHost: a\r\nConnection: ", connection,
                                      "\r\nUpgrade: ", upgrade, "\r\n\r\n"));
  Arena arena;
  http::RequestHead head(arena);
  RequestParser parser;
  if (!parser.scan(input, kKiB) || parser.parse(input, head).fault != nullptr) return "refused";
  std::string text;
  for (const http::Field& field : head.fields) text += concat(field.name, '=', field.value, ';');
  return text;
}

bool switches(std::string_view fields, std::string_view offer) {
  const std::string text = concat("HTTP/1.1 101 Switching\r\n", fields, "\r\n\r\n");
  Arena arena;
  http::ResponseHead head(arena);
  ResponseParser parser;
  return parser.scan(text, kKiB) && parser.parse(text, {.upgrade_offer = offer}, head).fault == nullptr;
}

TEST(Upgrade, OffersAnyProtocolThatCarriesNoHttp) {
  EXPECT_EQ(offered("SPDY/3.1"), "Upgrade=SPDY/3.1;");
  EXPECT_EQ(offered("tcp,,H2C\r\nupgrade: TLS/1.3 , h2o"), "Upgrade=tcp, h2o;");
  for (const char* protocol :
       {"h2c", "H2", "h2c-14", "h3", "h3-29", "HTTP-draft-04/2.0", "HTTP/2.0", "http/1.1", "tls", "TLS/1.0",
        "h2c;a", "a h2c", "\"h2c\"", "h2c\v", "a/", "/1", "", "h2c\r\nHTTP2-Settings: AA"}) {
    EXPECT_EQ(offered(protocol), "") << protocol;
  }
}

TEST(Upgrade, NeedsHttp11AndItsConnectionOption) {
  EXPECT_EQ(offered("tcp", "keep-alive"), "");
  EXPECT_EQ(offered("tcp", "Upgrade", "1.0"), "");
}

TEST(Upgrade, OffersSixteenProtocolsAtMost) {
  std::string list = "p1";
  for (int count = 2; count <= 16; ++count) list += concat(", p", count);
  EXPECT_EQ(offered(list), concat("Upgrade=", list, ';'));
  EXPECT_EQ(offered(list + ", p17"), concat("Upgrade=", list, ';'));
  EXPECT_TRUE(switches("Upgrade: " + list, list));
  EXPECT_FALSE(switches("Upgrade: " + list + ", p1", list));
}

TEST(Upgrade, SwitchesOnlyToWhatWasOffered) {
  EXPECT_TRUE(switches("Upgrade: spdy/3.1", "tcp, SPDY/3.1"));
  for (const char* fields : {"Upgrade: h2c", "Upgrade: tcp, h2c", "Upgrade: tcp\r\nUpgrade: TLS/1.2",
                             "Upgrade: tc", "Upgrade:", "A: b"}) {
    EXPECT_FALSE(switches(fields, "tcp, SPDY/3.1")) << fields;
  }
  EXPECT_FALSE(switches("Upgrade: tcp", ""));
}

}  // namespace
}  // namespace proxyd::http1
