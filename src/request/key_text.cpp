#include "request/key_text.h"

#include "core/base/text.h"

namespace proxyd::request {

std::string key_text(const Template& key) {
  std::string text;
  for (const Template::Part& part : key.parts) {
    if (!part.is_text()) text += concat(text.empty() ? "$" : " and $", part.name());
  }
  return text.empty() ? "a constant key" : text;
}

}  // namespace proxyd::request
