#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/result.h"
#include "protocol/http/fault.h"
#include "request/variables.h"

namespace proxyd::request {

class Map;

// The variables that a config defines. Their names are in lower case.
struct DefinedVariables {
  std::map<std::string, std::shared_ptr<Map>, std::less<>> maps;
  std::set<std::string, std::less<>> groups;  // of regular expressions
};

// Text with variables in it, such as "https://$host$request_uri". It needs nothing else of its config.
struct Template {
  // Plain text, a variable or a map.
  struct Part {
    bool is_text() const { return variable == nullptr && !map; }
    bool differs_on_resend() const;
    config::Stage stage() const;
    // As a config writes it, without the dollar sign.
    std::string name() const;

    const Variable* variable = nullptr;
    std::string text;  // the plain text, or the variable's argument
    std::shared_ptr<const Map> map;
  };
  // Where the expanded text goes, which decides what is escaped.
  enum class Use : uint8_t {
    header,
    url,
    raw,  // Nothing is escaped or trimmed, so the result may have any byte. It is for comparing and hashing.
  };
  struct Url {
    std::string_view text;
    bool has_clients_query = false;
  };

  // An error's message is worded to follow the quoted text.
  static Result<Template> parse(std::string_view text, const DefinedVariables& defined = {});

  // The result lasts as long as both the request's arena and this. Unless it is raw, it has no control
  // character but tabs.
  std::string_view expand(const Request& request, Use use) const;
  // The same for Use::url, and says whether the client's query is in the result.
  Url expand_url(const Request& request) const;
  // One part's raw value, for a caller that escapes each value itself.
  static std::string_view raw_value(const Part& part, const Request& request);

  // Whether expand() would put this variable's value in the text.
  bool yields(const Request& request, std::string_view variable_name) const;
  // Whether the result may depend on this variable, even through a map.
  bool uses(std::string_view variable_name) const;
  bool is_fixed() const { return std::ranges::all_of(parts, &Part::is_text); }
  bool uses_groups() const { return uses(""); }
  // The highest N of any $N, or 0.
  size_t highest_capture() const;
  // What its raw text may hold.
  Variable::Content content() const;
  // From when all its variables have their values.
  config::Stage stage() const;

  std::vector<Part> parts;
};

// The fault for a URL that uses $host when the host is empty. The path would otherwise be read as the host.
inline constexpr http::Fault kNoHost{http::FaultKind::bad_request, "this route needs a Host"};

}  // namespace proxyd::request
