#include "protocol/http1/scan.h"

#include <cstring>

#include "core/base/text.h"
#include "protocol/http1/search.h"

namespace proxyd::http1 {

template <class Block>
inline SectionScanner::Outcome SectionScanner::scan_with(std::string_view text, LineEnds ends) {
  size_t next = scanned_;
  size_t line_start = line_start_;
  uint32_t lines = lines_;
  const auto stop = [&](Outcome outcome) {
    scanned_ = static_cast<uint32_t>(next);
    line_start_ = static_cast<uint32_t>(line_start);
    lines_ = lines;
    return outcome;
  };
  for (;; line_start = next, ++lines) {
    const size_t end = next = find_first<Block, NulOrNewline>(text, next);
    const std::string_view rest(text.data() + end, text.size() - end);
    if (rest.size() >= 2 && std::memcmp(rest.data(), "\r\n", 2) == 0) [[likely]] {
      if (has_bare_lf_ && ends == LineEnds::uniform) return stop(Outcome::malformed);
      next += 2;
    } else if (rest.starts_with('\n') && ends != LineEnds::crlf) {
      if (lines > 0 && !has_bare_lf_ && ends == LineEnds::uniform) return stop(Outcome::malformed);
      has_bare_lf_ = true;
      next += 1;
    } else {
      return stop(rest.empty() || rest == "\r" ? Outcome::incomplete : Outcome::malformed);
    }
    if (end == line_start) return stop(Outcome::complete);
  }
}

#ifdef __x86_64__
[[gnu::target("avx2")]] SectionScanner::Outcome SectionScanner::scan_with_avx2(std::string_view text,
                                                                               LineEnds ends) {
  return scan_with<Avx2Block>(text, ends);
}
#endif

SectionScanner::Outcome SectionScanner::scan(std::string_view text, uint64_t limit, LineEnds ends,
                                             InstructionSet set) {
  text = text.substr(0, limit);
  // A reload can lower the limit while a head is still arriving.
  if (scanned_ > text.size()) return Outcome::too_large;
  const Outcome outcome = [&] {
#ifdef __x86_64__
    if (set == InstructionSet::avx2) return scan_with_avx2(text, ends);
#endif
    return set == InstructionSet::scalar ? scan_with<ScalarBlock>(text, ends)
                                         : scan_with<BaselineBlock>(text, ends);
  }();
  return outcome == Outcome::incomplete && text.size() == limit ? Outcome::too_large : outcome;
}

std::string_view take_line(std::string_view& text) {
  std::string_view line = take_until(text, '\n');
  if (line.ends_with('\r')) line.remove_suffix(1);
  return line;
}

}  // namespace proxyd::http1
