#pragma once

#include <string>
#include <unordered_map>

#include "protocol/http/message.h"
#include "services/cache/store.h"

namespace proxyd::cache {

// The request fields that a response depends on, sorted and in lower case. It is empty if there are none.
std::string vary_names(const http::Fields& response);

// Whether every one of `names` is also among `others`. Both are from vary_names().
bool are_among(std::string_view names, std::string_view others);

// Sets the key's selector and variant, for a response that varies by `names`.
void select_variant(const Store& store, std::string_view names, const http::RequestHead& request, Key& key);

// Remembers which names each selector stands for, so that a lookup need not read another variant first.
class KnownSelectors {
 public:
  // Null if it is not known.
  const std::string* names_of(uint32_t selector) const;
  void learn(uint32_t selector, std::string_view names);

 private:
  std::unordered_map<uint32_t, std::string> names_;
};

}  // namespace proxyd::cache
