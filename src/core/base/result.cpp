#include "core/base/result.h"

#include <system_error>

#include "core/base/text.h"

namespace proxyd {

std::string describe_errno(int code) { return std::generic_category().message(code); }

Error system_error(std::string_view what, int code) {
  return {concat(what, ": ", describe_errno(code)), code};
}

}  // namespace proxyd
