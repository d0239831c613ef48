#include "core/base/version.h"

namespace proxyd {

std::string_view version() { return PROXYD_VERSION; }

}  // namespace proxyd
