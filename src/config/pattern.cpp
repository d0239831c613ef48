#include "config/pattern.h"

#include <re2/re2.h>

#include <algorithm>

#include "config/wording.h"
#include "core/base/text.h"

namespace proxyd::config {
namespace {

// A dot matches any byte, so that no path slips past a pattern by holding a line end or broken UTF-8.
RE2::Options options() {
  RE2::Options chosen(RE2::Latin1);
  chosen.set_dot_nl(true);
  chosen.set_log_errors(false);
  return chosen;
}

// This release of RE2 knows (?P<name>...), but not the (?<name>...) that nginx configs have.
std::string with_python_group_names(std::string_view text) {
  static const RE2 kGroup(R"(\(\?<(\w+>))", options());
  std::string changed(text);
  RE2::GlobalReplace(&changed, kGroup, R"((?P<\1)");
  return changed;
}

}  // namespace

struct Pattern::Compiled {
  explicit Compiled(std::string_view text) : regex(std::string(text), options()) {}
  RE2 regex;
};

Result<Pattern> Pattern::compile(std::string_view text) {
  Pattern pattern;
  pattern.compiled_ = std::make_shared<const Compiled>(text);
  if (pattern.compiled_->regex.error_code() == RE2::ErrorBadPerlOp)
    pattern.compiled_ = std::make_shared<const Compiled>(with_python_group_names(text));
  const RE2& regex = pattern.compiled_->regex;
  if (regex.ok()) return pattern;
  // RE2 writes "problem: the piece at fault".
  const std::string_view problem = std::string_view(regex.error()).substr(0, regex.error().find(": "));
  return Error{concat("is not an RE2 expression: ", problem,
                      regex.error_arg().empty() ? "" : point_at(regex.error_arg()))};
}

Result<Pattern> Pattern::compile_marked(std::string_view text) {
  const bool ignores_case = text.starts_with("~*");
  text.remove_prefix(ignores_case ? 2 : 1);
  if (text.empty()) return Error{"has no regular expression after its ~"};
  return compile(concat(ignores_case ? "(?i)" : "", text));
}

bool Pattern::is_found_in(std::string_view subject) const {
  return compiled_->regex.Match({subject.data(), subject.size()}, 0, subject.size(), RE2::UNANCHORED, nullptr,
                                0);
}

bool Pattern::search(std::string_view subject, Captures& captures) const {
  std::array<re2::StringPiece, std::tuple_size_v<Captures> + 1> found;
  const size_t count = capture_count();
  const int wanted = count > 0 ? static_cast<int>(count + 1) : 0;
  if (!compiled_->regex.Match({subject.data(), subject.size()}, 0, subject.size(), RE2::UNANCHORED,
                              found.data(), wanted))
    return false;
  for (size_t i = 0; i < count; ++i) captures[i] = {found[i + 1].data(), found[i + 1].size()};
  return true;
}

size_t Pattern::capture_count() const {
  return compiled_ ? std::min<size_t>(compiled_->regex.NumberOfCapturingGroups(), std::tuple_size_v<Captures>)
                   : 0;
}

const std::map<std::string, int>& Pattern::named_groups() const {
  static const std::map<std::string, int> kNone;
  return compiled_ ? compiled_->regex.NamedCapturingGroups() : kNone;
}

std::string_view Pattern::text() const {
  return compiled_ ? std::string_view(compiled_->regex.pattern()) : "";
}

}  // namespace proxyd::config
