#pragma once

namespace proxyd::cmd::top {

// Whether $TERM names a terminal that can. Query before newterm(), which leaks when it does not know the
// name.
bool can_place_cursor();

}  // namespace proxyd::cmd::top
