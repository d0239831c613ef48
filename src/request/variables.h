#pragma once

#include <span>
#include <string_view>

#include "config/template_reference.h"

namespace proxyd::request {

class Request;

// A value of the request that a config can name, with nginx's meaning. It is read only when something needs
// it.
struct Variable {
  // What the value may hold, which decides how a template escapes it.
  enum class Content : uint8_t {
    decoded_path,  // any byte, so it is always percent-encoded; first, so that it is the default
    safe,          // nothing that changes the meaning of a URL or a field
    free_text,     // valid in a field, but percent-encoded in a URL
    target,        // the whole path and query, as they were sent
    target_piece,  // a piece of those that starts in the path, still encoded
    query,         // the whole query, as it was sent
    query_value,   // a piece of the query, still encoded
  };

  // A name that ends in an underscore is a prefix: `argument` is what follows it.
  std::string_view name;
  // The value lasts as long as the request's arena.
  std::string_view (*get)(const Request& request, std::string_view argument);
  Content content = Content::safe;
  // Whether the value can change when a client sends the same request again.
  bool differs_on_resend = false;
  config::Stage stage = config::Stage::request;

  bool is_prefix() const { return name.ends_with('_'); }
  // If so, its argument has hyphens where the config has underscores.
  bool names_a_field() const { return name.ends_with("http_") || name == "auth_"; }
};

// What text may hold that has parts of both kinds. Such text is no longer a whole target or query.
constexpr Variable::Content combine(Variable::Content one, Variable::Content other) {
  using Content = Variable::Content;
  for (Content* each : {&one, &other}) {
    if (*each == Content::target) *each = Content::safe;
    if (*each == Content::query) *each = Content::query_value;
  }
  if (one == Content::decoded_path || other == Content::decoded_path) return Content::decoded_path;
  if (one == Content::safe || other == Content::safe) return one == Content::safe ? other : one;
  return one == other ? one : Content::free_text;
}

// Every variable but the maps and the groups of regular expressions.
std::span<const Variable> variables();
// $1 to $9. Its argument is the digit.
const Variable& numbered_group_variable();
// Its argument is the name. Both kinds of group have an empty Variable::name.
const Variable& named_group_variable();

}  // namespace proxyd::request
