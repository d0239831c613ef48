#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace proxyd::control {

// To follow the news that `word` is unknown: "choose a, b or c", cut short if there are many.
std::string offer_choices(std::string_view word, const std::vector<std::string>& choices);

}  // namespace proxyd::control
