#pragma once

#include <string>
#include <typeinfo>

namespace proxyd::io {

// Names the callback that the loop is running. It is free to construct, and is formatted only when a callback
// was slow.
class CallbackName {
 public:
  // `type` is the target_type() of a Callback, or the type of a function object.
  explicit CallbackName(const std::type_info& type) : type_(&type) {}
  CallbackName(const std::type_info& handler, const char* method) : type_(&handler), text_(method) {}
  // Borrows `text`.
  explicit CallbackName(const char* text) : text_(text) {}

  // Such as "frontend::Http1Connection::on_timeout". A lambda is named after its enclosing function.
  std::string to_string() const;

 private:
  const std::type_info* type_ = nullptr;
  const char* text_ = nullptr;
};

}  // namespace proxyd::io
