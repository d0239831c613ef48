#pragma once

#include "config/binder.h"

namespace proxyd::files {

// Warns of an `internal` route whose folder lies inside an open route's root. InternalPaths compares URLs, so
// it cannot tell that another URL leads to the same folder.
void warn_of_exposed_folders(config::Binder& binder, const config::Node& root);

}  // namespace proxyd::files
