#include "handlers/cache/vary.h"

#include <algorithm>
#include <set>

namespace proxyd::cache {
namespace {

constexpr size_t kMostSelectors = 256;

// Neither case nor spaces mean anything in these.
bool is_loosely_written(std::string_view name) {
  return name == "accept-encoding" || name == "accept-language";
}

// A field that is absent differs from one that is empty. A CGI-style server reads X_Name as X-Name, and other
// servers do not, so such a field makes a variant of its own.
void add_values(std::string_view name, const http::RequestHead& request, std::string& text) {
  if (name == "host") text += request.authority;
  const size_t start = text.size();
  for (const http::Field& field : request.fields) {
    if (!http::names_look_alike(field.name, name)) continue;
    text += !equals_ignoring_case(field.name, name) ? "\r" : text.size() == start ? ":" : ", ";
    text += field.value;
  }
  if (is_loosely_written(name)) {
    const auto values = text.begin() + static_cast<std::ptrdiff_t>(start);
    std::transform(values, text.end(), values, to_lower);
    text.erase(std::remove_if(values, text.end(), is_blank), text.end());
  }
  text += '\n';
}

}  // namespace

// An application that compresses and forgets Vary would otherwise have gzip sent to a client that cannot read
// it.
std::string vary_names(const http::Fields& response) {
  std::set<std::string> names;
  if (response.has("Content-Encoding")) names.emplace("accept-encoding");
  std::string_view list = response.joined("Vary");
  for (std::string_view name = take_tag(list); !name.empty(); name = take_tag(list))
    names.insert(lowercase(name));
  std::string text;
  for (const std::string& name : names) text.append(text.empty() ? "" : ",").append(name);
  return text;
}

bool are_among(std::string_view names, std::string_view others) {
  while (!names.empty()) {
    if (!http::list_has(others, take_until(names, ','))) return false;
  }
  return true;
}

void select_variant(const Store& store, std::string_view names, const http::RequestHead& request, Key& key) {
  key.selector = 0;
  key.variant = 0;
  if (names.empty()) return;
  static thread_local std::string text;
  text = names;
  key.selector = static_cast<uint32_t>(store.hash(names)) | 1U;
  while (!names.empty()) add_values(take_until(names, ','), request, text);
  key.variant = store.hash(text);
}

const std::string* KnownSelectors::names_of(uint32_t selector) const {
  const auto known = names_.find(selector);
  return known != names_.end() ? &known->second : nullptr;
}

void KnownSelectors::learn(uint32_t selector, std::string_view names) {
  if (names_.size() == kMostSelectors) names_.clear();
  names_[selector] = names;
}

}  // namespace proxyd::cache
