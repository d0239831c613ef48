#pragma once

#include "config/types.h"

namespace proxyd::config {

// The name of a field that is dropped unless a trusted proxy may send it.
Type<std::string> trusted_field();

}  // namespace proxyd::config
