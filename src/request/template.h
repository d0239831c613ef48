#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "config/types.h"
#include "core/base/result.h"
#include "protocol/http/fault.h"
#include "request/variables.h"

namespace proxyd::request {

// Text with variables in it, such as "https://$host$request_uri".
struct Template {
  struct Part {
    const Variable* variable = nullptr;  // null for plain text
    std::string text;                    // the plain text, or the variable's argument
  };
  // Where the expanded text goes, which decides what is escaped.
  enum class Use : bool { header, url };

  // An error's message is worded to follow the quoted text.
  static Result<Template> parse(std::string_view text);

  // The result has no control character but tabs, and lasts as long as both the request's arena and this.
  std::string_view expand(const Request& request, Use use) const;
  bool uses(std::string_view variable_name) const;
  // The highest N of any $N, or 0.
  size_t highest_capture() const;

  std::vector<Part> parts;
};

// The fault for a URL that uses $host when the host is empty. The path would otherwise be read as the host.
inline constexpr http::Fault kNoHost{http::FaultKind::bad_request, "this route needs a Host"};

// The schema type for a template. A key can pass its own `parse` to add checks.
config::Type<Template> template_type(const std::string& description = "text with variables",
                                     Result<Template> (*parse)(std::string_view) = Template::parse);

}  // namespace proxyd::request
