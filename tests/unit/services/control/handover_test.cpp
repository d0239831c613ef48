#include "services/control/handover.h"

#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "core/os/memory_file.h"

namespace proxyd::control {
namespace {

Result<HandoverReader> read_text(const std::string& text) {
  return HandoverReader::read(*os::memory_file_with(text));
}

std::string header(uint64_t version) {
  return json::dump(Json::object({{"version", version}, {"ticket_keys", "added later"}})) + '\0';
}

TEST(Handover, CarriesBytesThatAreNotText) {
  const std::string bytes("\xff\0/path", 7);
  HandoverWriter writer;
  const Json state = Json::object({{"first", writer.keep_bytes("a")}, {"second", writer.keep_bytes(bytes)}});
  const auto reader = HandoverReader::read(*writer.finish(state));
  EXPECT_TRUE(reader->check_version());
  EXPECT_EQ(reader->bytes(json::field(reader->state(), "second")), bytes);
  EXPECT_EQ(reader->bytes(json::field(reader->state(), "missing")), "");
}

TEST(Handover, ClosesTheDescriptorsThatNothingAsksFor) {
  const int known = os::memory_file_with("")->release();
  const int unknown = os::memory_file_with("")->release();
  HandoverWriter writer;
  const Json state =
      Json::object({{"known", writer.keep_descriptor(known)}, {"unknown", writer.keep_descriptor(unknown)}});
  os::Fd taken;
  {
    auto reader = HandoverReader::read(*writer.finish(state));
    reader->adopt_descriptors();
    taken = reader->take(json::field(reader->state(), "known"));
    EXPECT_FALSE(reader->take(json::field(reader->state(), "missing")));
  }
  EXPECT_EQ(taken.get(), known);
  EXPECT_EQ(::fcntl(known, F_GETFD), FD_CLOEXEC);
  EXPECT_EQ(::fcntl(unknown, F_GETFD), -1);
}

TEST(Handover, NamesTheLayoutOfItsSegment) {
  HandoverWriter writer;
  const Json state = writer.keep_segment(-1, UINT64_MAX);
  EXPECT_EQ(HandoverReader::read(*writer.finish(state))->layout(), UINT64_MAX);
}

TEST(Handover, TakesAddedFieldsButNoLaterVersion) {
  const auto objection = [](uint64_t version) {
    return read_text(header(version))->check_version().error().message;
  };
  EXPECT_EQ(objection(kHandoverVersion), "");
  EXPECT_NE(objection(kHandoverVersion + 1).find("state"), std::string::npos);
  EXPECT_FALSE(read_text("{\"version\":"));
}

}  // namespace
}  // namespace proxyd::control
