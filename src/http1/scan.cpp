#include "http1/scan.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include <bit>

#include "base/text.h"

namespace proxyd::http1 {

size_t find_control(std::string_view text, size_t from) {
#ifdef __SSE2__
  for (; from + sizeof(__m128i) <= text.size(); from += sizeof(__m128i)) {
    const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(text.data() + from));
    const __m128i low = _mm_cmpeq_epi8(_mm_subs_epu8(bytes, _mm_set1_epi8(0x1f)), _mm_setzero_si128());
    const __m128i low_but_tab = _mm_andnot_si128(_mm_cmpeq_epi8(bytes, _mm_set1_epi8('\t')), low);
    const __m128i controls = _mm_or_si128(low_but_tab, _mm_cmpeq_epi8(bytes, _mm_set1_epi8(0x7f)));
    if (const unsigned found = _mm_movemask_epi8(controls); found != 0) return from + std::countr_zero(found);
  }
#endif
  while (from < text.size() && !is_control(text[from])) ++from;
  return from;
}

SectionScanner::Outcome SectionScanner::scan(std::string_view text, uint64_t limit, Sender sender) {
  const Outcome out_of_bytes = text.size() >= limit ? Outcome::too_large : Outcome::incomplete;
  text = text.substr(0, limit);
  // A reload can lower the limit under a head that is on its way.
  if (scanned_ > text.size()) return Outcome::too_large;
  for (;;) {
    const size_t end = find_control(text, scanned_);
    scanned_ = static_cast<uint32_t>(end);
    if (end == text.size()) return out_of_bytes;
    if (text[end] == '\r') {
      if (end + 1 == text.size()) return out_of_bytes;
      if (text[end + 1] != '\n') return Outcome::malformed;
      ++scanned_;
    } else if (text[end] != '\n' || sender == Sender::client) {
      return Outcome::malformed;
    }
    ++scanned_;
    if (end == line_start_) return Outcome::complete;
    line_start_ = scanned_;
    ++lines_;
  }
}

std::string_view take_line(std::string_view& text) {
  std::string_view line = take_until(text, '\n');
  if (line.ends_with('\r')) line.remove_suffix(1);
  return line;
}

}  // namespace proxyd::http1
