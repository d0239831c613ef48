#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/pattern.h"
#include "config/types.h"
#include "request/template.h"

namespace proxyd::request {

// One test of a `when`: a subject, and the values that it may have.
struct Condition {
  bool accepts(std::string_view value) const;
  // True only if it is certain that `other` holds whenever this does.
  bool implies(const Condition& other) const;

  std::string subject_text;
  Template subject;
  bool accepts_any_text = false;    // every value but the empty one
  std::vector<std::string> values;  // sorted
  std::vector<config::Pattern> patterns;
  std::string wanted_text;  // the values as the config has them
  std::string shown_text;   // the same for messages, unless they look like secrets
};

// A `when` or an `unless`. It holds if all the conditions of any one alternative do.
class Conditions {
 public:
  using Alternative = std::vector<Condition>;

  // It leaves nothing in the request's arena, so that any number of routes may be tried.
  bool holds(const Request& request) const;
  // Puts the named groups of the alternative that holds in Request::groups.
  void capture(const Request& request) const;
  // True only if it is certain that `other` holds whenever this does.
  bool implies(const Conditions& other) const;
  // Says why it holds for this request, or why it does not.
  std::string explain(const Request& request) const;

  bool empty() const { return alternatives.empty(); }
  bool uses(std::string_view variable_name) const;
  bool uses_groups() const;
  bool has_named_groups() const;
  size_t highest_capture() const;
  // The same for conditions that are written the same.
  std::string text() const;

  std::vector<Alternative> alternatives;

 private:
  const Alternative* find_holding(const Request& request) const;
};

config::Type<Conditions> conditions_type();

}  // namespace proxyd::request
