#include "core/io/callback_name.h"

#include <cxxabi.h>

#include <cstdlib>
#include <memory>
#include <string_view>

#include "core/base/text.h"

namespace proxyd::io {
namespace {

std::string demangled(const std::type_info& type) {
  const std::unique_ptr<char, void (*)(void*)> name(
      abi::__cxa_demangle(type.name(), nullptr, nullptr, nullptr), std::free);
  return name ? name.get() : type.name();
}

void erase_all(std::string& text, std::string_view part) {
  for (size_t at = text.find(part); at != std::string::npos; at = text.find(part, at))
    text.erase(at, part.size());
}

// Takes the method out of "MethodName<&A::f>" or "MethodName<&(A::f() const)>".
std::string_view unwrapped(std::string_view name) {
  constexpr std::string_view kWrapper = "MethodName<&";
  if (!name.starts_with(kWrapper)) return name;
  name = name.substr(kWrapper.size(), name.size() - kWrapper.size() - 1);
  return name.starts_with('(') ? name.substr(1, name.size() - 2) : name;
}

std::string without_parameters(std::string_view name) {
  std::string kept;
  int depth = 0;
  for (const char c : name) {
    if (c == '(') ++depth;
    if (depth == 0) kept += c;
    if (c == ')') --depth;
  }
  return kept;
}

std::string short_name(const std::type_info& type) {
  std::string name = demangled(type);
  for (const std::string_view noise : {"proxyd::", "(anonymous namespace)::", "[abi:cxx11]", " const"})
    erase_all(name, noise);
  return without_parameters(unwrapped(name));
}

}  // namespace

std::string CallbackName::to_string() const {
  if (type_ == nullptr) return text_;
  return text_ == nullptr ? short_name(*type_) : concat(short_name(*type_), "::", text_);
}

}  // namespace proxyd::io
