#pragma once

#include <string>
#include <typeinfo>

namespace proxyd::io {

// Which callback the loop is running. It costs nothing to make, and is spelt out only when one was slow.
class CallbackName {
 public:
  // The origin() of a Callback, or the type of a function object.
  explicit CallbackName(const std::type_info& origin) : type_(&origin) {}
  CallbackName(const std::type_info& handler, const char* method) : type_(&handler), text_(method) {}
  // Borrows `text`.
  explicit CallbackName(const char* text) : text_(text) {}

  // Such as "frontend::Http1Connection::on_timeout". A lambda goes by the function that it is written in.
  std::string to_string() const;

 private:
  const std::type_info* type_ = nullptr;
  const char* text_ = nullptr;
};

}  // namespace proxyd::io
