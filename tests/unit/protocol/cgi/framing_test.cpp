#include <gtest/gtest.h>

#include "protocol/cgi/fastcgi.h"
#include "protocol/cgi/uwsgi.h"

namespace proxyd::cgi {
namespace {

using namespace std::string_literals;

enum RecordType : char { begin_request = 1, end_request = 3, params, input, output, error_text };

std::string record(RecordType type, std::string_view content, char padding = 0) {
  const size_t size = content.size();
  const std::string header{1, type, 0, 1, static_cast<char>(size >> 8), static_cast<char>(size), padding, 0};
  return concat(header, content, std::string(padding, 'p'));
}

std::string end_record(char status) { return record(end_request, std::string{0, 0, 0, 9, status, 0, 0, 0}); }

std::string head_of(std::string_view records) {
  return concat(record(begin_request, "\0\1\0\0\0\0\0\0"s), records, record(params, ""));
}

std::optional<std::string> written(auto write_head, std::initializer_list<http::Field> list) {
  Arena arena;
  http::Fields variables(arena);
  for (const http::Field& variable : list) variables.add(variable);
  Chain out;
  return write_head(out, variables) ? std::optional(out.to_string()) : std::nullopt;
}

struct Records : fastcgi::RecordReader {
  explicit Records(std::string_view bytes, size_t piece_size = 1) {
    for (size_t at = 0; at < bytes.size(); at += piece_size) {
      Slice arrived = Slice::copy_of(bytes.substr(at, piece_size));
      for (Piece piece; (piece = read(arrived)).kind != Piece::Kind::none;)
        (piece.kind == Piece::Kind::output ? text : errors) += piece.bytes.view();
    }
  }
  std::string_view cause() const { return fault() != nullptr ? fault()->cause : ""; }

  std::string text;
  std::string errors;
};

TEST(FastCgiWriter, UsesFourBytesForALengthOver127) {
  const std::string value(127, 'v');
  EXPECT_EQ(written(fastcgi::write_head, {{"A", value}, {"B", value + "v"}, {"C", ""}}),
            head_of(record(params, concat("\1\177A", value, "\1\200\0\0\200B"s, value, "v\1\0C"s))));
}

TEST(FastCgiWriter, NeverSplitsAVariable) {
  const std::string largest(65'529, 'v');
  EXPECT_EQ(written(fastcgi::write_head, {{"A", "1"}, {"B", largest}}),
            head_of(record(params, "\1\1A1") + record(params, "\1\200\0\377\371B"s + largest)));
  EXPECT_FALSE(written(fastcgi::write_head, {{"B", largest + "v"}}));
}

TEST(FastCgiWriter, EndsABodyOnlyWhenTold) {
  const std::string full(65'535, 'b');
  Chain out;
  fastcgi::write_body(out, {});
  fastcgi::write_body(out, Slice::copy_of(full + "c"));
  fastcgi::write_body_end(out);
  EXPECT_EQ(out.to_string(), record(input, full) + record(input, "c") + record(input, ""));
}

TEST(UwsgiWriter, WritesOnePacketOrNothing) {
  EXPECT_EQ(written(uwsgi::write_head, {{"A", "xy"}, {"B", ""}}), "\0\14\0\0\1\0A\2\0xy\1\0B\0\0"s);
  const std::string largest(65'530, 'v');
  EXPECT_EQ(written(uwsgi::write_head, {{"A", largest}}), "\0\377\377\0\1\0A\372\377"s + largest);
  EXPECT_FALSE(written(uwsgi::write_head, {{"A", largest + "v"}}));
}

TEST(RecordReader, SeparatesOutputFromErrorsInAnySplit) {
  const std::string bytes = record(output, "ab", 6) + record(error_text, "oops") + record(output, "c") +
                            record(output, "", 1) + end_record(0) + record(output, "late");
  for (size_t piece_size = 1; piece_size <= bytes.size(); ++piece_size) {
    const Records records(bytes, piece_size);
    EXPECT_EQ(records.text + "|" + records.errors, "abc|oops") << piece_size;
    EXPECT_TRUE(records.ended() && records.fault() == nullptr) << piece_size;
  }
}

TEST(RecordReader, EndsOnlyWithAWholeEndRecord) {
  EXPECT_FALSE(Records(record(output, "a") + record(output, "")).ended());
  EXPECT_FALSE(Records(end_record(0).substr(0, 15)).ended());
  EXPECT_FALSE(Records(end_record(2)).ended());
}

TEST(RecordReader, SaysWhatIsWrong) {
  EXPECT_EQ(Records("HTTP/1.1 400").cause(), "the server answered in HTTP, and not in FastCGI");
  EXPECT_EQ(Records("SSH-2.0-x").cause(), "the server's answer is not FastCGI");
  EXPECT_EQ(Records(end_record(2)).cause(), "the FastCGI server says that it is overloaded");
  EXPECT_EQ(Records(end_record(3)).cause(), "the FastCGI server rejected the request");
  for (const std::string& bad : {record(params, "a"), record(end_request, "short"), "\1\6\0\2\0\0\0\0"s})
    EXPECT_EQ(Records(record(output, "a") + bad).cause(), "a FastCGI record is malformed");
}

}  // namespace
}  // namespace proxyd::cgi
