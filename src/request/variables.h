#pragma once

#include <span>
#include <string_view>

namespace proxyd::request {

class Request;

// A value of the request that a config can name, with nginx's meaning. It is read only when something needs
// it.
struct Variable {
  // What the value may hold, which decides how a template escapes it.
  enum class Content : uint8_t {
    safe,          // nothing that changes the meaning of a URL or a field
    decoded_path,  // any byte, so it is always percent-encoded
    free_text,     // valid in a field, but percent-encoded in a URL
  };

  // A name that ends in an underscore is a prefix: `argument` is what follows it, with hyphens for
  // underscores.
  std::string_view name;
  // The value lasts as long as the request's arena.
  std::string_view (*get)(const Request& request, std::string_view argument);
  Content content = Content::safe;
  // Whether the value can change when a client sends the same request again.
  bool differs_on_resend = false;

  bool is_prefix() const { return name.ends_with('_'); }
};

// Every variable but the captures.
std::span<const Variable> variables();
// $1 to $9. Its argument is the digit.
const Variable& capture_variable();

}  // namespace proxyd::request
