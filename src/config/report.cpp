#include "config/report.h"

#include <algorithm>

#include "config/passwords.h"
#include "config/wording.h"
#include "core/base/text.h"

namespace proxyd::config {
namespace {

// The bytes shown on each side of the caret are limited, since JSON may be all on one line.
constexpr size_t kShownAround = 100;

size_t count_characters(std::string_view text) {
  return text.size() - std::ranges::count_if(text, is_utf8_continuation);
}

std::string excerpt(std::string_view line, Position at) {
  const size_t caret = std::min<size_t>(at.column - 1, line.size());
  size_t first = caret - std::min(caret, kShownAround);
  size_t last = std::min(line.size(), caret + kShownAround);
  while (first < caret && is_utf8_continuation(line[first])) ++first;
  while (last > caret && last < line.size() && is_utf8_continuation(line[last])) --last;

  const std::string number = concat("  ", at.line);
  const std::string before = concat(first > 0 ? "..." : "", printable(line.substr(first, caret - first)));
  return concat('\n', number, " | ", before, printable(line.substr(caret, last - caret)),
                last < line.size() ? "...\n" : "\n", std::string(number.size(), ' '), " | ",
                std::string(count_characters(before), ' '), '^');
}

}  // namespace

Position Report::add_file(std::string name, std::string text) {
  sources_.push_back({std::move(name), std::move(text)});
  return {.source = static_cast<uint32_t>(sources_.size() - 1)};
}

Position Report::add_flag(std::string name) {
  const Position at = add_file(std::move(name), {});
  sources_.back().is_flag = true;
  return at;
}

std::vector<std::string> Report::source_names() const {
  std::vector<std::string> names;
  names.reserve(sources_.size());
  for (const Source& source : sources_) names.push_back(source.name);
  return names;
}

std::string_view Report::line_at(Position at) const {
  std::string_view rest = text_of(at);
  std::string_view line;
  for (uint32_t number = 0; number < at.line; ++number) line = take_until(rest, '\n');
  return line;
}

void Report::conceal(const Node& secret) {
  concealed_.insert({secret.at.source, secret.at.line});
  for (const NodePtr& item : secret.items) conceal(*item);
  for (const Entry& entry : secret.entries) {
    concealed_.insert({entry.at.source, entry.at.line});
    conceal(*entry.value);
  }
}

void Report::mistake(Position at, std::string cause, std::string key) {
  add(mistakes_, {at, std::move(cause), std::move(key)});
}

void Report::warn(Position at, std::string cause, std::string key) {
  add(warnings_, {at, std::move(cause), std::move(key)});
}

void Report::add(std::vector<Diagnostic>& diagnostics, Diagnostic diagnostic) {
  // A mistake in an anchor is found again for each alias.
  const auto is_same = [&](const Diagnostic& other) {
    return other.at == diagnostic.at && other.cause == diagnostic.cause;
  };
  if (diagnostics.size() >= kMaxDiagnostics || std::ranges::any_of(diagnostics, is_same)) return;
  const auto place = std::ranges::upper_bound(diagnostics, diagnostic.at, {}, &Diagnostic::at);
  diagnostics.insert(place, std::move(diagnostic));
}

std::string Report::headline(const Diagnostic& diagnostic) const {
  const Source& source = sources_[diagnostic.at.source];
  std::string text = source.name;
  if (diagnostic.at.line > 0) {
    const std::string_view before = line_at(diagnostic.at).substr(0, diagnostic.at.column - 1);
    text += concat(':', diagnostic.at.line, ':', count_characters(before) + 1);
  }
  // The key and the cause would each quote a piece of the password.
  if (diagnostic.at.line > 0 && is_inside_login(line_at(diagnostic.at), diagnostic.at.column - 1))
    return concat(text, ": YAML reads a character of this password as syntax: put the URL in quotes");
  if (!diagnostic.key.empty() && !source.is_flag) text += concat(": ", diagnostic.key);
  return concat(text, ": ", diagnostic.cause);
}

Error Report::error() const {
  std::string text;
  for (const Diagnostic& diagnostic : mistakes_) {
    if (!text.empty()) text += '\n';
    text += headline(diagnostic);
    if (diagnostic.at.line > 0 && !concealed_.contains({diagnostic.at.source, diagnostic.at.line}))
      text += excerpt(hide_passwords(line_at(diagnostic.at)), diagnostic.at);
  }
  if (full()) text += concat("\nstopped after ", kMaxDiagnostics, " mistakes");
  return {std::move(text)};
}

std::vector<std::string> Report::warnings() const {
  std::vector<std::string> lines;
  lines.reserve(warnings_.size());
  for (const Diagnostic& diagnostic : warnings_) lines.push_back(headline(diagnostic));
  return lines;
}

}  // namespace proxyd::config
