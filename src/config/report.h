#pragma once

#include <string>
#include <vector>

#include "config/tree.h"
#include "core/base/result.h"

namespace proxyd::config {

// Gathers the mistakes and warnings of one load, and keeps the sources in order to show their lines.
class Report {
 public:
  // Each returns the position of that source as a whole.
  Position add_file(std::string name, std::string text);
  Position add_flag(std::string name);
  const std::string& text_of(Position file) const { return sources_[file.source].text; }
  std::string_view line_at(Position at) const;

  // `key` is the dotted path of the setting, where there is one.
  void mistake(Position at, std::string cause, std::string key = {});
  void warn(Position at, std::string cause, std::string key = {});

  bool failed() const { return !mistakes_.empty(); }
  // Further mistakes are dropped, so no effort need go into their words.
  bool full() const { return mistakes_.size() >= kMaxRemarks; }

  Error error() const;
  std::vector<std::string> warnings() const;

 private:
  static constexpr size_t kMaxRemarks = 50;

  struct Source {
    std::string name;
    std::string text;
    bool is_flag = false;
  };
  struct Remark {
    Position at;
    std::string cause;
    std::string key;
  };

  static void add(std::vector<Remark>& remarks, Remark remark);
  std::string headline(const Remark& remark) const;

  std::vector<Source> sources_;
  std::vector<Remark> mistakes_;  // by position
  std::vector<Remark> warnings_;
};

}  // namespace proxyd::config
