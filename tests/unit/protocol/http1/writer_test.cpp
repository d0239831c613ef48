#include "protocol/http1/writer.h"

#include <gtest/gtest.h>

namespace proxyd::http1 {
namespace {

TEST(Writer, CopiesNamesAndValuesOfEverySize) {
  std::string text;
  for (char c = '0'; c <= 'z'; ++c) text += c;
  for (size_t size = 0; size < text.size(); ++size) {
    const std::string name = text.substr(size);
    const std::string value = text.substr(0, size);
    Arena arena;
    http::ResponseHead head(arena);
    head.status = 200;
    head.reason = value;
    head.fields.add(name, value);
    Chain out;
    write_response_head(out, head, Delimiter::length, Persistence::implied);
    EXPECT_EQ(out.to_string(), concat("HTTP/1.1 200 ", value, "\r\n", name, ": ", value, "\r\n\r\n"));
  }
}

}  // namespace
}  // namespace proxyd::http1
