#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace proxyd::control {

// Returns the hint for an unknown `word`: "choose a, b or c", shortened if there are many choices.
std::string offer_choices(std::string_view word, const std::vector<std::string>& choices);

}  // namespace proxyd::control
