#include "request/routing/route_checks.h"

#include "config/types.h"
#include "config/wording.h"
#include "core/base/text.h"

namespace proxyd::routing {

using namespace config;

std::vector<std::string_view> keys_in(const Node& route, const std::vector<std::string_view>& keys) {
  std::vector<std::string_view> found;
  for (const std::string_view key : keys) {
    const Node* value = route.find(key);
    if (value != nullptr && !is_off(*value)) found.push_back(key);
  }
  return found;
}

void allow_one(Binder& binder, const Node& route, const std::vector<std::string_view>& given) {
  if (given.size() < 2) return;
  binder.mistake(route.find(given[1])->at,
                 concat("a route cannot have both ", quote(given[0]), " and ", quote(given[1])));
}

void warn_of_unused(Binder& binder, const Node& route, const std::vector<std::string_view>& keys,
                    std::string_view needed) {
  for (const std::string_view key : keys_in(route, keys))
    binder.warn(route.find(key)->at, concat(quote(key), " has no effect without ", needed));
}

}  // namespace proxyd::routing
