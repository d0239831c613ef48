#pragma once

#include <string>

#include "request/template.h"

namespace proxyd::request {

// Names the variables of a key for `proxyctl explain`, as in "$host and $cookie_id". The text between them is
// left out, since it may come from the environment.
std::string key_text(const Template& key);

}  // namespace proxyd::request
