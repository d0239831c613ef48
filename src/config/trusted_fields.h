#pragma once

#include "config/types.h"

namespace proxyd::config {

// The name of a request header that proxyd drops unless it comes from a trusted proxy.
Type<std::string> trusted_field();

}  // namespace proxyd::config
