#include "protocol/http1/scan.h"

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <random>
#include <tuple>

#include "core/base/units.h"
#include "protocol/http1/field_parser.h"
#include "protocol/http1/search.h"

namespace proxyd::http1 {
namespace {

using Outcome = SectionScanner::Outcome;
using Progress = std::tuple<Outcome, size_t, size_t>;

// Two of the widest blocks, and a little more.
constexpr size_t kLongest = 67;

// A page between two that cannot be read.
class FencedPage : Pinned {
 public:
  FencedPage() { EXPECT_EQ(mprotect(pages_ + size_, size_, PROT_READ | PROT_WRITE), 0); }
  ~FencedPage() { munmap(pages_, 3 * size_); }

  std::string_view at_start(std::string_view text) { return place(text, size_); }
  std::string_view at_end(std::string_view text) { return place(text, 2 * size_ - text.size()); }

 private:
  std::string_view place(std::string_view text, size_t offset) {
    return {pages_ + offset, text.copy(pages_ + offset, text.size())};
  }

  size_t size_ = getpagesize();
  char* pages_ = static_cast<char*>(mmap(nullptr, 3 * size_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
};

Progress advance(SectionScanner& scanner, std::string_view text, InstructionSet set, LineEnds ends,
                 size_t limit) {
  const Outcome outcome = scanner.scan(text, limit, ends, set);
  return {outcome, scanner.size(), scanner.lines()};
}

Progress scan_whole(std::string_view text, InstructionSet set, LineEnds ends = LineEnds::any,
                    size_t limit = kKiB) {
  SectionScanner scanner;
  return advance(scanner, text, set, ends, limit);
}

std::string random_section(std::mt19937& random) {
  std::string text;
  for (size_t lines = random() % 8; lines > 0; --lines) {
    for (size_t size = 1 + random() % 80; size > 0; --size) text += static_cast<char>(' ' + random() % 95);
    text += random() % 16 == 0 ? "\n" : "\r\n";
  }
  text += "\r\n";
  text.append(random() % 40, '\0');
  if (random() % 2 == 0) text[random() % text.size()] = static_cast<char>(random());
  return text;
}

TEST(ScalarScanner, PassesOnlyTextAndLineEnds) {
  for (int byte = 0; byte < 256; ++byte) {
    const std::string text = concat('a', static_cast<char>(byte), "b\r\n\r\n");
    const bool is_text = byte != 0 && byte != '\r' && byte != '\n';
    const Progress strict = is_text ? Progress{Outcome::complete, 7, 1} : Progress{Outcome::malformed, 1, 0};
    const Progress slack = byte == '\n' ? Progress{Outcome::complete, 7, 2} : strict;
    EXPECT_EQ(scan_whole(text, InstructionSet::scalar, LineEnds::crlf), strict) << byte;
    EXPECT_EQ(scan_whole(text, InstructionSet::scalar, LineEnds::any), slack) << byte;
  }
}

class VectorScanner : public testing::TestWithParam<InstructionSet> {
 protected:
  void SetUp() override {
    if (GetParam() > best_instruction_set()) GTEST_SKIP() << "this CPU lacks the instructions";
  }
};

TEST_P(VectorScanner, AgreesForEveryByteAtEveryOffsetAndLength) {
  for (size_t size = 1; size <= kLongest; ++size) {
    for (size_t at = 0; at < size; ++at) {
      std::string text(size, 'a');
      for (int byte = 0; byte < 256; ++byte) {
        text[at] = static_cast<char>(byte);
        ASSERT_EQ(scan_whole(text, GetParam()), scan_whole(text, InstructionSet::scalar))
            << byte << " at " << at << " of " << size;
      }
    }
  }
}

TEST_P(VectorScanner, ReadsNothingOutsideItsText) {
  FencedPage page;
  const std::string line(kLongest, 'a');
  for (size_t first = 0; first < kLongest; ++first) {
    const std::string section = concat(line.substr(first), "\r\n", line, "\r\n\r\n");
    for (size_t size = 0; size <= section.size(); ++size) {
      const std::string text = section.substr(0, size);
      const Progress expected = scan_whole(text, InstructionSet::scalar);
      ASSERT_EQ(scan_whole(page.at_start(text), GetParam()), expected) << text;
      ASSERT_EQ(scan_whole(page.at_end(text), GetParam()), expected) << text;
    }
  }
}

TEST_P(VectorScanner, AgreesHoweverTheBytesAreSplit) {
  std::mt19937 random(1);
  for (int round = 0; round < 5000; ++round) {
    const std::string text = random_section(random);
    const auto ends = static_cast<LineEnds>(round % 3);
    const size_t limit = 1 + random() % 1000;
    SectionScanner scanner;
    Progress progress{Outcome::incomplete, 0, 0};
    for (size_t size = 0; size < text.size() && std::get<Outcome>(progress) == Outcome::incomplete;) {
      size += random() % 70;
      const std::string arrived = text.substr(0, size);
      progress = advance(scanner, arrived, GetParam(), ends, limit);
      ASSERT_EQ(progress, scan_whole(arrived, InstructionSet::scalar, ends, limit)) << "round " << round;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Sse2, VectorScanner, testing::Values(InstructionSet::sse2));
INSTANTIATE_TEST_SUITE_P(Avx2, VectorScanner, testing::Values(InstructionSet::avx2));

TEST(NameSearch, AgreesForEveryByteAtEveryOffsetAndLength) {
  for (size_t size = 1; size <= 2 * BaselineBlock::kSize + 3; ++size) {
    for (size_t at = 0; at < size; ++at) {
      std::string text(size, 'a');
      for (int byte = 0; byte < 256; ++byte) {
        text[at] = static_cast<char>(byte);
        const size_t from = size % 2 == 0 ? 0 : at / 2;
        ASSERT_EQ((find_first<BaselineBlock, NotLetterOrHyphen>(text, from)),
                  (find_first<ScalarBlock, NotLetterOrHyphen>(text, from)))
            << byte << " at " << at << " of " << size;
      }
    }
  }
}

TEST(ControlSearch, FindsEveryControlByteAtEveryOffset) {
  for (size_t at = 0; at < 2 * BaselineBlock::kSize + 3; ++at) {
    std::string text(2 * BaselineBlock::kSize + 3, 'a');
    for (int byte = 0; byte < 256; ++byte) {
      text[at] = static_cast<char>(byte);
      ASSERT_EQ(has_control(text), is_control(text[at])) << byte << " at " << at;
    }
  }
}

// As NAME=VALUE; for each field, or "refused".
std::string parsed(std::string_view lines, Sender sender = Sender::client) {
  Arena arena;
  http::Fields fields(arena);
  HopFields hop;
  if (!parse_fields(lines, sender, fields, hop)) return "refused";
  std::string text;
  for (const http::Field& field : fields) text += concat(field.name, '=', field.value, ';');
  return text;
}

TEST(FieldParser, TakesOnlyTokensForNames) {
  for (int byte = 0; byte < 256; ++byte) {
    const auto c = static_cast<char>(byte);
    if (http::is_nul_or_newline(c) || c == ':') continue;
    for (size_t at = 0; at < 35; ++at) {
      const std::string name = concat(std::string(at, 'n'), c, 'n');
      ASSERT_EQ(parsed(name + ": v\r\n\r\n"), http::kTokenChars.contains(c) ? name + "=v;" : "refused");
    }
  }
}

TEST(FieldParser, TrimsValuesAndGivesSlackOnlyToBackends) {
  EXPECT_EQ(parsed("A:b\r\nC: \t d e \t\r\nF:\r\nG: \r\nH::\r\n\r\nI: j\r\n"), "A=b;C=d e;F=;G=;H=:;");
  EXPECT_EQ(parsed("A \t: b\r\n\r\n"), "refused");
  EXPECT_EQ(parsed("A \t: b\nC1 :d\r\n\nE: f\n", Sender::backend), "A=b;C1=d;");
  EXPECT_EQ(parsed(" : b\n\n", Sender::backend), "refused");
}

TEST(FieldParser, ReadsNothingOutsideItsText) {
  FencedPage page;
  for (size_t name = 1; name < 40; ++name) {
    for (size_t value = 0; value < 40; ++value) {
      const std::string text = concat(std::string(name, 'n'), ':', std::string(value, 'v'), "\r\n\r\n");
      const std::string expected = concat(std::string(name, 'n'), '=', std::string(value, 'v'), ';');
      ASSERT_EQ(parsed(page.at_start(text)), expected);
      ASSERT_EQ(parsed(page.at_end(text)), expected);
    }
  }
}

TEST(FieldParser, KnowsANameInAnyCaseButWithNoOtherChange) {
  for (const std::string known :
       {"te", "via", "host", "upgrade", "x-real-ip", "proxy-connection", "transfer-encoding"}) {
    const http::FieldId id = http::identify(known);
    ASSERT_NE(id, http::FieldId::other);
    for (size_t at = 0; at < known.size(); ++at) {
      for (int byte = 0; byte < 256; ++byte) {
        std::string name = known;
        name[at] = static_cast<char>(byte);
        const http::FieldId otherwise =
            http::names_look_alike(name, known) ? http::FieldId::disguised : http::FieldId::other;
        ASSERT_EQ(http::identify(name), equals_ignoring_case(name, known) ? id : otherwise) << name;
      }
    }
  }
}

}  // namespace
}  // namespace proxyd::http1
