#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace proxyd::http1 {

// Requests are parsed strictly, since they must mean the same to every proxy in front of this one. Responses
// come from the operator's own servers, and are parsed more leniently.
enum class Sender : uint8_t { client, backend };

// Which line ends a section may have. `uniform` is CRLF throughout, or a bare LF throughout.
enum class LineEnds : uint8_t { crlf, uniform, any };

constexpr bool is_control(char c) {
  return (static_cast<unsigned char>(c) < ' ' && c != '\t') || c == '\x7f';
}

// Each instruction set implies the ones before it.
enum class InstructionSet : uint8_t { scalar, sse2, avx2 };

inline InstructionSet best_instruction_set() {
#ifdef __x86_64__
  return __builtin_cpu_supports("avx2") ? InstructionSet::avx2 : InstructionSet::sse2;
#else
  return InstructionSet::scalar;
#endif
}

// Finds the empty line that ends a head or a trailer section, and makes sure that there is no NUL or bare CR
// before it. It looks at each byte once, however the bytes arrive.
class SectionScanner {
 public:
  enum class Outcome : uint8_t { incomplete, complete, malformed, too_large };

  // `text` must start with the text of the previous call.
  Outcome scan(std::string_view text, uint64_t limit, LineEnds ends,
               InstructionSet set = best_instruction_set());

  // The size of a complete section, including its empty line.
  size_t size() const { return scanned_; }
  // Whole lines so far, not counting the empty one.
  size_t lines() const { return lines_; }
  bool has_bare_lf() const { return has_bare_lf_; }

 private:
  template <class Block>
  [[gnu::always_inline]] inline Outcome scan_with(std::string_view text, LineEnds ends);
  Outcome scan_with_avx2(std::string_view text, LineEnds ends);

  uint32_t scanned_ = 0;
  uint32_t line_start_ = 0;
  uint32_t lines_ = 0;
  bool has_bare_lf_ = false;
};

// 0 unless `text` starts with a line end.
constexpr size_t empty_line_size(std::string_view text) {
  if (text.starts_with('\n')) return 1;
  return text.starts_with("\r\n") ? 2 : 0;
}

// Takes one line from text that a scanner has passed, and returns it without its end.
std::string_view take_line(std::string_view& text);

}  // namespace proxyd::http1
