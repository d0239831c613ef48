#include "protocol/http/grpc.h"

#include <gtest/gtest.h>

namespace proxyd::grpc {
namespace {

using namespace std::chrono_literals;
using namespace std::string_literals;
using http::FaultKind;

std::string text_of(const http::Fields& fields) {
  std::string text;
  for (const http::Field& field : fields) text += concat('[', field.name, ": ", field.value, ']');
  return text;
}

std::optional<uint64_t> health_status_of(std::string_view message) {
  return health_status_in(concat("\0\0\0\0"s, static_cast<char>(message.size()), message));
}

TEST(Grpc, KnowsItsTypeFromGrpcWebs) {
  const auto is_grpc = [](std::string_view type) {
    Arena arena;
    http::Fields fields(arena);
    fields.add("Content-Type", type);
    return has_grpc_type(fields);
  };
  for (const char* type : {"application/grpc", "Application/GRPC+proto", "application/grpc;a=b"})
    EXPECT_TRUE(is_grpc(type)) << type;
  for (const char* type : {"", "application/grp", "application/grpc-web", "application/grpc-web+proto"})
    EXPECT_FALSE(is_grpc(type)) << type;
}

TEST(GrpcTimeout, IsANumberAndAUnit) {
  EXPECT_EQ(parse_timeout("0n"), 0ns);
  EXPECT_EQ(parse_timeout("2m"), 2ms);
  EXPECT_EQ(parse_timeout("2M"), 2min);
  EXPECT_EQ(parse_timeout("8760H"), kLongestTimeout);
  for (const char* text : {"", "S", "1", "1s", "-1S", "1 S", "1.5S", "8761H", "99999999999999999999n"})
    EXPECT_FALSE(parse_timeout(text)) << text;
}

TEST(GrpcTimeout, IsRoundedUpToEightDigits) {
  Arena arena;
  EXPECT_EQ(format_timeout(-1s, arena), "1n");
  EXPECT_EQ(format_timeout(99'999'999ns, arena), "99999999n");
  EXPECT_EQ(format_timeout(100ms + 1ns, arena), "100001u");
  EXPECT_EQ(format_timeout(kLongestTimeout, arena), "31536000S");
}

TEST(GrpcStatus, FollowsTheFault) {
  const auto status_for = [](FaultKind kind) {
    Arena arena;
    http::Fields trailers(arena);
    add_status(trailers, {kind, "cause"});
    return int{status_in(trailers).value_or(0)};
  };
  EXPECT_EQ(status_for(FaultKind::stream_cancelled), 1);
  EXPECT_EQ(status_for(FaultKind::deadline_exceeded), 4);
  EXPECT_EQ(status_for(FaultKind::denied), 7);
  EXPECT_EQ(status_for(FaultKind::route_rate), 8);
  EXPECT_EQ(status_for(FaultKind::not_found), 12);
  EXPECT_EQ(status_for(FaultKind::stream_reset), 13);
  EXPECT_EQ(status_for(FaultKind::stream_timeout), 14);
  EXPECT_EQ(status_for(FaultKind::unauthorized), 16);
}

TEST(GrpcStatus, ReplacesAnErrorPageAndHidesAServersFault) {
  Arena arena;
  http::ResponseHead head(arena);
  head.status = 502;
  head.framing = {true, 9};
  head.fields.add("Content-Type", "text/html");
  head.fields.add("Retry-After", "1");
  const http::Fault fault{FaultKind::connect_failed, "a secret"};
  make_trailers_only(head, &fault);
  EXPECT_TRUE(head.status == 200 && !head.framing.has_body && !head.framing.content_length);
  EXPECT_EQ(text_of(head.fields),
            "[Retry-After: 1][content-type: application/grpc][grpc-status: 14]"
            "[grpc-message: proxyd: 502 connection_refused]");
}

TEST(GrpcStatus, OfARouteIsKeptIfItIsValid) {
  const auto sent_for = [](std::string_view chosen) {
    Arena arena;
    http::ResponseHead head(arena);
    head.status = 403;
    head.fields.add("Grpc-Status", chosen);
    make_trailers_only(head, nullptr);
    return std::string(head.fields.joined("grpc-status"));
  };
  EXPECT_EQ(sent_for("5"), "5");
  EXPECT_EQ(sent_for("x"), "7");
}

TEST(GrpcHealth, AsksForAServiceByName) {
  EXPECT_EQ(health_request(""), "\0\0\0\0\0"s);
  EXPECT_EQ(health_request("x.Y"), "\0\0\0\0\5\12\3x.Y"s);
  const std::string name(300, 'x');
  EXPECT_EQ(health_request(name), "\0\0\0\1\57\12\254\2"s + name);
}

TEST(GrpcHealth, ReadsOneWholeMessage) {
  EXPECT_EQ(health_status_of(""), 0U);
  EXPECT_EQ(health_status_of("\10\1"), 1U);
  EXPECT_EQ(health_status_of("\10\1\22\2ok"), 1U);
  EXPECT_NE(health_status_of("\10\1\10\2"), 1U);
  for (const char* message : {"\10", "\10\201", "\10\1\22\5ok"}) EXPECT_FALSE(health_status_of(message));
  for (const std::string& body : {""s, "\0\0\0\0"s, "\1\0\0\0\2\10\1"s, "\0\0\0\0\3\10\1"s})
    EXPECT_FALSE(health_status_in(body));
}

TEST(Grpc, TakesOnlyStrictBase64InABinaryField) {
  for (const std::string_view value : {"", "QQ", "QQ==", "QUI", "QUI=", "QUJD", "+/+/"})
    EXPECT_FALSE(is_bad_binary_field({"a-bin", value})) << value;
  for (const std::string_view value : {"!", "Q", "QR", "QQ=", "QUJ", "QUI==", "QUJD=", "QQ,QQ", "QQ==QQ"})
    EXPECT_TRUE(is_bad_binary_field({"A-Bin", value})) << value;
  EXPECT_FALSE(is_bad_binary_field({"cabin", "!"}));
}

}  // namespace
}  // namespace proxyd::grpc
