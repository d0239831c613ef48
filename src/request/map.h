#pragma once

#include <set>
#include <string>
#include <utility>
#include <vector>

#include "config/pattern.h"
#include "request/template.h"

namespace proxyd::request {

// A variable that a config defines: a table from the value of one template to another template. It is looked
// up each time that it is used.
class Map {
 public:
  struct Table {
    Template from;
    std::map<std::string, Template, std::less<>> exact;
    std::vector<std::pair<config::Pattern, Template>> patterns;  // tried in order, after `exact`
    Template otherwise;
  };

  // What follows from all the templates of this map, and of those that it uses.
  struct Summary {
    std::set<std::string_view> variable_names;
    config::Stage stage = config::Stage::request;
    Variable::Content content = Variable::Content::safe;  // of its values
    bool differs_on_resend = false;
    size_t lookups = 1;  // the most that one use can cause
  };

  // Maps may use each other, so all are made before any is defined.
  explicit Map(std::string name) : name_(std::move(name)) {}
  void define(Table table) { table_ = std::move(table); }
  // The maps that this one uses must be summarised first.
  void summarise();

  const std::string& name() const { return name_; }
  const Summary& summary() const { return summary_; }
  // `from`, and then every value.
  std::vector<const Template*> templates() const;

  // Returns the value for this request. If an expression chose it, its groups are put in Request::groups.
  const Template& choose(const Request& request) const;

 private:
  std::string name_;
  Table table_;
  Summary summary_;
};

}  // namespace proxyd::request
