#include "config/precheck.h"

#include "config/lookalikes.h"
#include "config/wording.h"
#include "core/base/text.h"

namespace proxyd::config {
namespace {

// This is far above kMaxDepth, because brackets in strings and comments are counted too.
constexpr size_t kMaxOpenBrackets = 20'000;

// `"key": "value"` has five such marks and holds two values, of which its comma counts only one.
constexpr size_t kMarksPerValue = 5;

// yaml-cpp holds every token of a [...] or {...} until it closes, before any limit on the tree applies. So
// this function bounds the tokens, and also refuses control characters.
bool check_characters(Report& report, Position file) {
  Position at{.source = file.source, .line = 1};
  size_t open = 0;
  size_t values = 0;
  size_t marks = 0;  // characters that could each begin a token
  for (const char c : report.text_of(file)) {
    ++at.column;
    switch (c) {
      case '\n': at = {file.source, at.line + 1, 0}; continue;
      case '\t': continue;
      case '[':
      case '{': ++open; [[fallthrough]];
      case ',': ++values; break;
      case ']':
      case '}': open -= open > 0 ? 1 : 0; continue;
      case '?':
      case '&':
      case '*':
      case '!':
      case ':':
      case '"':
      case '\'': values += open > 0 && ++marks % kMarksPerValue == 0 ? 1 : 0; break;
      default:
        if (!is_control(c)) continue;
        report.mistake(at, concat("a control character (code ", int{c}, "): save the file as UTF-8 text"));
        return false;
    }
    if (open > kMaxOpenBrackets || values > kMaxNodes) {
      report.mistake(at, values > kMaxNodes ? concat("the file has more than ", kMaxNodes, " values")
                                            : concat("values nest more than ", kMaxDepth, " deep"));
      return false;
    }
  }
  return true;
}

std::string_view without_indent(std::string_view line) {
  while (line.starts_with(kNoBreakSpace) || (!line.empty() && is_blank(line.front())))
    line.remove_prefix(is_blank(line.front()) ? 1 : kNoBreakSpace.size());
  return line;
}

}  // namespace

std::optional<std::string> precheck(Report& report, Position file) {
  if (!check_characters(report, file)) return std::nullopt;
  std::string text;
  bool is_valid = true;
  std::optional<bool> is_json;     // known from the first line with content; JSON may be indented with tabs
  size_t block_indent = kNowhere;  // of the line that opened a | or > block, in which tabs are content
  Position at = file;
  for (std::string_view rest = report.text_of(file); !rest.empty(); text += '\n') {
    ++at.line;
    const std::string_view line = take_until(rest, '\n');
    const size_t spaces = line.find_first_not_of(' ');
    if (spaces == kNowhere || spaces > block_indent) {
      text += line;
      continue;
    }
    const std::string_view content = without_indent(line);
    if (content.empty() || content.front() == '#') {
      text.append(spaces, ' ').append(content);
      continue;
    }
    text += line;
    block_indent = opens_block_scalar(content) ? spaces : kNowhere;
    if (!is_json) is_json = content.front() == '{';
    const bool is_tab = line[spaces] == '\t';
    if (spaces + content.size() == line.size() || (is_tab && *is_json)) continue;
    at.column = static_cast<uint32_t>(spaces + 1);
    report.mistake(at, concat("this line is indented with a ", is_tab ? "tab" : "no-break space",
                              ": YAML needs plain spaces"));
    is_valid = false;
  }
  if (!is_valid) return std::nullopt;
  return text;
}

}  // namespace proxyd::config
