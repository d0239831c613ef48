#include "config/screen.h"

#include <algorithm>

#include "config/lookalikes.h"
#include "config/wording.h"
#include "core/base/text.h"

namespace proxyd::config {
namespace {

// Far above kMaxDepth, because brackets in strings and comments are counted too.
constexpr size_t kMaxOpenBrackets = 20'000;

// As in `"key": "value"`, which is two values and one comma.
constexpr size_t kMarksPerValue = 5;

// yaml-cpp holds every token of a [...] or {...} until it closes, before any bound on the tree can act.
bool check_characters(Report& report, Position file) {
  Position at{.source = file.source, .line = 1};
  size_t open = 0;
  size_t values = 0;
  size_t marks = 0;  // each could begin a token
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

// Turns the tabs and no-break spaces that indent lines into spaces.
class IndentMender {
 public:
  IndentMender(Report& report, Position file) : report_(report), at_(file) {}

  Screened mend() && {
    std::string_view rest = report_.text_of(at_);
    text_.reserve(rest.size());
    while (!rest.empty()) {
      ++at_.line;
      add_line(take_until(rest, '\n'));
      text_ += '\n';
    }
    return {std::move(text_), std::move(shifts_)};
  }

 private:
  void add_line(std::string_view line) {
    const size_t spaces = line.find_first_not_of(' ');
    if (spaces == kNowhere || (block_indent_ != kNowhere && spaces > block_indent_)) {
      text_ += line;
      return;
    }
    std::string_view content = line;
    const size_t indent = take_indent(content);
    text_.append(indent, ' ').append(content);
    if (content.empty() || content.front() == '#') return;

    if (!is_json_) is_json_ = content.front() == '{';
    if (const size_t original = line.size() - content.size(); original > spaces) {
      if (indent != original && !report_.full()) {
        shifts_[at_.line] = static_cast<int>(indent) - static_cast<int>(original);
      }
      complain(line[spaces], spaces);
    } else if (step_ == 0) {
      step_ = spaces;
    }
    block_indent_ = opens_block_scalar(content) ? indent : kNowhere;
  }

  size_t take_indent(std::string_view& line) const {
    size_t width = 0;
    while (line.starts_with(kNoBreakSpace) || (!line.empty() && is_blank(line.front()))) {
      // The cap keeps a file of tabs from growing without bound.
      const bool is_wide = line.front() == '\t' && !is_json_.value_or(false) && width < kMaxDepth;
      width += is_wide ? std::clamp<size_t>(step_, 2, 8) : 1;
      line.remove_prefix(is_blank(line.front()) ? 1 : kNoBreakSpace.size());
    }
    return width;
  }

  void complain(char culprit, size_t offset) {
    if (culprit == '\t' && is_json_.value_or(false)) return;
    at_.column = static_cast<uint32_t>(offset + 1);
    report_.mistake(at_, concat("this line is indented with a ", culprit == '\t' ? "tab" : "no-break space",
                                ": YAML needs plain spaces"));
  }

  Report& report_;
  Position at_;
  std::string text_;
  std::unordered_map<uint32_t, int> shifts_;
  std::optional<bool> is_json_;     // where tabs are allowed; known from the first line with content
  size_t step_ = 0;                 // the file's own indentation, which is what a tab most likely stands for
  size_t block_indent_ = kNowhere;  // of the line that opened a | or > block, whose tabs are content
};

}  // namespace

std::optional<Screened> screen(Report& report, Position file) {
  if (!check_characters(report, file)) return std::nullopt;
  return IndentMender(report, file).mend();
}

}  // namespace proxyd::config
