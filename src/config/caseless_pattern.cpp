#include "config/caseless_pattern.h"

#include <re2/re2.h>

#include <optional>
#include <string>

#include "core/base/text.h"
#include "protocol/http/path_variants.h"

namespace proxyd::config {
namespace {

RE2::Options options(RE2::Options::Encoding encoding) {
  RE2::Options chosen;
  chosen.set_encoding(encoding);
  chosen.set_case_sensitive(false);
  chosen.set_dot_nl(true);
  chosen.set_never_capture(true);
  chosen.set_log_errors(false);
  return chosen;
}

}  // namespace

struct CaselessPattern::Compiled {
  explicit Compiled(const std::string& text) : over_bytes(text, options(RE2::Options::EncodingLatin1)) {
    if (!http::is_ascii(text)) over_letters.emplace(text, options(RE2::Options::EncodingUTF8));
  }

  RE2 over_bytes;
  std::optional<RE2> over_letters;  // not enough alone, since its dot stops at broken UTF-8
};

CaselessPattern::CaselessPattern(std::string_view text)
    : compiled_(std::make_shared<const Compiled>(std::string(text))) {}

CaselessPattern CaselessPattern::starting_with(std::string_view literal, std::string_view rest) {
  return CaselessPattern(concat('^', RE2::QuoteMeta({literal.data(), literal.size()}), rest));
}

bool CaselessPattern::is_found_in(std::string_view subject) const {
  const re2::StringPiece text(subject.data(), subject.size());
  const std::optional<RE2>& over_letters = compiled_->over_letters;
  return !compiled_->over_bytes.ok() || RE2::PartialMatch(text, compiled_->over_bytes) ||
         (over_letters && over_letters->ok() && RE2::PartialMatch(text, *over_letters));
}

}  // namespace proxyd::config
