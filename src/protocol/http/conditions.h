#pragma once

#include <chrono>
#include <optional>
#include <string_view>

#include "protocol/http/fields.h"

// Conditional GET and HEAD requests: RFC 9110, section 13.
namespace proxyd::http {

struct Validators {
  std::string_view etag;  // with its quotes and any W/; empty if there is none
  std::optional<std::chrono::sys_seconds> last_modified;
};

enum class Precondition : uint8_t { passed, not_modified, failed };

Precondition check_preconditions(const Fields& request, const Validators& current);
// False if If-Range names another version, so the whole representation must be sent.
bool range_applies(const Fields& request, const Validators& current);

// Takes the next entity tag of a list, including any W/. Returns empty at the end of the list. A tag may
// contain commas.
std::string_view take_etag(std::string_view& list);

}  // namespace proxyd::http
