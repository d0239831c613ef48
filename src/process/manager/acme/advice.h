#pragma once

#include <string>
#include <string_view>

#include "process/manager/acme/challenge_type.h"

// What an operator should check after a failure.
namespace proxyd::manager {

// `type` is the end of an ACME problem's type, such as "rateLimited".
std::string_view advice_on_problem(std::string_view type);
std::string advice_on_validation(std::string_view type, ChallengeType challenge, std::string_view name);

}  // namespace proxyd::manager
