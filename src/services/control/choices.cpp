#include "services/control/choices.h"

#include "config/wording.h"
#include "core/base/text.h"

namespace proxyd::control {

std::string offer_choices(std::string_view word, const std::vector<std::string>& choices) {
  constexpr size_t kMostShown = 12;
  std::vector<std::string_view> shown(choices.begin(), choices.end());
  if (shown.size() <= kMostShown) return concat("choose ", config::alternatives(shown));
  if (const auto near = config::nearest(word, shown))
    return concat("did you mean ", *near, "? status shows them all");
  const std::string rest = concat("one of the ", shown.size() - kMostShown, " more that status shows");
  shown.resize(kMostShown);
  shown.emplace_back(rest);
  return concat("choose ", config::alternatives(shown));
}

}  // namespace proxyd::control
