#pragma once

#include <set>
#include <string>
#include <vector>

#include "config/tree.h"
#include "core/base/result.h"

namespace proxyd::config {

// Collects the mistakes and warnings of one load. It keeps each file's text, so that it can show the lines.
class Report {
 public:
  // Both return a position that stands for the whole source.
  Position add_file(std::string name, std::string text);
  Position add_flag(std::string name);
  const std::string& text_of(Position file) const { return sources_[file.source].text; }
  std::vector<std::string> source_names() const;
  std::string_view line_at(Position at) const;

  // No mistake shows a line that has a part of this node.
  void conceal(const Node& secret);
  // `key` is the dotted path of the setting, where there is one.
  void mistake(Position at, std::string cause, std::string key = {});
  void warn(Position at, std::string cause, std::string key = {});

  bool failed() const { return !mistakes_.empty(); }
  // True once further mistakes are dropped, so callers can skip building their messages.
  bool full() const { return mistakes_.size() >= kMaxDiagnostics; }

  Error error() const;
  std::vector<std::string> warnings() const;

 private:
  static constexpr size_t kMaxDiagnostics = 50;

  struct Source {
    std::string name;
    std::string text;
    bool is_flag = false;
  };
  struct Diagnostic {
    Position at;
    std::string cause;
    std::string key;
  };

  static void add(std::vector<Diagnostic>& diagnostics, Diagnostic diagnostic);
  std::string headline(const Diagnostic& diagnostic) const;

  std::vector<Source> sources_;
  std::set<Position> concealed_;      // lines, each with column 0
  std::vector<Diagnostic> mistakes_;  // by position
  std::vector<Diagnostic> warnings_;
};

}  // namespace proxyd::config
