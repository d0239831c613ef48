#include "protocol/cgi/response_parser.h"

#include <gtest/gtest.h>

#include "protocol/http/response_faults.h"

namespace proxyd::cgi {
namespace {

// Gives the fault's cause, or else the status, the reason, the fields' names and the framing.
std::string summary(std::string_view output, bool to_head = false, uint64_t max_header = 100) {
  ResponseParser parser;
  for (size_t size = 0; !parser.scan(output.substr(0, size), max_header); ++size) {
    if (size == output.size()) return "unfinished";
  }
  Arena arena;
  http::ResponseHead head(arena);
  if (const http::Fault* fault = parser.parse(output, to_head, head)) return std::string(fault->cause);
  std::string text = concat(head.status, ' ', head.reason);
  for (const http::Field& field : head.fields) text += concat(", ", field.name);
  if (head.framing.content_length) text += concat(", length ", *head.framing.content_length);
  return head.framing.has_body ? concat(text, ", body ", output.substr(parser.size())) : text;
}

TEST(CgiResponse, TakesItsStatusFromStatusOrLocation) {
  EXPECT_EQ(summary("A: 1\n\nx"), "200 OK, A, body x");
  EXPECT_EQ(summary("\r\nx"), "200 OK, body x");
  EXPECT_EQ(summary("Location: /\r\n\r\nx"), "302 Found, Location, body x");
  EXPECT_EQ(summary("Location: /\nstatus: 201\n\nx"), "201 Created, Location, body x");
  EXPECT_EQ(summary("Status: 404  Lost\nStatus: 200\n\nx"), "404 Lost, body x");
}

TEST(CgiResponse, RefusesAStatusThatIsNotFinal) {
  for (const char* status : {"", "20", "2000", "200OK", "+20", "abc", "101 Switching", "199"})
    EXPECT_EQ(summary(concat("Status: ", status, "\n\n")),
              "the response's Status is malformed, or is below 200");
}

TEST(CgiResponse, HasABodyOnlyWhereHttpAllowsOne) {
  EXPECT_EQ(summary("Content-Length: 1\n\nx"), "200 OK, length 1, body x");
  EXPECT_EQ(summary("Content-Length: 1\n\nx", true), "200 OK, length 1");
  EXPECT_EQ(summary("Content-Length: 0\n\nx"), "200 OK, length 0");
  EXPECT_EQ(summary("Status: 204\nContent-Length: 1\n\nx"), "204 No Content");
  EXPECT_EQ(summary("Status: 304\nContent-Length: 1\n\nx"), "304 Not Modified, length 1");
}

TEST(CgiResponse, DropsWhatBelongsToAConnection) {
  EXPECT_EQ(summary("Transfer-Encoding: chunked\nContent-Length: 9\n\nx"), "200 OK, body x");
  EXPECT_EQ(summary("Connection: a\nA: 1\nUpgrade: b\n\nx"), "200 OK, body x");
  EXPECT_EQ(summary("Status: 426 Up\nUpgrade: b\n\nx"), "426 Up, Upgrade, body x");
}

TEST(CgiResponse, RefusesAMalformedOrLargeHead) {
  for (const char* output : {"Hello\n\n", "HTTP/1.1 200 OK\n\n", "A: 1\rB: 2\n\n", "A: 1\n folded\n\n"})
    EXPECT_EQ(summary(output), http::kMalformedResponseHead.cause) << output;
  EXPECT_EQ(summary("Content-Length: 1\nContent-Length: 2\n\n"), http::kBadResponseLength.cause);
  EXPECT_EQ(summary("A: 1\n"), "unfinished");
  EXPECT_EQ(summary("A: 1\n\nx", false, 6), "200 OK, A, body x");
  EXPECT_EQ(summary("A: 1\n\nx", false, 5), http::kLargeResponseHead.cause);
}

}  // namespace
}  // namespace proxyd::cgi
